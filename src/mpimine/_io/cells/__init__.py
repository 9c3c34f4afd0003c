"""From the text of cells to their values."""
