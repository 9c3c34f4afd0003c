"""One self-contained web page from a saved result."""
