"""Delimited text and ARFF: from a file's bytes to rows of cells. `read.text` calls these in order.

    head        what stands above and below the data      one rank, from the first and last lines
    layout      the delimiter, titles and header          the same rank; `arff` for ARFF
    ranges      each rank's chunks of whole records       all ranks; `file` reads them
    rows        a chunk split into cells                  all ranks, by the kernel `_cells`

`other_layouts` checks that a file which is to be read as one basket a line is nothing else.
"""
