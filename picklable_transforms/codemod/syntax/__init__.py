"""One file: its bytes, its text, its syntax tree and its variables."""
