"""Files to arrays and back. Knows no algorithm.

Every reader gives each rank a contiguous run of the input's rows, in rank order, in blocks of
bounded size. For a table the way is: `sources.open_table`, which finds the `files`, looks their
format up in `formats`, makes that format's reader in `tables`, and wraps it in a `table.Table`.

pyarrow is imported only where it is needed, since it would double the start-up of a job on HDF5.
"""
