/* In many dimensions boxes prune little, so a sieve of 16-bit integers spares most Euclidean pair
 * tests.
 *
 * A coordinate is scaled by a power of two, cut to an integer, and kept modulo 2^16. That moves a
 * difference by less than 1, and for true neighbours neither a difference nor the sum of squares
 * wraps round. So they always pass a limit widened by that much. Other pairs may pass too, and the
 * pair test has the last word.
 *
 * A coarse leaf holds its points two columns at a time, and may be read 32 points past any such
 * start. */
#include "vector.h"

static inline int16_t coarsen(double scaled) {
    return (int16_t)(int64_t)(scaled > 0x1p62 ? 0x1p62 : scaled < -0x1p62 ? -0x1p62 : scaled);
}

/* The points of `leaf` that pass for point `a` in the low half, and for `b` in the high one: two
 * share each load. The pairs of columns of both lie `stride` points apart. */
__attribute__((unused)) static uint64_t sieve_portable(int pairs, uint32_t limit, const int16_t *a,
                                                       const int16_t *b, int stride,
                                                       const int16_t *leaf, int count) {
    uint32_t rdists[64] = {0};
    uint64_t near = 0;
    for (int pair = 0; pair < pairs; pair++, leaf += 2 * count, a += 2 * stride, b += 2 * stride)
        for (int i = 0; i < count; i++) {
            int16_t x = a[0] - leaf[2 * i], y = a[1] - leaf[2 * i + 1];
            int16_t u = b[0] - leaf[2 * i], v = b[1] - leaf[2 * i + 1];
            rdists[i] += (uint32_t)(x * x) + (uint32_t)(y * y);
            rdists[32 + i] += (uint32_t)(u * u) + (uint32_t)(v * v);
        }
    for (int i = 0; i < 64; i++) near |= (uint64_t)(i % 32 < count && rdists[i] <= limit) << i;
    return near;
}

#ifdef AVX2
/* `vectors` of `lanes` points cover the leaf. Every 16 pairs of columns it looks whether any point
 * still passes. */
#define DEFINE_SIEVE(name, target, vectors, lanes, square_pairs, passing)                          \
    target __attribute__((unused)) static uint64_t name(int pairs, uint32_t limit,                 \
                                                        const int16_t *a, const int16_t *b,        \
                                                        int stride, const int16_t *leaf,           \
                                                        int count) {                               \
        typedef uint32_t Words __attribute__((vector_size(4 * lanes)));                            \
        typedef uint16_t Halves __attribute__((vector_size(4 * lanes), aligned(2), may_alias));    \
        Words rdists[2 * vectors], zero = {0};                                                     \
        uint64_t near;                                                                             \
        for (int k = 0; k < 2 * vectors; k++) rdists[k] = zero;                                    \
        do {                                                                                       \
            for (int left = pairs < 32 ? 0 : pairs - 16; pairs > left; pairs--) {                  \
                Halves from_a = (Halves)(zero + two_columns(a));                                   \
                Halves from_b = (Halves)(zero + two_columns(b));                                   \
                for (int k = 0; k < vectors; k++) {                                                \
                    Halves others = ((const Halves *)leaf)[k];                                     \
                    rdists[k] += (Words)square_pairs(from_a - others);                             \
                    rdists[vectors + k] += (Words)square_pairs(from_b - others);                   \
                }                                                                                  \
                leaf += 2 * count, a += 2 * stride, b += 2 * stride;                               \
            }                                                                                      \
            near = 0;                                                                              \
            for (int k = 0; k < 2 * vectors; k++) {                                                \
                int first_bit = k / vectors * 32 + k % vectors * lanes;                            \
                near |= (uint64_t)passing(rdists[k], zero + limit) << first_bit;                   \
            }                                                                                      \
            near &= (~0U >> (32 - count)) * 0x100000001ULL;                                        \
        } while (near && pairs);                                                                   \
        return near;                                                                               \
    }

ALWAYS_INLINE uint32_t two_columns(const int16_t *point) {
    return (uint16_t)point[0] | (uint32_t)point[1] << 16;
}

#define SQUARE_256(step) _mm256_madd_epi16((__m256i)(step), (__m256i)(step))
#define SQUARE_512(step) _mm512_madd_epi16((__m512i)(step), (__m512i)(step))
#define PASSING_256(rdists, limits) _mm256_movemask_ps((__m256)((rdists) <= (limits)))
#define PASSING_512(rdists, limits) _mm512_cmple_epu32_mask((__m512i)(rdists), (__m512i)(limits))
DEFINE_SIEVE(sieve_24, AVX2, 3, 8, SQUARE_256, PASSING_256)
DEFINE_SIEVE(sieve_32, AVX2, 4, 8, SQUARE_256, PASSING_256)
DEFINE_SIEVE(sieve_avx512, AVX512, 2, 16, SQUARE_512, PASSING_512)

#define sieve_avx2(pairs, limit, a, b, stride, leaf, count)                                        \
    (use_avx512 ? sieve_avx512 : (count) > 24 ? sieve_32 : sieve_24)(pairs, limit, a, b, stride,   \
                                                                     leaf, count)
#endif

#define sieve(...) DISPATCH(sieve, __VA_ARGS__)
