"""From columns to the three kinds of data: decision tables, baskets and points."""
