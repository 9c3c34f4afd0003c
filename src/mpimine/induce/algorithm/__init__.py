"""Sequential covering: grow a rule for an uncovered example, set aside what it covers, repeat.

An *example* is a distinct row of the table with its weight. The *goal* is the examples that some
rule can cover with the required precision. Read in this order:

1. `conditions` defines the tests that a rule may make, and the rules under construction.
2. `examples` holds each rank's examples as bit vectors, on which `_cover.pyx` counts.
3. `growing` grows a rule from each seed example, and prunes its conditions.
4. `covering` picks the seeds round by round, and drops redundant rules at the end.
5. `voting` classifies new rows with the finished rules.
"""
