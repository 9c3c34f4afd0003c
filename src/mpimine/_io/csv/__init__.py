"""Text files: their dialect, each rank's byte range, and the cells in it."""
