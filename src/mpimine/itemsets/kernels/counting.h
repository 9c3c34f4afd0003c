/* The miner's loops over bits, each in plain C and with AVX2. Both give the same results.
 *
 * A column is `words` 64-bit words, with a bit for each basket. */
#include "vector.h"

/* Baskets that are equal on up to 64 items, one to a bit, and how many they are. */
typedef struct { uint64_t items, weight; } MaskRow;

/* Below this many words, a call to a vector loop costs more than it saves. */
#define SHORT_COLUMN 8

/* counts[b] = the weight of the rows that hold bit b, for each bit of `wanted`.
 * The other counts are left undefined. */
static inline void count_bits_portable(const MaskRow *rows, size_t n, uint64_t wanted,
                                       uint32_t counts[64]) {
    for (uint64_t bits = wanted; bits; bits &= bits - 1) counts[__builtin_ctzll(bits)] = 0;
    for (size_t i = 0; i < n; i++)
        for (uint64_t bits = rows[i].items & wanted; bits; bits &= bits - 1)
            counts[__builtin_ctzll(bits)] += (uint32_t)rows[i].weight;
}

/* The number of baskets that are in both columns. */
ALWAYS_INLINE uint64_t count_shared_portable(const uint64_t *a, const uint64_t *b, size_t words) {
    uint64_t count = 0;
    for (size_t i = 0; i < words; i++) count += __builtin_popcountll(a[i] & b[i]);
    return count;
}

/* out = the baskets that are in both columns. */
ALWAYS_INLINE void intersect_portable(const uint64_t *a, const uint64_t *b, uint64_t *out,
                                      size_t words) {
    for (size_t i = 0; i < words; i++) out[i] = a[i] & b[i];
}

/* Both of the above, in one pass. */
ALWAYS_INLINE uint64_t intersect_and_count_portable(const uint64_t *a, const uint64_t *b,
                                                    uint64_t *out, size_t words) {
    uint64_t count = 0;
    for (size_t i = 0; i < words; i++) count += __builtin_popcountll(out[i] = a[i] & b[i]);
    return count;
}

/* Whether `column` lacks at most `slack` of `baskets`. It stops once the answer is no. */
ALWAYS_INLINE int lacks_at_most_portable(const uint64_t *column, const uint64_t *baskets,
                                         int64_t slack, size_t words) {
    for (size_t i = 0; i < words && slack >= 0; i++)
        slack -= __builtin_popcountll(baskets[i] & ~column[i]);
    return slack >= 0;
}

/* The bits of `word` at the places that `kept` marks, moved together. `kept` has all of them. */
ALWAYS_INLINE uint64_t gather_bits(uint64_t word, uint64_t kept) {
    uint64_t gathered = 0;
    for (; word; word &= word - 1)
        gathered |= 1ULL << __builtin_popcountll(kept & ((word & -word) - 1));
    return gathered;
}

/* out = `column` with a bit only for each basket of `kept`. `out` may lie at or before `column`. */
#define SQUEEZE(gather)                                                       \
    uint64_t pending = 0;                                                     \
    unsigned filled = 0; /* bits of `pending` */                              \
    for (size_t i = 0; i < words; i++) {                                      \
        uint64_t bits = gather(column[i], kept[i]);                           \
        unsigned total = filled + __builtin_popcountll(kept[i]);              \
        uint64_t is_full = -(uint64_t)(total >> 6);                           \
        *out = pending |= bits << filled;                                     \
        out += total >> 6;                                                    \
        pending = (pending & ~is_full) | bits >> 1 >> (63 - filled);          \
        filled = total & 63;                                                  \
    }                                                                         \
    if (filled) *out = pending;

static inline void squeeze_portable(const uint64_t *column, const uint64_t *kept, uint64_t *out,
                                    size_t words) {
    SQUEEZE(gather_bits)
}

/* Mirrors a square of 64 x 64 bits in its diagonal, by swapping ever smaller blocks. */
ALWAYS_INLINE void transpose_portable(uint64_t square[64]) {
    uint64_t low_halves = 0xFFFFFFFF;
#pragma GCC unroll 6
    for (int side = 32; side; side /= 2, low_halves ^= low_halves << side)
        for (int block = 0; block < 64; block += 2 * side)
            for (int i = block; i < block + side; i++) {
                uint64_t differing = (square[i] >> side ^ square[i + side]) & low_halves;
                square[i] ^= differing << side;
                square[i + side] ^= differing;
            }
}

#ifdef AVX2
#define FOUR_WORDS(at) _mm256_loadu_si256((const __m256i *)(at))

