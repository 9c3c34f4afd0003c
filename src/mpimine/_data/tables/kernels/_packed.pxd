# A packed row is a row of words: its packed key, then its weight, then its first row.

cdef enum:
    WEIGHT = 0  # in words after the key
    FIRST_ROW = 1
    TAIL_WORDS = 2
