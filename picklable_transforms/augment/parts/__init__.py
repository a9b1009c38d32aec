"""The parts of a sample: finding them among the inputs, moving each, and giving it back."""
