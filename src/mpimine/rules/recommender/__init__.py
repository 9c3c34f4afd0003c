"""`--recommender`: rules between two items, with weights that add up to a basket's scores.

docs/recommending.md explains the method. Read the modules in this order:

1. `pairs`: the counts of all frequent pairs, and the rules and weights that follow from them.
2. `holdout`: the baskets that are held out, and the item that is hidden in each.
3. `choosing`: the job's steps, which try options on those baskets.
"""
