"""From a table to points: coordinates, with weights, times, groups and passthrough columns.

Every rank reads its own rows. A row is a *point* unless --where filters it out, or it lacks a
coordinate or its time. Read the modules in this order:

    points.py          `read_points`, the entry, and its answer `Points`
    options.py         the options that say what each column is for
    axes.py            which columns are the coordinates
    snapshot_defaults.py  the box and the masses, from a snapshot's header
    reader.py          batches of the table become columns, and bad cells are refused
    time_axis.py       the columns of --time become microseconds
    groups.py          the columns of --group-by become one number for each point
    space.py           --standardize, and the metric's embedding

The other modules serve the results:

    passthrough.py     columns that keep their original types, such as an id
    stored_columns.py  such columns in HDF5
    aggregates.py      counts, extremes and exact means for each cluster
    group_matching.py  the groups of new points, matched with those of a model
"""
