from fractions import Fraction

from mpimine._utils.arrays import Array

def ratios_reach(tops: Array, bottoms: Array, least: Fraction) -> Array: ...
