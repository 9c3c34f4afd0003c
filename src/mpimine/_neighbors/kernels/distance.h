/* The pair test, and bounds on it for boxes.
 *
 * A point is its coordinates and then its gates (see cloud.py). The *total* of two points is their
 * differences combined in column order, in float64. They are neighbours when it is at most `limit`
 * and no gate keeps them apart. A bound does the same operations in the same order on a box's
 * edges. Each of them is monotonic under rounding, so a bound never overrules the pair test.
 *
 * A box is its lower corner, then its upper one. */
#ifndef MPIMINE_DISTANCE_H
#define MPIMINE_DISTANCE_H

#include <math.h>
#include "vector.h"

enum { SQUARES, SUM, LARGEST };
enum { MOST_GATES = 2 };

/* How differences combine. */
typedef struct {
    int dimensions, norm;
    double scale;          /* a power of two on each difference, so that squares stay in range */
    const double *periods; /* infinite on an open axis; NULL if all are open */
} Rule;

typedef struct {
    Rule rule;
    double limit; /* finite, so that an infinite total is never within it */
    int gates;
    int64_t gate_limits[MOST_GATES];
} Space;

/* Calls `function(rule, space, ...)`. The usual rules are constants, so they compile apart. */
#define SPECIALISED(function, space, ...)                                                          \
    ((space)->rule.periods || (space)->rule.norm != SQUARES || (space)->rule.scale != 1            \
         ? function((space)->rule, space, __VA_ARGS__)                                             \
     : (space)->rule.dimensions == 2 ? function(EUCLIDEAN(2), space, __VA_ARGS__)                  \
     : (space)->rule.dimensions == 3 ? function(EUCLIDEAN(3), space, __VA_ARGS__)                  \
         : function(EUCLIDEAN((space)->rule.dimensions), space, __VA_ARGS__))
#define EUCLIDEAN(dimensions) ((Rule){dimensions, SQUARES, 1, NULL})

ALWAYS_INLINE double larger(double a, double b) { return a > b ? a : b; }
ALWAYS_INLINE double smaller(double a, double b) { return a < b ? a : b; }

/* The whole number that a gate's column holds in the bits of a double. */
ALWAYS_INLINE int64_t whole(double stored) {
    int64_t value;
    memcpy(&value, &stored, sizeof value);
    return value;
}

ALWAYS_INLINE double combine(Rule rule, double total, double step) {
    step *= rule.scale;
    if (rule.norm == SQUARES) return total + step * step;
    return rule.norm == SUM ? total + step : larger(total, step);
}

/* The least or the greatest difference between two intervals. */
ALWAYS_INLINE double separation(Rule rule, int axis, double low_a, double high_a, double low_b,
                                double high_b, int greatest) {
    double near = larger(larger(low_a - high_b, low_b - high_a), 0);
    double far = larger(high_a - low_b, high_b - low_a);
    double direct = greatest ? far : near;
    return rule.periods ? smaller(rule.periods[axis] - (greatest ? near : far), direct) : direct;
}

/* The total of two points, infinite if a gate parts them. The columns of `b` lie `stride` apart. */
ALWAYS_INLINE double pair_total(const Space *space, const double *a, const double *b, int stride) {
    const Rule rule = space->rule;
    double total = 0;
    for (int gate = 0, column = rule.dimensions; gate < space->gates; gate++, column++)
        if (llabs(whole(a[column]) - whole(b[column * stride])) > space->gate_limits[gate])
            return INFINITY;
    for (int axis = 0; axis < rule.dimensions; axis++) {
        double x = a[axis], y = b[axis * stride];
        total = combine(rule, total, separation(rule, axis, x, x, y, y, 0));
    }
    return total;
}

ALWAYS_INLINE double short_bound(Rule rule, const Space *space, const double *a, const double *b,
                                 int greatest) {
    int upper = rule.dimensions + space->gates;
    double total = 0;
    for (int axis = 0; axis < rule.dimensions; axis++) {
        double step =
            separation(rule, axis, a[axis], a[upper + axis], b[axis], b[upper + axis], greatest);
        total = combine(rule, total, step);
    }
    return total;
}

#ifdef AVX2
/* With many dimensions, a bound is worth combining in lanes. It is widened by more than that
 * order can change it. */
AVX2 ALWAYS_INLINE double bound_in_lanes(Rule rule, const Space *space, const double *a,
                                         const double *b, int greatest) {
    int upper = rule.dimensions + space->gates, axis = 0;
    int from = greatest ? upper : 0, to = greatest ? 0 : upper; /* the corners to subtract */
    double total = 0, slack = rule.norm == LARGEST ? 0 : rule.dimensions * 0x1p-51;
    __m256d totals = _mm256_setzero_pd();
    for (; axis + 4 <= rule.dimensions; axis += 4) {
        __m256d up = _mm256_loadu_pd(a + from + axis) - _mm256_loadu_pd(b + to + axis);
        __m256d down = _mm256_loadu_pd(b + from + axis) - _mm256_loadu_pd(a + to + axis);
        __m256d step = _mm256_max_pd(_mm256_max_pd(up, down), _mm256_setzero_pd()) * rule.scale;
        if (rule.norm == SQUARES) step *= step;
        if (rule.norm == LARGEST) totals = _mm256_max_pd(totals, step);
        else totals += step;
        if (greatest && totals[0] > space->limit) return INFINITY;
    }
    for (; axis < rule.dimensions; axis++) {
        double step =
            separation(rule, axis, a[axis], a[upper + axis], b[axis], b[upper + axis], greatest);
        total = combine(rule, total, step);
    }
    for (int lane = 0; lane < 4; lane++)
        total = rule.norm == LARGEST ? larger(total, totals[lane]) : total + totals[lane];
    return total * (greatest ? 1 + slack : 1 - slack);
}

AVX2 __attribute__((unused)) static double long_bound(const Space *space, const double *a,
                                                      const double *b, int greatest) {
    if (space->rule.norm != SQUARES || space->rule.scale != 1)
        return bound_in_lanes(space->rule, space, a, b, greatest);
    return greatest ? bound_in_lanes(EUCLIDEAN(space->rule.dimensions), space, a, b, 1)
                    : bound_in_lanes(EUCLIDEAN(space->rule.dimensions), space, a, b, 0);
}
#endif

ALWAYS_INLINE double box_bound(const Space *space, const double *a, const double *b, int greatest) {
    int upper = space->rule.dimensions + space->gates;
    int from = greatest ? upper : 0, to = greatest ? 0 : upper;
    for (int gate = 0, column = space->rule.dimensions; gate < space->gates; gate++, column++) {
        int64_t up = whole(a[from + column]) - whole(b[to + column]);
        int64_t down = whole(b[from + column]) - whole(a[to + column]);
        if ((up > down ? up : down) > space->gate_limits[gate]) return INFINITY;
    }
#ifdef AVX2
    if (space->rule.dimensions >= 8 && use_avx2 && !space->rule.periods)
        return long_bound(space, a, b, greatest);
#endif
    return SPECIALISED(short_bound, space, a, b, greatest);
}

/* No pair of points from the two boxes has a total below their gap, or above their span. */
#define box_gap(space, a, b) box_bound(space, a, b, 0)
#define box_span(space, a, b) box_bound(space, a, b, 1)

#endif
