"""The steps that `driver.py` runs."""
