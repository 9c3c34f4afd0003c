from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from mpimine.native.bits cimport uint128


cdef struct Mixing:  # of the decisions inside some classes
    uint128 conflicts  # pairs of objects in one class that differ in decision
    uint128 boundary  # objects in a class with more than one decision


cdef class Groups:
    cdef const uint64_t[:, ::1] table
    cdef const uint64_t* cells
    cdef Py_ssize_t count, words, decision_word
    cdef uint64_t decision_mask
    cdef uint64_t[::1] slots
    cdef uint32_t[::1] leaders, sizes, stack
    cdef uint8_t[::1] mixed

    cdef uint32_t* everyone(self, int depth) except NULL
    cdef void find_leaders(self, const uint32_t* members, Py_ssize_t n, const uint64_t* mask) noexcept
    cdef uint32_t* split(self, const uint32_t* members, Py_ssize_t n, const uint64_t* mask, uint32_t* out) noexcept
    cdef void add_class(self, const uint32_t* members, Py_ssize_t n, Mixing* total) noexcept
    cdef void add_classes(self, const uint32_t* groups, const uint32_t* end, Mixing* total) noexcept


cdef inline const uint64_t* key_of(Groups table, uint32_t cell) noexcept:
    return table.cells + cell * (table.words + 2)


cdef inline uint64_t weight_of(Groups table, uint32_t cell) noexcept:
    return key_of(table, cell)[table.words]


cdef inline int64_t row_of(Groups table, uint32_t cell) noexcept:
    return key_of(table, cell)[table.words + 1]


cdef inline uint64_t decision_of(Groups table, uint32_t cell) noexcept:
    return key_of(table, cell)[table.decision_word] & table.decision_mask
