"""`augment` in the place of torchvision. These tests need torch."""
