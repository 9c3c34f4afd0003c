"""Sequential covering: grow a rule for an uncovered example, set aside what it covers, repeat.

An *example* is a distinct row of the table with its weight. The *goal* is the examples that some
rule can cover with the required precision. Read in this order:

1. `table` holds each rank's examples by column, and `intervals` chooses cuts for its numbers.
2. `conditions` defines the tests that a rule may make, and the rules under construction.
3. `examples` holds the examples as bit vectors, on which `_cover.pyx` counts.
4. `growing` grows a rule from each seed example, and prunes its conditions.
5. `covering` picks the seeds round by round, and drops redundant rules at the end.
6. `rule_list` makes a short list instead, starting from the leaves of a `tree`.
7. `voting` classifies new rows with the finished rules, and `validation` holds rows out for it.
8. `learning` puts these steps together.
"""
