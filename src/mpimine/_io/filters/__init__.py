"""`--where`: `condition` parses one condition, `text` tests text, and `where` joins them."""