/* Counts 16 items in each pass over the rows, in two vectors of eight. */
AVX2 static inline void count_bits_avx2(const MaskRow *rows, size_t n, uint64_t wanted,
                                        uint32_t counts[64]) {
    const __m256i eight_bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
    for (int first = 0; first < 64 && wanted >> first; first += 16) {
        if (!(uint16_t)(wanted >> first)) continue;
        __m256i low_bits = _mm256_slli_epi32(eight_bits, first & 16);
        __m256i high_bits = _mm256_slli_epi32(low_bits, 8);
        __m256i low = _mm256_setzero_si256(), high = low;
        for (size_t i = 0; i < n; i++) {
            uint32_t half;
            memcpy(&half, (const char *)&rows[i].items + first / 32 * 4, 4);
            __m256i items = _mm256_set1_epi32(half);
            __m256i weight = _mm256_set1_epi32((uint32_t)rows[i].weight);
            low = _mm256_add_epi32(low, _mm256_cmpeq_epi32(items & low_bits, low_bits) & weight);
            high =
                _mm256_add_epi32(high, _mm256_cmpeq_epi32(items & high_bits, high_bits) & weight);
        }
        _mm256_storeu_si256((__m256i *)(counts + first), low);
        _mm256_storeu_si256((__m256i *)(counts + first + 8), high);
    }
}

/* The ones in each of four words: looks up each nibble with a byte shuffle, and sums the bytes. */
AVX2 static inline __m256i count_ones_avx2(__m256i bits) {
    const __m256i ones_in = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i nibble = _mm256_set1_epi8(15);
    __m256i low = _mm256_shuffle_epi8(ones_in, bits & nibble);
    __m256i high = _mm256_shuffle_epi8(ones_in, _mm256_srli_epi16(bits, 4) & nibble);
    return _mm256_sad_epu8(_mm256_add_epi8(low, high), _mm256_setzero_si256());
}

AVX2 static inline uint64_t total_of(__m256i sums) { return sums[0] + sums[1] + sums[2] + sums[3]; }

AVX2 static inline uint64_t count_shared_avx2(const uint64_t *a, const uint64_t *b, size_t words) {
    __m256i sums = _mm256_setzero_si256();
    size_t i = 0;
    for (; i + 4 <= words; i += 4) sums += count_ones_avx2(FOUR_WORDS(a + i) & FOUR_WORDS(b + i));
    return total_of(sums) + count_shared_portable(a + i, b + i, words - i);
}

AVX2 static inline void intersect_avx2(const uint64_t *a, const uint64_t *b, uint64_t *out,
                                       size_t words) {
    intersect_portable(a, b, out, words);
}

AVX2 static inline uint64_t intersect_and_count_avx2(const uint64_t *a, const uint64_t *b,
                                                     uint64_t *out, size_t words) {
    __m256i sums = _mm256_setzero_si256();
    size_t i = 0;
    for (; i + 4 <= words; i += 4) {
        __m256i both = FOUR_WORDS(a + i) & FOUR_WORDS(b + i);
        _mm256_storeu_si256((__m256i *)(out + i), both);
        sums += count_ones_avx2(both);
    }
    return total_of(sums) + intersect_and_count_portable(a + i, b + i, out + i, words - i);
}

AVX2 static inline int lacks_at_most_avx2(const uint64_t *column, const uint64_t *baskets,
                                          int64_t slack, size_t words) {
    size_t i = 0;
    for (; i + 16 <= words && slack >= 0; i += 16) {
        __m256i sums = _mm256_setzero_si256();
        for (size_t at = i; at < i + 16; at += 4)
            sums += count_ones_avx2(FOUR_WORDS(baskets + at) & ~FOUR_WORDS(column + at));
        slack -= total_of(sums);
    }
    return lacks_at_most_portable(column + i, baskets + i, slack, words - i);
}

AVX2 static inline void transpose_avx2(uint64_t square[64]) { transpose_portable(square); }

__attribute__((target("bmi2,popcnt"))) static inline void squeeze_bmi2(
    const uint64_t *column, const uint64_t *kept, uint64_t *out, size_t words) {
    SQUEEZE(_pext_u64)
}

#define squeeze_avx2(...) \
    (__builtin_cpu_supports("bmi2") ? squeeze_bmi2(__VA_ARGS__) : squeeze_portable(__VA_ARGS__))
#endif

#define BY_LENGTH(name, words, ...)                                  \
    ((words) < SHORT_COLUMN ? name##_portable(__VA_ARGS__, words)    \
                            : DISPATCH(name, __VA_ARGS__, words))

#define count_bits(...) DISPATCH(count_bits, __VA_ARGS__)
#define squeeze(...) DISPATCH(squeeze, __VA_ARGS__)
#define transpose(...) DISPATCH(transpose, __VA_ARGS__)
#define count_shared(a, b, words) BY_LENGTH(count_shared, words, a, b)
#define intersect(a, b, out, words) BY_LENGTH(intersect, words, a, b, out)
#define intersect_and_count(a, b, out, words) BY_LENGTH(intersect_and_count, words, a, b, out)
#define lacks_at_most(a, b, slack, words) BY_LENGTH(lacks_at_most, words, a, b, slack)
