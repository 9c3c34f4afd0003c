/* The pair test of distance.h for a whole leaf at once.
 *
 * A leaf holds up to 32 points column by column, and may be read 32 values past any column's start.
 * A set of a leaf's points is a 32-bit mask. A vector lane does for one point exactly what the
 * plain loop does.
 *
 * A scan gives the leaf's points within the limit of a box from `low` to `high`. If `high` is NULL,
 * `low` is one point, whose columns lie `stride` apart. */
#include "distance.h"

ALWAYS_INLINE uint32_t first_bits(int count) { return ~0U >> (32 - count); }

/* The values that a constraint column lets through: `length` and one, from `first` on. */
typedef struct {
    uint64_t first, length;
} Opening;

ALWAYS_INLINE Opening opening_of(const Space *space, int constraint, const double *low,
                                 const double *high, int stride) {
    int column = space->rule.dimensions + constraint;
    uint64_t limit = space->constraint_limits[constraint], least = whole(low[column * stride]);
    uint64_t first = least > limit ? least - limit : 0;
    return (Opening){first, (high ? whole(high[column]) : least) + limit - first};
}

ALWAYS_INLINE uint32_t scan_portable(Rule rule, const Space *space, const double *leaf, int count,
                                     const double *low, const double *high, int stride) {
    double rdists[32] = {0};
    uint32_t near = 0;
    for (int axis = 0; axis < rule.dimensions; axis++, leaf += count) {
        double from = low[axis * stride], to = high ? high[axis] : from;
        for (int i = 0; i < count; i++) {
            double step = separation(rule, axis, leaf[i], leaf[i], from, to, 0);
            rdists[i] = combine(rule, rdists[i], step);
        }
    }
    for (int i = 0; i < count; i++) near |= (uint32_t)(rdists[i] <= space->limit) << i;
    for (int constraint = 0; constraint < space->constraints && near; constraint++, leaf += count) {
        Opening open = opening_of(space, constraint, low, high, stride);
        for (int i = 0; i < count; i++)
            near &= ~((uint32_t)(whole(leaf[i]) - open.first > open.length) << i);
    }
    return near;
}

#ifdef AVX2
AVX2 ALWAYS_INLINE uint32_t lanes_within(const __m256d rdists[8], double limit) {
    uint32_t near = 0;
    for (int k = 0; k < 8; k++) {
        __m256d within = _mm256_cmp_pd(rdists[k], _mm256_set1_pd(limit), _CMP_LE_OQ);
        near |= (uint32_t)_mm256_movemask_pd(within) << 4 * k;
    }
    return near;
}

AVX2 ALWAYS_INLINE uint32_t lanes_shut_out(const double *column, Opening open) {
    /* AVX2 compares only with a sign. Flipping the top bit of both sides makes that unsigned. */
    const __m256i first = _mm256_set1_epi64x(open.first ^ INT64_MIN);
    const __m256i length = _mm256_set1_epi64x(open.length ^ INT64_MIN);
    uint32_t shut = 0;
    for (int k = 0; k < 8; k++) {
        __m256i offsets = _mm256_sub_epi64((__m256i)_mm256_loadu_pd(column + 4 * k), first);
        shut |= (uint32_t)_mm256_movemask_pd((__m256d)_mm256_cmpgt_epi64(offsets, length)) << 4 * k;
    }
    return shut;
}

AVX2 ALWAYS_INLINE uint32_t scan_avx2(Rule rule, const Space *space, const double *leaf, int count,
                                      const double *low, const double *high, int stride) {
    const __m256d zero = _mm256_setzero_pd(), sign = _mm256_set1_pd(-0.0);
    __m256d rdists[8] = {zero, zero, zero, zero, zero, zero, zero, zero};
    for (int axis = 0; axis < rule.dimensions; axis++, leaf += count) {
        __m256d from = _mm256_set1_pd(low[axis * stride]);
        __m256d to = high ? _mm256_set1_pd(high[axis]) : from;
        for (int k = 0; k < 8; k++) {
            __m256d x = _mm256_loadu_pd(leaf + 4 * k), step = from - x, far;
            if (high) {
                step = _mm256_max_pd(_mm256_max_pd(step, x - to), zero);
                far = _mm256_max_pd(x - from, to - x);
            } else if (rule.periods || rule.norm != SQUARES) {
                far = step = _mm256_andnot_pd(sign, step);
            }
            if (rule.periods) step = _mm256_min_pd(_mm256_set1_pd(rule.periods[axis]) - far, step);
            step *= rule.scale;
            if (rule.norm == SQUARES) step *= step;
            if (rule.dimensions <= 3 && axis == 0) rdists[k] = step;
            else if (rule.norm == LARGEST) rdists[k] = _mm256_max_pd(rdists[k], step);
            else rdists[k] += step;
        }
        /* Reduced distances only grow, so a long scan checks now and then if any point is left. */
        if (axis % 16 == 15 && !(lanes_within(rdists, space->limit) & first_bits(count))) return 0;
    }
    uint32_t near = lanes_within(rdists, space->limit) & first_bits(count);
    for (int constraint = 0; constraint < space->constraints; constraint++, leaf += count)
        near &= ~lanes_shut_out(leaf, opening_of(space, constraint, low, high, stride));
    return near;
}
#endif

/* near_box: the leaf's points that may have a neighbour in the box.
 * neighbours: hits[i] = the neighbours in leaf `b` of point i of leaf `a`, for i in `asking`. */
#define DEFINE_SCANS(path, target)                                                                 \
    target static uint32_t near_box_##path(const Space *space, const double *leaf, int count,      \
                                           const double *box) {                                    \
        const double *upper = box + space->rule.dimensions + space->constraints;                   \
        return SPECIALISED(scan_##path, space, leaf, count, box, upper, 1);                        \
    }                                                                                              \
    target static void neighbours_##path(const Space *restrict space, const double *a,             \
                                         int a_count, uint32_t asking, const double *b,            \
                                         int b_count, uint32_t *restrict hits) {                   \
        for (; asking; asking &= asking - 1) {                                                     \
            int i = __builtin_ctz(asking);                                                         \
            hits[i] = SPECIALISED(scan_##path, space, b, b_count, a + i, NULL, a_count);           \
        }                                                                                          \
    }

DEFINE_SCANS(portable, __attribute__((unused)))
#ifdef AVX2
DEFINE_SCANS(avx2, AVX2 __attribute__((unused)))
#endif

#define near_box(...) DISPATCH(near_box, __VA_ARGS__)
#define neighbours(...) DISPATCH(neighbours, __VA_ARGS__)
