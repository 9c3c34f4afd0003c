"""From files to blocks of columns, and from results to files. It knows no algorithm.

A table's way, from the top down. `sources.open_table` takes the first four steps:

    paths
      |  files.find_files      walks folders; `formats.identify` recognises each file's format
      v
    list[InputFile]
      |  read.<format>         reads the headers, and gives each rank a contiguous run of rows
      v
    Reader                     blocks of the columns as they are stored
      |  table.Table           finds columns by name, spreads vectors, unifies types (`selection`)
      |  filters.where         leaves out the rows that fail `--where`
      v
    Table.blocks(columns)      blocks of NumPy numbers or Arrow text, of bounded size
      |  parse                 turns text into numbers and times, where a job needs them
      v
    the job's data             `mpimine._data`: points, baskets or a decision table

After its last block, a table has a `numbering`: each rank's first row, and each file's. Data in
memory starts at `read.memory`. Baskets that are no table, as lines of text or as HDF5's `offsets`
and `items`, are read by `mpimine._data.baskets`, with `csv` and `hdf5` from here.

The rest serves those steps: `columns` has the types of columns and blocks, `options` the reading
options, and `sampling` the sample for `--estimate`. `diagnostics` decides whether something odd in
an input is clear or ambiguous. `write` has the output formats.

To add an input format:

1. Write `read/NAME.py`. If its rows can be read by number, subclass `FilePart` (`describe` and
   `read`) and `PartsReader`, as `read/npy.py` does. Otherwise subclass `Reader`.
2. Enter it in `formats.FORMATS`, with its signature and suffixes, and remove it from `FOREIGN`.

For a format with Arrow's types, start from `read/parquet.py`. If it can hold lists of items or
typed items, also treat it as Parquet is treated in `convert/driver.py` and in
`_data/baskets/layouts/item_columns.py`.

Every job then reads it, with folders, `--where`, `--estimate` and `convert`. To add an output
format, write `write/NAME.py` and enter it in `write.formats.ROW_WRITERS`.

pyarrow is imported only where it is needed, since it would double the start-up of a job on HDF5.
"""
