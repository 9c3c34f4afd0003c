/* The counting loops of the miners, each in plain C and with AVX2. */
#include "vector.h"

/* Baskets that are equal on up to 64 items, one to a bit, and how many they are. */
typedef struct { uint64_t items, weight; } MaskRow;

/* counts[b] = the weight of the rows that hold bit b, for each bit of `wanted`. Other counts are left undefined. */
static inline void count_bits_portable(const MaskRow *rows, size_t n, uint64_t wanted, uint32_t counts[64]) {
    for (uint64_t bits = wanted; bits; bits &= bits - 1) counts[__builtin_ctzll(bits)] = 0;
    for (size_t i = 0; i < n; i++)
        for (uint64_t bits = rows[i].items & wanted; bits; bits &= bits - 1)
            counts[__builtin_ctzll(bits)] += (uint32_t)rows[i].weight;
}

/* The number of bits that two bit vectors share. */
ALWAYS_INLINE uint64_t count_shared_portable(const uint64_t *a, const uint64_t *b, size_t words) {
    uint64_t count = 0;
    for (size_t i = 0; i < words; i++) count += __builtin_popcountll(a[i] & b[i]);
    return count;
}

ALWAYS_INLINE void intersect_portable(const uint64_t *a, const uint64_t *b, uint64_t *out, size_t words) {
    for (size_t i = 0; i < words; i++) out[i] = a[i] & b[i];
}

#ifdef AVX2
AVX2 static inline void count_bits_avx2(const MaskRow *rows, size_t n, uint64_t wanted, uint32_t counts[64]) {
    for (int first = 0; first < 64 && wanted >> first; first += 16) {
        if (!(uint16_t)(wanted >> first)) continue;
        __m256i low_bits = _mm256_slli_epi32(_mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128), first & 16);
        __m256i high_bits = _mm256_slli_epi32(low_bits, 8), low = _mm256_setzero_si256(), high = low;
        for (size_t i = 0; i < n; i++) {
            uint32_t half;
            memcpy(&half, (const char *)&rows[i].items + first / 32 * 4, 4);
            __m256i items = _mm256_set1_epi32(half), weight = _mm256_set1_epi32((uint32_t)rows[i].weight);
            low = _mm256_add_epi32(low, _mm256_cmpeq_epi32(items & low_bits, low_bits) & weight);
            high = _mm256_add_epi32(high, _mm256_cmpeq_epi32(items & high_bits, high_bits) & weight);
        }
        _mm256_storeu_si256((__m256i *)(counts + first), low);
        _mm256_storeu_si256((__m256i *)(counts + first + 8), high);
    }
}

/* Looks up each nibble's bit count with a byte shuffle, and sums the bytes. */
AVX2 static inline uint64_t count_shared_avx2(const uint64_t *a, const uint64_t *b, size_t words) {
    const __m256i table = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i nibble = _mm256_set1_epi8(15), zero = _mm256_setzero_si256();
    __m256i sums = zero;
    size_t i = 0;
    for (; i + 4 <= words; i += 4) {
        __m256i bits = _mm256_loadu_si256((const __m256i *)(a + i)) & _mm256_loadu_si256((const __m256i *)(b + i));
        __m256i bytes = _mm256_add_epi8(_mm256_shuffle_epi8(table, bits & nibble),
                                        _mm256_shuffle_epi8(table, _mm256_srli_epi16(bits, 4) & nibble));
        sums = _mm256_add_epi64(sums, _mm256_sad_epu8(bytes, zero));
    }
    return sums[0] + sums[1] + sums[2] + sums[3] + count_shared_portable(a + i, b + i, words - i);
}

AVX2 static inline void intersect_avx2(const uint64_t *a, const uint64_t *b, uint64_t *out, size_t words) {
    intersect_portable(a, b, out, words);
}
#endif

#define count_bits(...) DISPATCH(count_bits, __VA_ARGS__)
#define count_shared(...) DISPATCH(count_shared, __VA_ARGS__)
#define intersect(...) DISPATCH(intersect, __VA_ARGS__)
