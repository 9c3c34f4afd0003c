"""Find where records end in delimited text, by jumping from quote to quote.

A line end closes a record unless it lies in a quoted cell. Between two quotes only the last line
end matters, so text with few quotes is hardly looked at.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memchr, memcmp


cdef inline bint ends_line(const uint8_t* text, Py_ssize_t size, Py_ssize_t at) noexcept:
    # A CR counts where no LF can follow it, so that a CRLF is never cut in two.
    return text[at] == b"\n" or (text[at] == b"\r" and at + 1 < size and text[at + 1] != b"\n")


cdef inline bint opens_cell(const uint8_t* text, Py_ssize_t quote, uint8_t delimiter) noexcept:
    # A quote opens a cell only at its start, blanks aside: 5" is plain text.
    cdef Py_ssize_t before = quote - 1
    while before >= 0 and text[before] == b" " and delimiter != b" ":
        before -= 1
    if before < 0 or text[before] in (delimiter, b"\n", b"\r"):
        return True
    return delimiter == b" " and text[before] == b"\t"


def scan(const uint8_t[::1] data, uint8_t delimiter, bytes comment, bint inside):
    """Scan text that starts a line, `inside` a quoted cell or not.

    A delimiter of 0 means that nothing is quoted, and nothing is on a line that starts with
    `comment`. Returns the end of the first and of the last whole record (0 if there is none), and
    whether the text ends inside quotes.
    """
    cdef Py_ssize_t size = len(data), comment_size = len(comment)
    cdef Py_ssize_t at = 0, first = 0, last = 0, quote, line_end
    cdef const uint8_t* text = &data[0] if size else NULL
    cdef const uint8_t* found
    cdef const char* comment_text = comment
    cdef bint starts_record = not inside  # whether a record starts at `last`
    while at < size:
        found = <const uint8_t*>memchr(text + at, b'"', size - at) if delimiter else NULL
        quote = found - text if found else size
        if inside:
            if quote + 1 < size and text[quote + 1] == b'"':
                quote += 1
            elif found:
                inside = False
        else:
            line_end = quote - 1
            while line_end >= at and not ends_line(text, size, line_end):
                line_end -= 1
            if line_end >= at:
                last = line_end + 1
                starts_record = True
                while not first:
                    first = at + 1 if ends_line(text, size, at) else 0
                    at += 1
            inside = found != NULL and opens_cell(text, quote, delimiter)
            if inside and starts_record and 0 < comment_size <= size - last:
                inside = memcmp(text + last, comment_text, comment_size) != 0
        at = quote + 1
    return first, last, inside
