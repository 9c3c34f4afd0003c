"""Find the lowest edges to other components from float32 products, exactly.

The screen of _screen.pyx gives a lower bound on each edge's height. Only an edge whose bound is
below the lowest edge known for its component gets its float64 distance.
"""

from libc.stdint cimport int32_t

from mpimine._neighbors.kernels._screen cimport ABREAST, Float32Points, exact_point, exact_rdists
from mpimine.hdbscan.kernels.edges cimport Answer


cdef extern from "edge_bounds.h":
    float bound_edges(float* products, int count, float half, int32_t label, const float* halves,
                      const float* half_cores, const int32_t* labels)


def lower_answers(float[:, ::1] products, Float32Points queries, const double[::1] query_cores,
                  const int32_t[::1] query_labels, Float32Points points, Py_ssize_t first,
                  const double[::1] cores, const float[::1] half_cores, const int32_t[::1] labels,
                  double[::1] lowest, Answer[::1] answers):
    """Lower each query's `ANSWER`, and its component's entry in `lowest`, by some points.

    `products` is (queries, columns), for the points from `first` on, and is overwritten.
    `half_cores` are the points' `cores` on the scale of their `halves`, rounded down.
    """
    cdef double exact[ABREAST]
    cdef double lower_bound, height
    cdef double* bound
    cdef float least
    cdef int32_t j, best
    cdef Py_ssize_t i, columns = products.shape[1]
    for i in range(len(products)):
        least = bound_edges(&products[i, 0], columns, queries.half_at[i], query_labels[i],
                            &points.half_at[first], &half_cores[first], &labels[first])
        lower_bound, bound = max(least / points.unit, query_cores[i]), &lowest[query_labels[i]]
        answers[i].lower_bound = min(answers[i].lower_bound, lower_bound)
        if lower_bound >= bound[0]:
            continue
        best = 0
        while products[i, best] != least:
            best += 1
        for j in range(best, best + columns):  # the likeliest first, and then round
            j = j if j < columns else j - columns
            if products[i, j] < bound[0] * points.unit and lower_bound < bound[0]:
                exact_rdists(points, exact_point(queries, i), first, &j, 1, exact)
                height = max(exact[0], query_cores[i], cores[first + j])
                if height < bound[0]:
                    bound[0] = answers[i].height = height
                    answers[i].partner, answers[i].label = first + j, labels[first + j]
