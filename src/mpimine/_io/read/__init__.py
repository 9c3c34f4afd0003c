"""One module for each format that holds a table."""
