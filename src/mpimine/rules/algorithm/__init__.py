"""Make rules from frequent itemsets.

A rule A -> B splits a frequent itemset in two. Its confidence is count(A and B) / count(A), so no
basket is read again: the work is to look up the counts of subsets. Read the modules in this order:

1. `sets`: sets as flat arrays, and a subset as the bits of one number.
2. `table`: a block of rules, each stored as an itemset and the subset that is its consequent.
3. `itemset_index`: the count of any subset, whichever rank holds it.
4. `filters`: the options, as tests on a rule's items and counts.
5. `generation`: grow the consequents level by level, and collect and sort the rules.
6. `diversity`: drop the sorted rules that repeat better ones.
7. `selection` mines fewer itemsets when items are required, `lowest_count` finds a support where
   none is given, and `advice` explains an empty answer.
"""
