"""Word vectors in memory, and the files they are read from and written to."""
