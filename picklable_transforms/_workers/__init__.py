"""Getting a program to its workers. Importing this folder loads nothing, for `install`'s sake."""
