"""From columns as a format stores them to columns as a job takes them."""
