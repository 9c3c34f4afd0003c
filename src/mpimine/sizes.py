"""The size of the data in each job's paper: rows, baskets or points."""

PAPER_ROWS = {"core": 30_000_000, "itemsets": 1_561_632, "rules": 1_561_632, "dbscan": 1_000_000}
