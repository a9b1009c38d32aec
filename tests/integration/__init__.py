"""These tests use third-party packages: pip install -e ".[test,integration]"."""
