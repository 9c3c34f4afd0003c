/* A packet: up to 32 queries that go through a tree together. A set of them is a 32-bit mask, and
 * `asking` is always the set of those that take part in a step. A query's *gap* to a node is a
 * lower bound on its reduced distance to the node's points.
 *
 * The steps are written once, in packet_steps.h, on vectors of four doubles, and compiled for each
 * vector path. A lane does for one pair exactly what the pair test of distance.h does.
 * AVX-512 is no quicker here, since branches set the pace. */
#ifndef MPIMINE_PACKET_H
#define MPIMINE_PACKET_H

#include "distance.h"

enum { PACKET = 32, MIXED = -1, MOST_SORTED = 32, LONG_AXES = 32 };

typedef struct {
    double *points;        /* (columns, PACKET) */
    double bounds[PACKET]; /* a query wants only what lies below its bound */
    double lower_bounds[PACKET]; /* and knows that nothing lies below this */
    double beyond[PACKET]; /* the least gap to a node that it passed over */

    /* In a search for the k nearest, each query has `list_size` places for reduced distances. Up to
     * MOST_SORTED are kept in order; more are piled up, and thinned out now and then. */
    double *lists;
    int64_t k, list_size, held_count[PACKET];

    /* In a search for the lowest edge to a point of another label. */
    int32_t labels[PACKET], partners[PACKET];
    double found[PACKET];
} Packet;

typedef double Lanes __attribute__((vector_size(32)));
typedef int64_t LaneBits __attribute__((vector_size(32)));
typedef double StoredLanes __attribute__((vector_size(32), aligned(8), may_alias));

#define LANES(values) (*(StoredLanes *)(values))
#define ALL(value) ((Lanes){value, value, value, value})
#define INFINITE_IF(test) ((Lanes)((LaneBits)(test) & (LaneBits)ALL(INFINITY)))
#define EACH_QUERY(i, mask)                                                                        \
    for (uint32_t left = mask, i; left && (i = __builtin_ctz(left), 1); left &= left - 1)
#define EACH_VECTOR(i, mask)                                                                       \
    for (uint32_t left = mask, i; left && (i = __builtin_ctz(left) & ~3, 1); left &= ~(15U << i))

/* From `PAST_END + PACKET - count` on: 0 for each point of a leaf, then infinity. */
static const double PAST_END[PACKET + 8] = {[PACKET... PACKET + 7] = INFINITY};

/* Put first the values below the pivot, with no branch on them. Returns where they end. */
ALWAYS_INLINE int64_t put_first(double *values, int64_t low, int64_t high, double pivot) {
    for (int64_t i = low; i < high; i++) {
        double value = values[i];
        values[i] = values[low];
        values[low] = value;
        low += value < pivot;
    }
    return low;
}

/* Put the k least of `count` values first, and return the greatest of those. */
__attribute__((unused)) static double keep_least(double *values, int64_t count, int64_t k) {
    int64_t low = 0, high = count;
    for (;;) {
        int64_t quarter = (high - low) / 4;
        double a = values[low + quarter], b = values[low + 2 * quarter];
        double pivot = larger(smaller(a, b), smaller(larger(a, b), values[low + 3 * quarter]));
        int64_t cut = put_first(values, low, high, pivot);
        if (cut == low) { /* the pivot is the least, so set its copies apart */
            cut = put_first(values, low, high, nextafter(pivot, INFINITY));
            if (cut >= k || cut == low) return pivot;
        }
        if (cut >= k) high = cut;
        else low = cut;
    }
}

#define STEP(name) name##_portable
#define TARGET
#define LESSER(a, b) PICK((a) < (b), a, b)
#define GREATER(a, b) PICK((a) > (b), a, b)
#define PICK(test, a, b) ((Lanes)(((test) & (LaneBits)(a)) | (~(test) & (LaneBits)(b))))
#define MASK_OF(test) (((test)[0] & 1) | ((test)[1] & 2) | ((test)[2] & 4) | ((test)[3] & 8))
#define SAME_LABEL(four, label) ((LaneBits){(four)[0], (four)[1], (four)[2], (four)[3]} == (label))
#define SHIFTED_UP(a) ((Lanes){0, (a)[0], (a)[1], (a)[2]})
#define HALVES_SWAPPED(a) ((Lanes){(a)[2], (a)[3], (a)[0], (a)[1]})
#include "packet_steps.h"

#ifdef AVX2
#define STEP(name) name##_avx2
#define TARGET AVX2
#define LESSER _mm256_min_pd
#define GREATER _mm256_max_pd
#define MASK_OF(test) _mm256_movemask_pd((__m256d)(test))
#define SAME_LABEL(four, label)                                                                    \
    _mm256_cmpeq_epi64(_mm256_cvtepi32_epi64(_mm_loadu_si128((const __m128i *)(four))),            \
                       _mm256_set1_epi64x(label))
#define SHIFTED_UP(a) _mm256_blend_pd(_mm256_permute4x64_pd(a, 0x90), ALL(0), 1)
#define HALVES_SWAPPED(a) _mm256_permute2f128_pd(a, a, 1)
#include "packet_steps.h"
#endif

#define measure_gaps(...) DISPATCH(measure_gaps, __VA_ARGS__)
#define admit(...) DISPATCH(admit, __VA_ARGS__)
#define nearer(...) DISPATCH(nearer, __VA_ARGS__)
#define scan_nearest(...) DISPATCH(scan_nearest, __VA_ARGS__)
#define gap_to_outgoing(...) DISPATCH(gap_to_outgoing, __VA_ARGS__)
#define scan_outgoing(...) DISPATCH(scan_outgoing, __VA_ARGS__)

#endif
