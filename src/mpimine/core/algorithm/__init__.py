"""An attribute is in the core if, without it, the others tell the decisions apart less well.

A reduct is a minimal set of attributes that keeps the whole measure. Every measure follows from the
`Impurity` of the classes of rows that agree on some attributes. Read in this order:

1. `comparison` measures the table with and without each attribute, by one criterion.
2. `halving` finds all those losses at once, without a shuffle for each attribute.
3. `reduct` grows one reduct greedily, and `all_reducts` lists them all as hitting sets.
   `ranking` orders the attributes for an informative reduct.
4. `regions` shows where rows with equal attributes differ in decision.
"""
