"""A rank's memory budget, and the data that wait in scratch."""
