"""Points read from a table, with their weights, times, groups and passthrough columns."""
