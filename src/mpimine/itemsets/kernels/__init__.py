"""Compiled loops, which take and return arrays and know neither MPI nor files.

Read them in this order. docs/miner.md has a worked example.

    _baskets       The input: baskets as a stream of item numbers.
    _trie          The output: itemsets as the records of a flat trie. `_writer` makes them.
    _dfs           The steps that the depth-first search takes at each node.
    _lists         Those steps on occurrence lists, for sparse data;
    _columns       on bit columns, for dense data;
    _masks         and on one bit mask for each basket, for a deep search among few items.
    _miner         The root of the search, and the class that Python calls.
    _scheduler     How a search stops when its time is up, and leaves tasks for other ranks.
    _recount       SON's second pass. `_subsumption` then picks the closed or maximal sets.
    _values        The pass that sums each itemset's value, for --price.
    _fisher        Fisher's exact test, for --compare and for rules.
    _plan          A guess at the size of the answer.
"""
