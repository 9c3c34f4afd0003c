"""A decision table, from an input's columns to the packed rows that `core` and `induce` work on.

Equal rows are combined into one *weighted row*, which has the number of objects that it stands for
and the number of its first input row. A *packed row* is a weighted row whose codes lie side by side
in 64-bit words, so that comparing some attributes is a mask and an XOR:

    input rows          weighted rows                packed rows
    hot,  dirty, yes    codes      weight  first     key    weight  first
    cool, clean, no     (0, 0, 0)  2       0         0b000  2       0
    hot,  dirty, yes    (1, 1, 1)  1       1         0b111  1       1

Start at `coded`, which runs these steps:

1. `options` picks the columns. `reading` fills the `counting` tables with weighted rows, in the
   codes of each rank's own `dictionaries`.
2. `values` decides which cells are missing or equal, and gives equal values one code on all ranks.
   `findings` looks for ids and variant spellings. `discretize` puts numbers into `bins`.
   By default only `measurements` are cut, and for the core `coarse` chooses where.
3. `counting` packs the rows into the types of `packed`.

A *class* is the rows that agree on some attributes. `shuffle` brings each class to one rank, and
`impurity` measures how the decisions mix inside the classes.

`codebook` turns codes back into text, and `new_rows` codes another table for a saved model.
`sizing` serves `--estimate`.
"""
