"""The globals and settings that a forked worker would inherit, and how ours are given them."""
