"""What every catalogue shares. Nothing is imported here, so that the codemod starts light."""
