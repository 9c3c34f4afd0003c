/* The steps of a packet. packet.h includes this once for each vector path, so it has no guard.
 *
 * A leaf is as in scan.h. The reduced core distances and labels of its points may be read 8 past
 * its end. The steps that seek edges between components serve HDBSCAN, and take no constraint
 * columns. */

#define INLINE TARGET ALWAYS_INLINE
#define ENTRY TARGET __attribute__((unused)) static

INLINE Lanes STEP(lesser)(Lanes a, Lanes b) { return LESSER(a, b); }
INLINE Lanes STEP(greater)(Lanes a, Lanes b) { return GREATER(a, b); }
INLINE uint32_t STEP(mask_of)(LaneBits test) { return MASK_OF(test); }

INLINE double STEP(least_of)(Lanes a) {
    a = STEP(lesser)(a, HALVES_SWAPPED(a));
    return smaller(a[0], a[1]);
}

/* Add an axis to a reduced distance. `near` and `far` are the least and greatest difference. */
INLINE Lanes STEP(add_axis)(Rule rule, int64_t axis, Lanes rdist, Lanes near, Lanes far) {
    Lanes step = (rule.periods ? STEP(lesser)(rule.periods[axis] - far, near) : near) * rule.scale;
    if (rule.norm == SQUARES) step *= step;
    if (__builtin_constant_p(axis) && axis == 0) return step;
    return rule.norm == LARGEST ? STEP(greater)(rdist, step) : rdist + step;
}

/* Add an axis to a query's reduced distances to 8 points, whose values on it are `column`. */
INLINE void STEP(add_column)(Rule rule, int64_t axis, const double *query, const double *column,
                             Lanes rdists[2]) {
    for (int half = 0; half < 2; half++) {
        Lanes step = LANES(column + 4 * half) - query[axis * PACKET];
        if (rule.periods || rule.norm != SQUARES) step = (Lanes)((LaneBits)step & INT64_MAX);
        rdists[half] = STEP(add_axis)(rule, axis, rdists[half], step, step);
    }
}

/* The reduced distances of a query with 8 points of a leaf, from point j on. */
INLINE void STEP(pair_rdists)(Rule rule, const double *query, const double *leaf, int64_t count,
                              int64_t j, Lanes rdists[2]) {
    rdists[0] = rdists[1] = ALL(0);
#pragma GCC unroll 4
    for (int64_t axis = 0; axis < rule.dimensions; axis++)
        STEP(add_column)(rule, axis, query, leaf + axis * count + j, rdists);
}

/* As `pair_rdists`, for many axes. Reduced distances only grow, so it gives up on all 8 points once
 * none is below `bound`. */
INLINE void STEP(long_rdists)(Rule rule, const double *query, const double *leaf, int64_t count,
                              int64_t j, double bound, Lanes rdists[2]) {
    rdists[0] = rdists[1] = ALL(0);
    for (int64_t axis = 0; axis < rule.dimensions;) {
        int64_t stop = axis + LONG_AXES < rule.dimensions ? axis + LONG_AXES : rule.dimensions;
#pragma GCC unroll 4
        for (; axis < stop; axis++)
            STEP(add_column)(rule, axis, query, leaf + axis * count + j, rdists);
        if (!STEP(mask_of)(STEP(lesser)(rdists[0], rdists[1]) < bound)) return;
    }
}

/* Infinity for each of four values of a constraint column that lies over `limit` outside the
 * interval from `low` to `high`, and 0 for the others. */
INLINE Lanes STEP(excluded)(const double *values, double low, double high, int64_t limit) {
    typedef uint64_t Unsigned __attribute__((vector_size(32))); /* spare lanes may wrap round */
    Unsigned x = (Unsigned)LANES(values);
    LaneBits below = (LaneBits)((uint64_t)whole(low) - x);
    LaneBits above = (LaneBits)(x - (uint64_t)whole(high));
    return INFINITE_IF((below > limit) | (above > limit));
}

/* The gaps between a box and four points, whose columns lie `stride` apart. */
INLINE Lanes STEP(box_gaps)(Rule rule, const double *points, int64_t stride, const double *box,
                            const double *upper) {
    Lanes gap = ALL(0);
#pragma GCC unroll 4
    for (int64_t axis = 0; axis < rule.dimensions; axis++) {
        Lanes x = LANES(points + axis * stride);
        Lanes low = ALL(box[axis]), high = ALL(upper[axis]);
        Lanes near = STEP(greater)(x, low) - STEP(lesser)(x, high);
        gap = STEP(add_axis)(rule, axis, gap, near, STEP(greater)(x - low, high - x));
    }
    return gap;
}

/* Of the four queries from i on, those whose gap is below their bound. The others note the gap. */
INLINE uint32_t STEP(admit_four)(Packet *packet, int i, Lanes gaps) {
    LaneBits is_near = gaps < LANES(packet->bounds + i);
    Lanes passed = STEP(greater)(gaps, INFINITE_IF(is_near));
    LANES(packet->beyond + i) = STEP(lesser)(LANES(packet->beyond + i), passed);
    return STEP(mask_of)(is_near) << i;
}

