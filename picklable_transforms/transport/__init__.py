"""What crosses to a worker, and how. Nothing is imported here, so that the codemod starts light."""
