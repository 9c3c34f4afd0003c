"""Cut points in two across their widest column, in place.

`points` is (count, width), packed as in point_set.py. `ids` is (count,), and moves along with them.
"""

from libc.math cimport INFINITY, nextafter

from mpimine._neighbors.kernels.distance cimport whole

cdef enum:
    BLOCK = 256  # points examined between swaps


cdef Columns columns_of(int width, column_scales) except *:
    cdef Columns columns
    columns.width, columns.dimensions = width, width - len(column_scales.floors)
    for constraint in range(len(column_scales.floors)):
        columns.floors[constraint] = column_scales.floors[constraint]
        columns.stretches[constraint] = column_scales.stretches[constraint]
    return columns


cdef inline void swap(double* points, uint32_t* ids, Py_ssize_t a, Py_ssize_t b,
                      int width) noexcept:
    cdef double* first = points + a * width
    cdef double* second = points + b * width
    cdef int column
    ids[a], ids[b] = ids[b], ids[a]
    for column in range(width):
        first[column], second[column] = second[column], first[column]


cdef inline Py_ssize_t partition(double* points, uint32_t* ids, Py_ssize_t low, Py_ssize_t high,
                                 int width, int column, double pivot) noexcept:
    # Put the points below the pivot first; returns where they end. Misplaced points are listed
    # without a branch, a block from each end at a time, and then swapped in pairs.
    cdef uint32_t too_high[BLOCK]
    cdef uint32_t too_low[BLOCK]
    cdef Py_ssize_t highs = 0, lows = 0, next_high = 0, next_low = 0, size, i, pairs
    cdef const double* keys = points + column
    while low < high:
        if next_high == highs:
            size = min(BLOCK, (high - low + 1) // 2 if next_low == lows else high - low)
            highs = next_high = 0
            for i in range(low, low + size):
                too_high[highs] = i
                highs += not keys[i * width] < pivot
            low += size
        if next_low == lows:
            size = min(BLOCK, high - low)
            lows = next_low = 0
            for i in range(high - 1, high - size - 1, -1):
                too_low[lows] = i
                lows += keys[i * width] < pivot
            high -= size
        pairs = min(highs - next_high, lows - next_low)
        for i in range(pairs):
            swap(points, ids, too_high[next_high + i], too_low[next_low + i], width)
        next_high += pairs
        next_low += pairs
    # One list may have points left, which move to the boundary.
    for i in range(highs - 1, next_high - 1, -1):
        low -= 1
        swap(points, ids, too_high[i], low, width)
    for i in range(lows - 1, next_low - 1, -1):
        swap(points, ids, too_low[i], low, width)
        low += 1
    return low


cdef inline int widest_column(const double* points, Py_ssize_t count, int width,
                              const Columns* columns) noexcept:
    # As far as 16 of the points show.
    cdef Py_ssize_t i, samples = min(count, 16), step = count // samples * width
    cdef double least, greatest, extent, widest = -1
    cdef int64_t steps
    cdef int column, constraint, best = 0
    for column in range(width):
        least, greatest = INFINITY, -INFINITY
        for i in range(samples):
            least = min(least, points[i * step + column])
            greatest = max(greatest, points[i * step + column])
        extent, constraint = greatest - least, column - columns.dimensions
        if constraint >= 0:
            steps = whole(greatest) - whole(least)
            extent = steps * columns.stretches[constraint]
            extent = extent if steps > columns.floors[constraint] else -1
        if extent > widest:
            best, widest = column, extent
    return best


cdef inline double sample_quantile(const double* keys, Py_ssize_t count, int width,
                                   Py_ssize_t wanted) noexcept:
    # A key near the `wanted`-th smallest. Ranking by counting has no branch to mispredict.
    cdef double sample[32]
    cdef Py_ssize_t samples = min(count, 31 if count > 1000 else 11), step = count // samples
    cdef Py_ssize_t place = wanted * samples // count, i, j, below
    cdef double best = -INFINITY
    for i in range(samples):
        sample[i] = keys[(i * step + step // 2) * width]
    for i in range(samples):
        below = 0
        for j in range(samples):
            below += sample[j] < sample[i]
        best = max(best, sample[i] if below <= place else -INFINITY)
    return best


cdef inline Py_ssize_t split_in(double* points, uint32_t* ids, Py_ssize_t count, int width,
                                const Columns* columns) noexcept:
    cdef int column = widest_column(points, count, width, columns)
    cdef Py_ssize_t low = 0, high = count, middle = count // 2, slack = count // 5, cut
    cdef double pivot
    while True:
        pivot = sample_quantile(points + low * width + column, high - low, width, middle - low)
        cut = partition(points, ids, low, high, width, column, pivot)
        if cut == low:  # the pivot is the least key, so set its copies apart
            cut = partition(points, ids, low, high, width, column, nextafter(pivot, INFINITY))
            if cut > middle + slack and column < columns.dimensions:
                return middle
            if cut > middle + slack:  # halves of one group would overlap on every axis
                return low if low > count - cut else cut
        if middle - slack <= cut <= middle + slack:
            return cut
        low, high = (cut, high) if cut < middle else (low, cut)


cdef Py_ssize_t split(double* points, uint32_t* ids, Py_ssize_t count,
                      const Columns* columns) noexcept:
    if columns.width == 2:  # as constants, the usual widths unroll
        return split_in(points, ids, count, 2, columns)
    if columns.width == 3:
        return split_in(points, ids, count, 3, columns)
    if columns.width == 4:
        return split_in(points, ids, count, 4, columns)
    return split_in(points, ids, count, columns.width, columns)


cdef inline Py_ssize_t halve_in(double* points, uint32_t* ids, Py_ssize_t count, int width,
                                double* box) noexcept:
    cdef double* lower = box
    cdef double* upper = box + width
    cdef int column, widest = 0
    cdef Py_ssize_t i
    for column in range(width):
        lower[column] = upper[column] = points[column]
    for i in range(count):
        for column in range(width):
            lower[column] = min(lower[column], points[i * width + column])
            upper[column] = max(upper[column], points[i * width + column])
    for column in range(width):
        if upper[column] - lower[column] > upper[widest] - lower[widest]:
            widest = column
    return partition(points, ids, 0, count, width, widest, lower[widest] / 2 + upper[widest] / 2)


cdef Py_ssize_t halve_box(double* points, uint32_t* ids, Py_ssize_t count, int width,
                          double* box) noexcept:
    # Cut at the middle of the points' box, with `box` to work in. One side may get them all.
    cdef double small_box[6]  # which stays in registers
    if width == 2:
        return halve_in(points, ids, count, 2, small_box)
    if width == 3:
        return halve_in(points, ids, count, 3, small_box)
    return halve_in(points, ids, count, width, box)


def split_points(double[:, ::1] points, uint32_t[::1] ids, column_scales):
    """Cut two or more points about in half. Returns the size of the lower part."""
    cdef Columns columns = columns_of(points.shape[1], column_scales)
    return split(&points[0, 0], &ids[0], len(points), &columns)


def split_at(double[:, ::1] points, uint32_t[::1] ids, int column, double value):
    """Put first the points that are below `value` in `column`. Returns their number."""
    return partition(&points[0, 0], &ids[0], 0, len(points), points.shape[1], column, value)
