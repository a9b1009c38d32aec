"""The pixel engine of both image catalogues. `color` and `geometry` do not import each other."""
