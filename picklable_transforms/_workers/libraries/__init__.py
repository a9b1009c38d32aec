"""Installed libraries. A worker imports them, and takes on what differs in the parent."""
