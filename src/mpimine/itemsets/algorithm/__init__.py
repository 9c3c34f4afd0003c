"""How the search for itemsets is spread over the ranks. docs/miner.md has a worked example.

One depth-first miner does all searching. The SON method gives each rank a part of the baskets, and
the prefix method gives each rank a part of the search. Both give the same trie of itemsets.

Read the modules in this order:

    baskets.py      Counts the items, drops the rare ones, and numbers the rest by frequency.
    trie.py         The answer: each rank holds a consecutive run of the trie's records.
    search.py       What is asked (`Query`), and one rank's queue of tasks (`Worker`).
    methods.py      Chooses between the two methods, and falls back from one to the other.
    son.py          Mines each partition alone, and then counts the candidates in all partitions.
    prefix.py       Mines subtrees of the search in rounds, and rebalances them between rounds.
    plan.py         Estimates of time and memory, which assign each item to a rank and a pass.
    sending.py      Sends baskets to the ranks that mine them.
    pieces.py       Holds what a rank has mined, and puts all ranks' pieces in order.
    top_k.py        Turns --top-k into a least count.
    advice.py       What to tell a user whose answer is empty or too large.
    estimating.py   --estimate.
"""
