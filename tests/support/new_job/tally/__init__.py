"""A job that adds up a column: all that a new job needs, but for its line in the registry."""
