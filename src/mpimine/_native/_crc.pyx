"""The CRC-32 of zlib, several times as fast on x86-64, so that large results are not slowed."""

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t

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
