"""DBSCAN on many ranks: from each rank's points to each rank's labels.

Two points are *neighbours* if they lie within eps. A point with at least `min_samples` neighbours,
itself included, is a *core point*. A cluster is a connected set of core points, together with their
other neighbours, the *border points*. All remaining points are noise.

Space is cut into *partitions*, and each rank clusters its own. A *ghost point* is a copy of a
point that is sent to another partition, where the point may have neighbours. A *merge pair* names
two local clusters that touch, and so are one cluster.

`_neighbors/partition.py` cuts space into *regions* and deals them to the ranks. A region in memory
is one partition, unless --max-points or --group-by splits it (`_neighbors/partition_index.py`).

Read the modules in this order:

    engine.py        `cluster`, the entry: it chooses the method and partitions the points
    by_trees.py      the usual method, in seven steps, with a worked example
    partitions.py    what a partition holds between those steps
    ghosts.py        sending ghost points
    merging.py       merge pairs, and the clusters' final numbers
    labelling.py     the types of the weights and of the answer

The other modules can be read singly:

    tiles.py         partitions that wait in scratch, for more points than fit in memory
    gemm.py          the method for many dimensions, by matrix products
    core_index.py    labels for new points, from the core points of a model
    k_distances.py   the k-distance curve and its knees, for --suggest-eps
    durations.py     the time that each point of a log stands for, for --min-duration
    work.py          estimates of work, which balance the ranks and choose the method
    memory_needs.py  estimates of memory and scratch

The loops over points are in `dbscan/kernels`, and the k-d tree and the cuts through space are in
`_neighbors`. docs/dbscan-method.md has the reasons and the proofs.
"""
