/* The distance between two points, and bounds on it for boxes.
 *
 * A packed point is its coordinates and then its constraint columns (see point_set.py). The
 * *reduced distance* of two points, `rdist`, is their distance before any square root is taken: the
 * differences combined in column order, in float64. The *pair test* makes them neighbours if it is
 * at most `limit` and no constraint column separates them.
 *
 * A box is its lower corner, then its upper one. A bound does the same operations in the same order
 * on a box's edges. Each is monotonic under rounding, so a bound never overrules the pair test. */
#ifndef MPIMINE_DISTANCE_H
#define MPIMINE_DISTANCE_H

#include <math.h>
#include "vector.h"

enum { SQUARES, SUM, LARGEST };
enum { MOST_CONSTRAINTS = 2 };

/* How differences combine. */
typedef struct {
    int dimensions, norm;
    double scale;          /* a power of two on each difference, so that squares stay in range */
    const double *periods; /* infinite on an open axis; NULL if all are open */
} Rule;

typedef struct {
    Rule rule;
    double limit; /* finite, so that an infinite reduced distance is never within it */
    int constraints;
    int64_t constraint_limits[MOST_CONSTRAINTS];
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

/* As `larger(a, 0)`, which compilers turn into a branch that a search can't predict. */
ALWAYS_INLINE double at_least_zero(double a) {
#ifdef __x86_64__
    return _mm_max_pd(_mm_set1_pd(a), _mm_setzero_pd())[0];
#else
    return larger(a, 0);
#endif
}

/* The whole number that a constraint column holds in the bits of a double. */
ALWAYS_INLINE int64_t whole(double stored) {
    int64_t value;
    memcpy(&value, &stored, sizeof value);
    return value;
}

ALWAYS_INLINE double combine(Rule rule, double rdist, double step) {
    step *= rule.scale;
    if (rule.norm == SQUARES) return rdist + step * step;
    return rule.norm == SUM ? rdist + step : larger(rdist, step);
}

/* The least or the greatest difference between two intervals. */
ALWAYS_INLINE double separation(Rule rule, int axis, double low_a, double high_a, double low_b,
                                double high_b, int greatest) {
    double near = larger(larger(low_a - high_b, low_b - high_a), 0);
    double far = larger(high_a - low_b, high_b - low_a);
    double direct = greatest ? far : near;
    return rule.periods ? smaller(rule.periods[axis] - (greatest ? near : far), direct) : direct;
}

/* The reduced distance of two points, or infinity if a constraint column separates them. The
 * columns of `b` lie `stride` apart. */
ALWAYS_INLINE double reduced_distance(const Space *space, const double *a, const double *b,
                                      int stride) {
    const Rule rule = space->rule;
    double rdist = 0;
    for (int constraint = 0,
         column = rule.dimensions; constraint < space->constraints; constraint++, column++)
        if (llabs(whole(a[column]) - whole(b[column * stride])) >
            space->constraint_limits[constraint])
            return INFINITY;
    for (int axis = 0; axis < rule.dimensions; axis++) {
        double x = a[axis], y = b[axis * stride];
        rdist = combine(rule, rdist, separation(rule, axis, x, x, y, y, 0));
    }
    return rdist;
}

ALWAYS_INLINE double short_bound(Rule rule, const Space *space, const double *a, const double *b,
                                 int greatest) {
    int upper = rule.dimensions + space->constraints;
    double rdist = 0;
    for (int axis = 0; axis < rule.dimensions; axis++) {
        double low_a = a[axis], high_a = a[upper + axis], low_b = b[axis], high_b = b[upper + axis];
        double step = greatest || rule.periods
                          ? separation(rule, axis, low_a, high_a, low_b, high_b, greatest)
                          : at_least_zero(larger(low_a - high_b, low_b - high_a));
        rdist = combine(rule, rdist, step);
    }
    return rdist;
}

#ifdef AVX2
/* With many dimensions, a bound is worth combining in lanes. It is widened by more than that
 * order can change it. */
AVX2 ALWAYS_INLINE double bound_in_lanes(Rule rule, const Space *space, const double *a,
                                         const double *b, int greatest) {
    int upper = rule.dimensions + space->constraints, axis = 0;
    int from = greatest ? upper : 0, to = greatest ? 0 : upper; /* the corners to subtract */
    double rdist = 0, slack = rule.norm == LARGEST ? 0 : rule.dimensions * 0x1p-51;
    __m256d rdists = _mm256_setzero_pd();
    for (; axis + 4 <= rule.dimensions; axis += 4) {
        __m256d up = _mm256_loadu_pd(a + from + axis) - _mm256_loadu_pd(b + to + axis);
        __m256d down = _mm256_loadu_pd(b + from + axis) - _mm256_loadu_pd(a + to + axis);
        __m256d step = _mm256_max_pd(_mm256_max_pd(up, down), _mm256_setzero_pd()) * rule.scale;
        if (rule.norm == SQUARES) step *= step;
        if (rule.norm == LARGEST) rdists = _mm256_max_pd(rdists, step);
        else rdists += step;
        if (greatest && rdists[0] > space->limit) return INFINITY;
    }
    for (; axis < rule.dimensions; axis++) {
        double step =
            separation(rule, axis, a[axis], a[upper + axis], b[axis], b[upper + axis], greatest);
        rdist = combine(rule, rdist, step);
    }
    for (int lane = 0; lane < 4; lane++)
        rdist = rule.norm == LARGEST ? larger(rdist, rdists[lane]) : rdist + rdists[lane];
    return rdist * (greatest ? 1 + slack : 1 - slack);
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
    int upper = space->rule.dimensions + space->constraints;
    int from = greatest ? upper : 0, to = greatest ? 0 : upper;
    for (int constraint = 0,
         column = space->rule.dimensions; constraint < space->constraints; constraint++, column++) {
        int64_t up = whole(a[from + column]) - whole(b[to + column]);
        int64_t down = whole(b[from + column]) - whole(a[to + column]);
        if ((up > down ? up : down) > space->constraint_limits[constraint]) return INFINITY;
    }
#ifdef AVX2
    if (space->rule.dimensions >= 8 && use_avx2 && !space->rule.periods)
        return long_bound(space, a, b, greatest);
#endif
    return SPECIALISED(short_bound, space, a, b, greatest);
}

/* The reduced distance of any two points from two boxes lies between their gap and their span. */
#define box_gap(space, a, b) box_bound(space, a, b, 0)
#define box_span(space, a, b) box_bound(space, a, b, 1)

#endif
