"""Find where records end in delimited text, by jumping from quote to quote. pyarrow then parses the records."""

from libc.string cimport memchr


cdef inline bint ends_line(const unsigned char* text, Py_ssize_t size, Py_ssize_t at) noexcept:
    # A CR counts where no LF can follow it, so that a CRLF is never cut in two.
    return text[at] == b"\n" or (text[at] == b"\r" and at + 1 < size and text[at + 1] != b"\n")


def scan(const unsigned char[::1] data, unsigned char delimiter, bint inside):
    """Scan text that starts a line, `inside` a quoted cell or not. A delimiter of 0 means that nothing is quoted.

    Returns the end of the first and of the last whole record (0 if none), whether the text ends inside quotes, and
    whether blanks stand before an opening quote. A quote opens a cell only at its start: 5" is plain text.
    """
    cdef Py_ssize_t size = len(data), at = 0, first = 0, last = 0, quote, i
    cdef const unsigned char* text = &data[0] if size else NULL
    cdef const unsigned char* found
    cdef bint padded = False
    while at < size:
        found = <const unsigned char*>memchr(text + at, b'"', size - at) if delimiter else NULL
        quote = found - text if found else size
        if inside:
            if quote + 1 < size and text[quote + 1] == b'"':
                quote += 1
            elif found:
                inside = False
        else:
            i = quote - 1
            while i >= at and not ends_line(text, size, i):
                i -= 1
            if i >= at:
                last = i + 1
                while not first:
                    first = at + 1 if ends_line(text, size, at) else 0
                    at += 1
            i = quote - 1
            while i >= 0 and text[i] == b" " and delimiter != b" ":
                i -= 1
            inside = found != NULL and (
                i < 0 or text[i] in (delimiter, b"\n", b"\r") or (delimiter == b" " and text[i] == b"\t"))
            padded |= inside and i < quote - 1
        at = quote + 1
    return first, last, inside, padded


def has_blank_before_quote(const unsigned char[::1] data):
    cdef unsigned char found = 0
    cdef Py_ssize_t at
    for at in range(1, len(data)):  # with no early exit, the compiler makes vectors of it
        found |= (data[at - 1] == b" ") & (data[at] == b'"')
    return found != 0
