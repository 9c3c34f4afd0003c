from libc.stdint cimport int16_t, int64_t, uint32_t, uint64_t


cdef extern from "distance.h" nogil:
    enum: SQUARES, MOST_CONSTRAINTS

    ctypedef struct Rule:
        int dimensions
        int norm
        double scale
        const double* periods

    ctypedef struct Space:
        Rule rule
        double limit
        int constraints
        int64_t constraint_limits[MOST_CONSTRAINTS]

    int64_t whole(double stored)
    double reduced_distance(const Space* space, const double* a, const double* b, int stride)
    double box_gap(const Space* space, const double* a, const double* b)
    double box_span(const Space* space, const double* a, const double* b)


cdef extern from "scan.h" nogil:
    uint32_t first_bits(int count)
    uint32_t near_box(const Space* space, const double* leaf, int count, const double* box)
    void neighbours(const Space* space, const double* a, int a_count, uint32_t asking,
                    const double* b, int b_count, uint32_t* hits)


cdef extern from "sieve.h" nogil:
    int16_t coarsen(double scaled)
    uint64_t sieve(int pairs, uint32_t limit, const int16_t* a, const int16_t* b, int stride,
                   const int16_t* leaf, int count)


cdef inline int fill_space(Space* space, radius_test) except -1:
    # From a `RadiusTest`, which must outlive the space: it holds the periods.
    cdef const double[::1] periods = radius_test.periods
    space.rule = Rule(radius_test.dimensions, radius_test.norm, radius_test.scale, NULL)
    if periods is not None:
        space.rule.periods = &periods[0]
    space.limit, space.constraints = radius_test.limit, len(radius_test.constraint_limits)
    for constraint, limit in enumerate(radius_test.constraint_limits):
        space.constraint_limits[constraint] = limit
    return 0
