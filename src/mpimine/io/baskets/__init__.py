"""Baskets in every layout, as flat arrays of item numbers that all ranks agree on."""
