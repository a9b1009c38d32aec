"""Where a pixel goes."""
