cimport cython


@cython.final
cdef class Buffer:
    cdef char* data
    cdef size_t capacity
    cdef int views
    cdef int reserve(self, size_t size) except -1
    cdef object array(self, dtype, Py_ssize_t count)
