# For a long kernel: `done` of its `total` units are behind it. It costs two stores.
cdef void report_progress(double done, double total) noexcept nogil

# Whether a signal waits for a checkpoint, so that a kernel which can stop early should.
cdef bint is_signalled() noexcept nogil
