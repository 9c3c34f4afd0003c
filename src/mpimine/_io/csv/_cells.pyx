"""Split delimited records into cells, and lay chosen cells out by column.

`split` copies the cells end to end, without their quotes and outer blanks. Nothing in it is kept
for each column, so a very wide table costs no more than a long one, and rows may differ in length.

    text      uint8[bytes + WORD]  cell i is text[bounds[i]:bounds[i + 1]]; then WORD spare bytes
    bounds    int64[cells + 1]
    offsets   int64[rows + 1]      row r holds the cells offsets[r] to offsets[r + 1]
    places    int32[rows]          the byte of the input at which row r starts
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memmove

from mpimine._native.bits cimport lowest_bit

import numpy as np

cdef enum:
    WORD = 8  # bytes that are copied and searched at once

cdef struct Cursor:
    const uint8_t* at  # the next byte to read
    const uint8_t* end
    uint8_t* out  # the next byte to write


cdef inline bint is_line_end(uint8_t byte) noexcept:
    return byte == b"\n" or byte == b"\r"


cdef inline uint64_t marks_of(uint64_t word, uint8_t byte) noexcept:
    # Its lowest set bit lies in the first of the word's bytes that equals `byte`.
    cdef uint64_t ones = 0x0101010101010101ULL
    cdef uint64_t differences = word ^ (ones * byte)
    return (differences - ones) & ~differences & (ones << 7)


cdef inline void copy_plain(Cursor* cursor, uint8_t delimiter, uint8_t other) noexcept:
    # Copy up to either delimiter, or to the end of the line.
    cdef uint64_t word, marks
    cdef int size
    while cursor.at + WORD <= cursor.end:
        memcpy(&word, cursor.at, WORD)
        memcpy(cursor.out, &word, WORD)
        marks = marks_of(word, delimiter) | marks_of(word, other)
        marks |= marks_of(word, b"\n") | marks_of(word, b"\r")
        size = lowest_bit(marks) >> 3 if marks else WORD
        cursor.at += size
        cursor.out += size
        if marks:
            return
    while cursor.at < cursor.end and cursor.at[0] not in (delimiter, other, b"\n", b"\r"):
        cursor.out[0] = cursor.at[0]
        cursor.at += 1
        cursor.out += 1


cdef inline void copy_quoted(Cursor* cursor) noexcept:
    # From an opening quote to past the closing one. Two quotes in a row stand for one.
    cursor.at += 1
    while cursor.at < cursor.end:
        if cursor.at[0] == b'"':
            cursor.at += 1
            if cursor.at == cursor.end or cursor.at[0] != b'"':
                return
        cursor.out[0] = cursor.at[0]
        cursor.at += 1
        cursor.out += 1


cdef inline bint is_blank(const uint8_t* at, int size) noexcept:
    # Whether these bytes are one character that `str.strip` removes.
    cdef int code
    if size == 1:
        return 9 <= at[0] <= 13 or 28 <= at[0] <= 32
    if size == 2:
        return at[0] == 0xC2 and at[1] in (0x85, 0xA0)
    if at[0] & 0xF0 != 0xE0:
        return False
    code = (at[0] & 15) << 12 | (at[1] & 63) << 6 | at[2] & 63
    return 0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)


cdef uint8_t* trim(uint8_t* cell, uint8_t* end) noexcept:
    # Remove a cell's outer blanks, in place. Returns its new end.
    cdef uint8_t* first = cell
    cdef int size = 1
    while size <= 3 and first + size <= end:
        if is_blank(end - size, size):
            end -= size
            size = 1
        elif is_blank(first, size):
            first += size
            size = 1
        else:
            size += 1
    if first > cell:
        memmove(cell, first, end - first)
    return cell + (end - first)


cdef inline void copy_cell(Cursor* cursor, uint8_t delimiter, uint8_t other) noexcept:
    cdef uint8_t* cell = cursor.out
    if cursor.at < cursor.end and cursor.at[0] == b'"':
        copy_quoted(cursor)
    copy_plain(cursor, delimiter, other)
    # As signed bytes, those beyond ASCII are low too.
    if cursor.out > cell and min(<signed char>cell[0], <signed char>(cursor.out - 1)[0]) <= 32:
        cursor.out = trim(cell, cursor.out)


def split(const uint8_t[::1] data, uint8_t delimiter, bytes comment, bint keep_empty):
    """The `text`, `bounds`, `offsets` and `places` of the rows that have a filled cell.

    A space as the delimiter stands for any run of spaces and tabs. Lines that start with `comment`
    are passed over. Quotes follow the same rule as in `_quotes.scan`.
    """
    cdef Py_ssize_t size = len(data), cells = 0, rows = 0, comment_size = len(comment)
    text = np.empty(size + WORD, np.uint8)
    all_bounds = np.empty(size + 2, np.int64)
    all_offsets = np.empty(size // 2 + 2, np.int64)
    all_places = np.empty(size // 2 + 2, np.int32)
    cdef uint8_t[::1] out = text
    cdef int64_t[::1] bounds = all_bounds, offsets = all_offsets
    cdef int32_t[::1] places = all_places
    cdef const uint8_t* start = &data[0] if size else NULL
    cdef const char* comment_text = comment
    cdef Cursor cursor = Cursor(start, start + size, &out[0])
    cdef bint by_blanks = delimiter == b" "
    cdef uint8_t padding = b"\t" if by_blanks else b" "
    cdef uint8_t other = b"\t" if by_blanks else delimiter
    bounds[0] = offsets[0] = 0
    while cursor.at < cursor.end:
        if is_line_end(cursor.at[0]):
            cursor.at += 1
            continue
        if 0 < comment_size <= cursor.end - cursor.at:
            if memcmp(cursor.at, comment_text, comment_size) == 0:
                while cursor.at < cursor.end and not is_line_end(cursor.at[0]):
                    cursor.at += 1
                continue
        places[rows] = cursor.at - start
        while True:
            while cursor.at < cursor.end and cursor.at[0] in (b" ", padding):
                cursor.at += 1
            if by_blanks and (cursor.at == cursor.end or is_line_end(cursor.at[0])):
                break
            copy_cell(&cursor, delimiter, other)
            bounds[cells + 1] = cursor.out - &out[0]
            cells += keep_empty or bounds[cells + 1] > bounds[cells]
            if cursor.at == cursor.end or is_line_end(cursor.at[0]):
                break
            cursor.at += 1
        if bounds[cells] > bounds[offsets[rows]]:
            rows += 1
            offsets[rows] = cells
        else:
            cells = offsets[rows]
    text = text[: bounds[cells] + WORD]
    return text, all_bounds[: cells + 1], all_offsets[: rows + 1], all_places[:rows]


def by_column(const uint8_t[::1] text, const int64_t[::1] bounds, const int64_t[::1] firsts,
              const int64_t[::1] stops, const int64_t[::1] positions):
    """The cells at each of the `positions` in turn, as bytes and int32 bounds, as Arrow has them.

    Row r holds the cells `firsts[r]` to `stops[r]`. One that ends early gives an empty cell.
    """
    cdef Py_ssize_t rows = len(firsts), column, row, cell, done = 0
    cdef int64_t size = 0, at
    picked_bounds = np.empty(rows * len(positions) + 1, np.int32)
    cdef int32_t[::1] ends = picked_bounds
    ends[0] = 0
    for column in range(len(positions)):
        for row in range(rows):
            cell = firsts[row] + positions[column]
            if cell < stops[row]:
                size += bounds[cell + 1] - bounds[cell]
            done += 1
            ends[done] = size
    picked = np.empty(size + WORD, np.uint8)
    cdef uint8_t[::1] out = picked
    done = 0
    for column in range(len(positions)):
        for row in range(rows):
            at = 0
            while at < ends[done + 1] - ends[done]:
                cell = firsts[row] + positions[column]
                memcpy(&out[ends[done] + at], &text[bounds[cell] + at], WORD)
                at += WORD
            done += 1
    return picked[:size], picked_bounds


def rows_with(const uint8_t[::1] text, const int64_t[::1] bounds, const int64_t[::1] offsets,
              Py_ssize_t position, bytes wanted):
    """For each row, whether its cell at `position` is `wanted`."""
    found = np.zeros(len(offsets) - 1, bool)
    cdef uint8_t[::1] out = found.view(np.uint8)
    cdef const char* word = wanted
    cdef Py_ssize_t size = len(wanted), row, cell
    for row in range(len(out)):
        cell = offsets[row] + position
        if cell < offsets[row + 1] and text[bounds[cell]] == <uint8_t>word[0]:
            if bounds[cell + 1] - bounds[cell] == size:
                out[row] = memcmp(&text[bounds[cell]], word, size) == 0
    return found
