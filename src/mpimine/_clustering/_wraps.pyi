from mpimine._utils.arrays import Array, DType

SECTORS: int
SECTOR: DType

def sector_extremes(
    slots: Array,
    labels: Array,
    points: Array,
    axes: Array,
    periods: Array,
    origins: Array,
    has_laps: Array,
) -> Array: ...
def unwrap(
    slots: Array, points: Array, axes: Array, periods: Array, lower: Array, has_laps: Array
) -> Array: ...
