# Compiler built-ins and hashing.

from libc.stdint cimport uint64_t


cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"
    int lowest_bit "__builtin_ctzll"(unsigned long long) noexcept nogil
    int leading_zeros "__builtin_clzll"(unsigned long long) noexcept nogil
    int count_ones "__builtin_popcountll"(unsigned long long) noexcept nogil
    void prefetch "__builtin_prefetch"(const void*) noexcept nogil


cdef inline uint64_t bit(int position) noexcept nogil:
    return (<uint64_t>1) << position


cdef inline int table_bits(uint64_t entries) noexcept nogil:
    # The log size of a hash table that the entries leave at least half empty.
    return 65 - leading_zeros(entries | 1)


cdef inline uint64_t mix(uint64_t state, uint64_t word) noexcept nogil:
    cdef uint128 product = <uint128>(state ^ word ^ 0x2545F4914F6CDD1DULL) * 0x9E3779B97F4A7C15ULL
    return <uint64_t>product ^ <uint64_t>(product >> 64)
