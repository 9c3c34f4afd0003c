"""Files to arrays and back. Knows no algorithm.

Every reader gives each rank a contiguous run of the input's rows, in rank order, in blocks of bounded size.
pyarrow is imported only where a format needs it, because it would double the start-up of a job on HDF5.
"""
