"""A rank's memory: its one owner, and the data that wait in scratch. Nothing here is collective.

    workspace.py   `Workspace` owns the budget. A step states what a row costs and which `Share`
                   it fills, and is told how many rows to take at once, or how many passes to make.
    blocks.py      Cuts rows into blocks by their bytes, and joins small blocks.
    spill.py       `SpillPartitions` holds blocks of NumPy and Arrow data: in memory while the
                   workspace allows, and then in scratch. Blocks come back whole and in order.
    columns.py     `LongColumn` is a column that is read by slices, in memory or in scratch.
    passes.py      `in_passes` runs a step once for each part of its data.
    scratch.py     The files under all of these. Only this module reads and writes them.

A step is written once, and is the same code in memory (one pass) and beyond it. This one finds the
distinct values among more integers than fit:

    >>> import numpy as np
    >>> from mpimine._memory.passes import in_passes
    >>> from mpimine._memory.spill import SpillPartitions
    >>> from mpimine._memory.workspace import Workspace
    >>> workspace = Workspace(available_bytes=4000)  # a job has `team.workspace`
    >>> blocks = [np.arange(start, start + 100) % 250 for start in range(0, 500, 100)]
    >>> passes = workspace.passes_for(500 * 16)  # 8 bytes a value, and 8 for its sorted copy
    >>> partitions = SpillPartitions(workspace, passes)
    >>> for values in blocks:
    ...     partitions.deal(values % passes, values)  # equal values share a partition
    >>> def count_distinct(partition):
    ...     (values,) = partitions.take(np.empty(0, int), partition=partition)
    ...     return len(np.unique(values))
    >>> passes, sum(in_passes(count_distinct, passes)), workspace.spilled_bytes
    (3, 250, 4000)
"""
