"""Baskets in every layout, as flat arrays of item numbers.

`opening` picks a `Source` from `layouts`, which yields `Part`s. Mining collects them all
(`collect`), and `apply` takes them a batch at a time (`stream`).
"""
