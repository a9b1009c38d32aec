"""The new interpreters that copies run in: starting them, talking to them, and keeping them."""
