"""What every catalogue shares: what a transform is, the pixel engine, configs and preview."""
