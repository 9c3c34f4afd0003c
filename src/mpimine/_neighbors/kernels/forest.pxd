# Disjoint sets. An element's parent is never above it, so a set's root is its lowest element.

from libc.stdint cimport int32_t


cdef inline int32_t find(int32_t* parents, int32_t element) noexcept:
    while parents[element] != element:
        parents[element] = parents[parents[element]]
        element = parents[element]
    return element


cdef inline void unite(int32_t* parents, int32_t a, int32_t b) noexcept:
    a, b = find(parents, a), find(parents, b)
    parents[max(a, b)] = min(a, b)
