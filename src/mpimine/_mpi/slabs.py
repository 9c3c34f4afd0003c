"""Who takes which rows."""


def slab(length: int, rank: int, size: int) -> range:
    """A rank's contiguous share of `length` rows. Shares differ by one row at most."""
    return range(length * rank // size, length * (rank + 1) // size)
