from libc.stdint cimport int16_t, int64_t, uint32_t, uint64_t


cdef extern from "distance.h" nogil:
    enum: SQUARES, MOST_GATES

    ctypedef struct Rule:
        int dimensions
        int norm
        double scale
        const double* periods

    ctypedef struct Space:
        Rule rule
        double limit
        int gates
        int64_t gate_limits[MOST_GATES]

    int64_t whole(double stored)
    double pair_total(const Space* space, const double* a, const double* b, int stride)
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


cdef inline int fill_space(Space* space, ball) except -1:
    # From a `Ball`, which must outlive the space: it holds the periods.
    cdef const double[::1] periods = ball.periods
    space.rule = Rule(ball.dimensions, ball.norm, ball.scale, NULL)
    if periods is not None:
        space.rule.periods = &periods[0]
    space.limit, space.gates = ball.limit, len(ball.gate_limits)
    for gate, limit in enumerate(ball.gate_limits):
        space.gate_limits[gate] = limit
    return 0