INLINE uint32_t STEP(gaps_by)(Rule rule, const Space *space, Packet *restrict packet,
                              uint32_t asking, const double *box, double lower_bound, int32_t label,
                              double *restrict gaps, int constraints) {
    const double *upper = box + rule.dimensions + constraints;
    uint32_t admitted = 0;
    EACH_VECTOR(i, asking) {
        Lanes gap = STEP(box_gaps)(rule, packet->points + i, PACKET, box, upper);
        for (int c = 0, column = rule.dimensions; c < constraints; c++, column++)
            gap += STEP(excluded)(packet->points + column * PACKET + i, box[column], upper[column],
                                  space->constraint_limits[c]);
        gap = STEP(greater)(gap, STEP(greater)(LANES(packet->lower_bounds + i), ALL(lower_bound)));
        gap = STEP(greater)(gap, INFINITE_IF(SAME_LABEL(packet->labels + i, label)));
        LANES(gaps + i) = gap;
        admitted |= STEP(admit_four)(packet, i, gap);
    }
    return admitted & asking;
}

/* Fill in each asking query's gap to a node, which is at least both their lower bounds, and
 * infinite if the node has only the query's own label. Returns those that must look inside. */
ENTRY uint32_t STEP(measure_gaps)(const Space *space, Packet *packet, uint32_t asking,
                                  const double *box, double lower_bound, int32_t label,
                                  double *gaps) {
    if (space->constraints)
        return STEP(gaps_by)(space->rule, space, packet, asking, box, lower_bound, label, gaps,
                             space->constraints);
    return SPECIALISED(STEP(gaps_by), space, packet, asking, box, lower_bound, label, gaps, 0);
}

/* Those that must still look inside, now that their bounds may have fallen. */
ENTRY uint32_t STEP(admit)(Packet *packet, uint32_t asking, const double *gaps) {
    uint32_t admitted = 0;
    EACH_VECTOR(i, asking) admitted |= STEP(admit_four)(packet, i, LANES(gaps + i));
    return admitted & asking;
}

/* Those whose first gap is less than their second. */
ENTRY uint32_t STEP(nearer)(uint32_t asking, const double *first, const double *second) {
    uint32_t less = 0;
    EACH_VECTOR(i, asking) less |= STEP(mask_of)(LANES(first + i) < LANES(second + i)) << i;
    return less & asking;
}

/* Insert some reduced distances into a sorted list, and return its last. Entry e is lane e /
 * vectors of vector e % vectors, so that nearly every entry's predecessor is in its own lane. */
INLINE double STEP(insert)(double *list, int vectors, const double *rdists, uint32_t hits) {
    Lanes held[MOST_SORTED / 4];
    for (int v = 0; v < vectors; v++) held[v] = LANES(list + 4 * v);
    EACH_QUERY(j, hits) {
        Lanes last = held[vectors - 1], rdist = ALL(rdists[j]);
        Lanes before = SHIFTED_UP(last);
        for (int v = 0; v < vectors; v++) {
            Lanes old = held[v];
            held[v] = STEP(lesser)(STEP(greater)(before, rdist), old);
            before = old;
        }
    }
    for (int v = 0; v < vectors; v++) LANES(list + 4 * v) = held[v];
    return held[vectors - 1][3];
}

INLINE void STEP(take_hits)(Packet *packet, int i, const double *rdists, uint32_t hits) {
    double *list = packet->lists + i * packet->list_size;
    switch (packet->list_size / 4) { /* as a constant, it keeps the list in registers */
#define SORTED(vectors)                                                                            \
    case vectors: packet->bounds[i] = STEP(insert)(list, vectors, rdists, hits); return;
        SORTED(1) SORTED(2) SORTED(3) SORTED(4) SORTED(5) SORTED(6) SORTED(7) SORTED(8)
#undef SORTED
    }
    int64_t held_count = packet->held_count[i], k = packet->k;
    EACH_QUERY(j, hits) list[held_count++] = rdists[j];
    int gives_first_bound = held_count >= k && packet->bounds[i] == INFINITY;
    if (held_count + PACKET > packet->list_size || gives_first_bound) {
        packet->bounds[i] = keep_least(list, held_count, k);
        held_count = k;
    }
    packet->held_count[i] = held_count;
}

/* Fill in each query's reduced distances to a leaf, and the mask of those below its bound. */
INLINE uint32_t STEP(hits_by)(Rule rule, const Space *space, const Packet *packet, uint32_t asking,
                              const double *leaf, int count, double (*restrict rdists)[PACKET],
                              uint32_t *restrict hits, int constraints) {
    uint32_t hitting = 0;
    EACH_QUERY(i, asking) {
        uint32_t below = 0;
        for (int j = 0; j < count; j += 8) {
            Lanes eight[2];
            if (rule.dimensions < LONG_AXES)
                STEP(pair_rdists)(rule, packet->points + i, leaf, count, j, eight);
            else
                STEP(long_rdists)(rule, packet->points + i, leaf, count, j, packet->bounds[i],
                                  eight);
            for (int half = 0, at = j; half < 2; half++, at += 4) {
                for (int c = 0, column = rule.dimensions; c < constraints; c++, column++) {
                    double own = packet->points[column * PACKET + i];
                    eight[half] += STEP(excluded)(leaf + column * count + at, own, own,
                                                  space->constraint_limits[c]);
                }
                LANES(rdists[i] + at) = eight[half];
                below |= STEP(mask_of)(eight[half] < packet->bounds[i]) << at;
            }
        }
        hits[i] = below & ~0U >> (32 - count);
        hitting |= (uint32_t)(hits[i] != 0) << i;
    }
    return hitting;
}

