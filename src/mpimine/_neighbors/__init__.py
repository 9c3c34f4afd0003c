"""Points in space, for any job that asks which lie near each other."""
