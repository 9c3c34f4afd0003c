from fractions import Fraction

from mpimine._utils.arrays import Array

def ratios_reach(tops: Array, bottoms: Array, least: Fraction) -> Array: ...
def log_p_values(
    counts: Array, left_counts: Array, right_counts: Array, totals: Array | int
) -> Array: ...