/* Offer a leaf's points to the asking queries' lists. */
ENTRY void STEP(scan_nearest)(const Space *space, Packet *packet, uint32_t asking,
                              const double *leaf, int count) {
    double rdists[PACKET][PACKET] __attribute__((aligned(32)));
    uint32_t hits[PACKET];
    uint32_t hitting;
    if (space->constraints)
        hitting = STEP(hits_by)(space->rule, space, packet, asking, leaf, count, rdists, hits,
                                space->constraints);
    else hitting = SPECIALISED(STEP(hits_by), space, packet, asking, leaf, count, rdists, hits, 0);
    EACH_QUERY(i, hitting) STEP(take_hits)(packet, i, rdists[i], hits[i]);
}

INLINE uint32_t STEP(outgoing_by)(Rule rule, const Space *space, Packet *restrict packet,
                                  uint32_t asking, const double *leaf, int count, int32_t start,
                                  const double *cores, const int32_t *labels) {
    double lower_bounds[PACKET], edges[PACKET][PACKET] __attribute__((aligned(32)));
    uint32_t improved = 0, lowering = 0;
    for (int j = 0; j < (count + 7) / 8 * 8; j += 4)
        LANES(lower_bounds + j) = STEP(greater)(LANES(cores + j),
                                                LANES(PAST_END + PACKET - count + j));
    EACH_QUERY(i, asking) {
        Lanes least = ALL(INFINITY);
        for (int j = 0; j < count; j += 8) {
            Lanes eight[2];
            STEP(pair_rdists)(rule, packet->points + i, leaf, count, j, eight);
            for (int half = 0, at = j; half < 2; half++, at += 4) {
                Lanes is_own = INFINITE_IF(SAME_LABEL(labels + at, packet->labels[i]));
                Lanes edge = STEP(greater)(eight[half],
                                           STEP(greater)(LANES(lower_bounds + at), is_own));
                LANES(edges[i] + at) = edge;
                least = STEP(lesser)(least, edge);
            }
        }
        double lowest = larger(STEP(least_of)(least), packet->lower_bounds[i]);
        improved |= (uint32_t)(lowest < packet->found[i]) << i;
        lowering |= (uint32_t)(lowest < packet->bounds[i]) << i;
        packet->found[i] = smaller(lowest, packet->found[i]);
    }
    EACH_QUERY(i, improved) {
        uint32_t lowest = 0;
        for (int j = 0; j < count; j += 4)
            lowest |= STEP(mask_of)(LANES(edges[i] + j) <= packet->found[i]) << j;
        packet->partners[i] = start + __builtin_ctz(lowest);
    }
    return lowering;
}

/* Let each asking query keep its lowest edge to a point of the leaf that has another label.
 * Returns those that found one below their bound. */
ENTRY uint32_t STEP(scan_outgoing)(const Space *space, Packet *packet, uint32_t asking,
                                   const double *leaf, int count, int32_t start,
                                   const double *cores, const int32_t *labels) {
    return SPECIALISED(STEP(outgoing_by), space, packet, asking, leaf, count, start, cores + start,
                       labels + start);
}

INLINE double STEP(outgoing_gap_by)(Rule rule, const Space *space, const double *box, int32_t label,
                                    const double *leaf, int count, const double *cores,
                                    const int32_t *labels) {
    Lanes least = ALL(INFINITY);
    for (int j = 0; j < count; j += 4) {
        Lanes lower_bound = STEP(greater)(LANES(cores + j), LANES(PAST_END + PACKET - count + j));
        lower_bound = STEP(greater)(lower_bound, INFINITE_IF(SAME_LABEL(labels + j, label)));
        Lanes gap = STEP(box_gaps)(rule, leaf + j, count, box, box + rule.dimensions);
        least = STEP(lesser)(least, STEP(greater)(gap, lower_bound));
    }
    return STEP(least_of)(least);
}

/* No edge from a point of the box to one of the leaf that has another label is lower than this. */
ENTRY double STEP(gap_to_outgoing)(const Space *space, const double *box, int32_t label,
                                   const double *leaf, int count, const double *cores,
                                   const int32_t *labels) {
    return SPECIALISED(STEP(outgoing_gap_by), space, box, label, leaf, count, cores, labels);
}

#undef INLINE
#undef ENTRY
#undef STEP
#undef TARGET
#undef LESSER
#undef GREATER
#undef MASK_OF
#undef SAME_LABEL
#undef SHIFTED_UP
#undef HALVES_SWAPPED
