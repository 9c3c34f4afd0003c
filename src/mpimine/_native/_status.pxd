# For a long kernel: `done` of its `total` units are behind it. It costs two stores.
cdef void report_progress(double done, double total) noexcept nogil
