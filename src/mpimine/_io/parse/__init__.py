"""Numbers and times from a table's columns of text.

How a cell is read depends on its whole column: on the decimal mark, or on the order of day and
month. The classes here settle that for a `Table`, in the same way on all ranks.
"""
