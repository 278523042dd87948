"""Model files: the archive, and migrations from earlier formats."""
