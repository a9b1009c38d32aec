"""Facts about the user's program: its modules, its `__main__` guard and the names that it uses."""
