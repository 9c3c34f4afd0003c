from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from mpimine._data.tables.kernels._packed cimport FIRST_ROW, TAIL_WORDS, WEIGHT
from mpimine._native.bits cimport uint128

cdef enum:
    IMPURITY_WORDS = 6
    SMALL_COUNTS = 4096

cdef struct Impurity:  # of the decisions inside some classes
    uint128 conflicts  # pairs of objects in one class that differ in decision
    uint128 boundary  # objects in a class with more than one decision
    uint128 entropy  # objects times the entropy of their class, in 2^-32 bits

cdef uint64_t SMALL_N_LOG_N[SMALL_COUNTS]
cdef uint128 large_n_log_n(uint64_t count) noexcept


cdef inline uint128 n_log_n(uint64_t count) noexcept:
    # Rounded to whole units term by term, so that no sum depends on its order.
    if count < SMALL_COUNTS:  # in one expression, Cython would cut both branches to 64 bits
        return SMALL_N_LOG_N[count]
    return large_n_log_n(count)


cdef class Groups:
    cdef const uint64_t[:, ::1] table
    cdef const uint64_t* packed
    cdef Py_ssize_t count, words, decision_word
    cdef uint64_t decision_mask
    cdef uint64_t[::1] slots
    cdef uint32_t[::1] leaders, sizes, stack
    cdef uint8_t[::1] mixed

    cdef uint32_t* everyone(self, int depth) except NULL
    cdef void find_leaders(self, const uint32_t* members, Py_ssize_t n,
                           const uint64_t* mask) noexcept
    cdef uint32_t* split(self, const uint32_t* members, Py_ssize_t n, const uint64_t* mask,
                         uint32_t* out) noexcept
    cdef void add_class(self, const uint32_t* members, Py_ssize_t n, Impurity* total) noexcept
    cdef void add_classes(self, const uint32_t* group, const uint32_t* end,
                          Impurity* total) noexcept


cdef inline const uint64_t* key_of(Groups table, uint32_t member) noexcept:
    return table.packed + member * (table.words + TAIL_WORDS)


cdef inline uint64_t weight_of(Groups table, uint32_t member) noexcept:
    return key_of(table, member)[table.words + WEIGHT]


cdef inline int64_t row_of(Groups table, uint32_t member) noexcept:
    return key_of(table, member)[table.words + FIRST_ROW]


cdef inline uint64_t decision_of(Groups table, uint32_t member) noexcept:
    return key_of(table, member)[table.decision_word] & table.decision_mask


# A list of groups is each group's size followed by its members, which are numbers of packed rows.

cdef inline uint32_t size_of(const uint32_t* group) noexcept:
    return group[0]


cdef inline uint32_t* members_of(const uint32_t* group) noexcept:
    return <uint32_t*>group + 1


cdef inline uint32_t* next_group(const uint32_t* group) noexcept:
    return members_of(group) + size_of(group)
