"""What happens to the value of a pixel."""
