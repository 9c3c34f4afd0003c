"""The CRC-32 of zlib, several times as fast on x86-64, so that large results are not slowed."""

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t

import zlib


cdef extern from "crc.h":
    enum: FOLDED_BYTES
    bint can_fold() noexcept
    void fold(const uint8_t* data, int64_t blocks, uint32_t remainder, uint8_t* folded) noexcept


def crc32(data, uint32_t crc=0):
    """As `zlib.crc32`, for contiguous bytes."""
    cdef const uint8_t[::1] view = data
    cdef uint8_t[FOLDED_BYTES] folded
    cdef int64_t blocks = len(view) // FOLDED_BYTES
    if not (blocks and can_fold()):
        return zlib.crc32(data, crc)
    fold(&view[0], blocks, ~crc, folded)  # a CRC is its remainder with all bits inverted
    crc = zlib.crc32(folded[:FOLDED_BYTES], UINT32_MAX)
    return zlib.crc32(data[blocks * FOLDED_BYTES:], crc)


# Polynomials are in zlib's order, in which the highest of 32 bits stands for x^0.
cdef uint32_t POLYNOMIAL = 0xEDB88320, ONE = 0x80000000, X_TO_THE_8 = 0x00800000


cdef uint32_t product(uint32_t first, uint32_t second) noexcept:
    """The product of two polynomials, modulo the CRC's."""
    cdef uint32_t total = 0
    while first:
        if first & ONE:
            total ^= second
        first <<= 1
        second = second >> 1 ^ (POLYNOMIAL if second & 1 else 0)
    return total


def shifted(uint32_t crc, uint64_t bytes_after):
    """The term that a run of bytes adds to the CRC of a dataset which goes on after the run.

    That is its own CRC times x^(8 bytes_after), by repeated squaring.
    """
    cdef uint32_t power = X_TO_THE_8
    while bytes_after:
        if bytes_after & 1:
            crc = product(crc, power)
        power = product(power, power)
        bytes_after >>= 1
    return crc
