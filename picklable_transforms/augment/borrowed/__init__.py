"""Running the steps of other libraries, so that every part of a sample follows the image."""
