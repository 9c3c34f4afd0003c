/* The float32 screen's loop over one row of a matrix product (see _screen.pyx): list the columns j
 * in which products[j] - halves[j] is at least `bar`, and return their number. Nearly all fail, so
 * 32 are tried at a time. */
#include "vector.h"

ALWAYS_INLINE int screen_from(int j, const float *products, const float *halves, float bar,
                              int count, int32_t *passed) {
    int found = 0;
    for (; j < count; j++)
        if (products[j] - halves[j] >= bar) passed[found++] = j;
    return found;
}

#define screen_portable(...) screen_from(0, __VA_ARGS__)

#ifdef AVX2
AVX2 __attribute__((unused)) static int screen_avx2(const float *products, const float *halves,
                                                    float bar, int count, int32_t *passed) {
    int found = 0, j = 0;
    for (; j + 32 <= count; j += 32) {
        uint32_t passing = 0;
        for (int k = 0; k < 32; k += 8) {
            __m256 lead = _mm256_loadu_ps(products + j + k) - _mm256_loadu_ps(halves + j + k);
            __m256 passes = _mm256_cmp_ps(lead, _mm256_set1_ps(bar), _CMP_GE_OQ);
            passing |= (uint32_t)_mm256_movemask_ps(passes) << k;
        }
        for (; passing; passing &= passing - 1) passed[found++] = j + __builtin_ctz(passing);
    }
    return found + screen_from(j, products, halves, bar, count, passed + found);
}
#endif

#define screen(...) DISPATCH(screen, __VA_ARGS__)
