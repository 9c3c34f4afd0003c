/* The bulk of a CRC-32 by carry-less multiplication, after Gopal and others, "Fast CRC computation
 * for generic polynomials using PCLMULQDQ instruction" (2009). */
#include "vector.h"

enum { FOLDED_BYTES = 64 };

#ifdef __x86_64__
static int can_fold(void) { return use_avx2 && __builtin_cpu_supports("pclmul"); }

/* Reduce some blocks of 64 bytes to one that leaves the same remainder. Each step multiplies the
 * block so far by x^512 modulo the polynomial, in halves of 64 bits, and adds the next block. */
__attribute__((target("pclmul")))
static void fold(const uint8_t *data, int64_t blocks, uint32_t remainder, uint8_t *folded) {
    const __m128i factors = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    __m128i lanes[4];
    memcpy(lanes, data, FOLDED_BYTES);
    lanes[0] ^= _mm_cvtsi32_si128(remainder);
    for (int64_t block = 1; block < blocks; block++)
        for (int lane = 0; lane < 4; lane++)
            lanes[lane] = _mm_clmulepi64_si128(lanes[lane], factors, 0x00) ^
                          _mm_clmulepi64_si128(lanes[lane], factors, 0x11) ^
                          _mm_loadu_si128((const __m128i *)data + 4 * block + lane);
    memcpy(folded, lanes, FOLDED_BYTES);
}
#else
static int can_fold(void) { return 0; }
static void fold(const uint8_t *data, int64_t blocks, uint32_t remainder, uint8_t *folded) {}
#endif
