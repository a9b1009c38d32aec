"""What the files of a project mean together: where a value goes, and what it depends on."""
