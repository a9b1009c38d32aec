"""Memory and descriptors that the parent shares with its workers."""
