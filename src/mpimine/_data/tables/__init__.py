"""A coded decision table: its values, cuts, cells and classes. Start at `coded.py`.

A table takes three forms on its way in:

1. *Lines*: a rank's rows as integer codes, equal ones combined, with a weight. `reading` fills a
   `counting` table with the codes of its own `dictionaries`, and `tables` holds all of those.
2. The same lines with shared codes. `values` says what an entry of a dictionary means, `sharing`
   numbers equal values alike on all ranks, and `discretize` puts numbers into `bins` at `cuts`.
3. *Cells*: each line packed into words (`packing`, `cells`). `blocks` holds all of a rank's.

A *class* is the cells that agree on some attributes. `buckets` brings each to one rank, `measures`
says how their decisions mix, and `classes` what one more attribute would change.

A `legend` spells the codes of one run, which depend on the number of ranks. A `codebook` has codes
that don't, so it can be saved, and `new_rows` codes another table with it.
"""
