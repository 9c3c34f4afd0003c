/* Lower bounds on the heights of a query's edges, from its float32 dot products with some points.
 *
 * Floats that aren't negative are ordered as their bits are, so the loop is on integers, which
 * compilers turn into vector code. */
#include "vector.h"

ALWAYS_INLINE int32_t bits_of(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Turn each product into half a bound: at least the point's half core, and infinite for the query's
 * own label. Returns the least. */
#define DEFINE_BOUNDS(path, target)                                                                \
    target static float bound_edges_##path(float *restrict products, int count, float half,        \
                                           int32_t label, const float *halves,                     \
                                           const float *half_cores, const int32_t *labels) {       \
        int32_t least = bits_of(INFINITY);                                                         \
        for (int j = 0; j < count; j++) {                                                          \
            int32_t bound = bits_of(half + halves[j] - products[j]);                               \
            int32_t core = bits_of(half_cores[j]);                                                 \
            bound = bound > core ? bound : core;                                                   \
            bound = labels[j] == label ? bits_of(INFINITY) : bound;                                \
            memcpy(products + j, &bound, sizeof bound);                                            \
            least = bound < least ? bound : least;                                                 \
        }                                                                                          \
        memcpy(&half, &least, sizeof half);                                                        \
        return half;                                                                               \
    }

DEFINE_BOUNDS(portable, )
#ifdef AVX2
DEFINE_BOUNDS(avx2, AVX2)
#endif

#define bound_edges(...) DISPATCH(bound_edges, __VA_ARGS__)
