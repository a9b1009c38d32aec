"""The pixel engine of `detection` and `augment`.

Its two halves, `color` and `geometry`, do not import each other.
"""
