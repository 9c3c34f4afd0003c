/* The choice of vector instructions, made at run time because login and compute nodes differ.
 * MPIMINE_VECTOR=portable forces the plain C path, and =avx2 rules out AVX-512. All give the same
 * results. */
#ifndef MPIMINE_VECTOR_H
#define MPIMINE_VECTOR_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

static int use_avx2, use_avx512;

#ifdef __x86_64__
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2,popcnt,bmi")))
#define AVX512 __attribute__((target("avx512bw")))
#define DISPATCH(name, ...) (use_avx2 ? name##_avx2(__VA_ARGS__) : name##_portable(__VA_ARGS__))

__attribute__((constructor)) static void choose_vector_path(void) {
    const char *wanted = getenv("MPIMINE_VECTOR");
    __builtin_cpu_init();
    use_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
               !(wanted && strcmp(wanted, "portable") == 0);
    use_avx512 = use_avx2 && __builtin_cpu_supports("avx512bw") &&
                 !(wanted && strcmp(wanted, "avx2") == 0);
}
#else
#define DISPATCH(name, ...) name##_portable(__VA_ARGS__)
#endif

#endif
