"""Read baskets, in any layout, as flat arrays of item numbers.

The baskets {tea, jam}, {} and {tea} travel as a `BasketBlock` with the lengths [2, 0, 1] and the
items [0, 1, 0], beside the names ["tea", "jam"]. Read the modules in this order:

1. `options`, `roles` and `scheme`: what the user says about the input, the role that each column
   gets, and the record of those roles that is saved with a result.
2. `blocks` and `names`: the block, the `BasketSource` that yields blocks, and the items' numbers.
3. `opening` picks a source from `layouts`.
4. `grouping` brings the rows of one basket together by a shuffle. `sorted_keys` does without the
   shuffle where the baskets' ids ascend. `fingerprints` samples the baskets that are mined.
5. `values` makes the items COLUMN=value. `sales` reads prices and items' descriptions.
6. `collect` reads all baskets, for mining. `stream` reads them a batch at a time, for `apply`, and
   `matching` finds their items among a model's.
"""
