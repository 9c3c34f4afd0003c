"""Compiled building blocks that the kernels of several jobs share.

keys.py, _keys.pyx   Number distinct byte strings or rows with a hash table.
_order.pyx           Sort rows by group with a counting sort, and copy them in that order.
_bitmap.pyx          Rank the members of a set of whole numbers, with no sort.
_objects.pyx         Number the items in Python's lists, and make frozensets of numbered items.
_buffer.pyx          Memory that grows in place, for output of unknown size.
progress.py          Count the units of long work, for the share done and the time left.
_status.pyx          Print that, and answer signals, even while a kernel runs.
_crc.pyx, crc.h      The CRC-32 of stored results.
bits.pxd             Bit tricks and the hash function.
vector.h             The choice between portable, AVX2 and AVX-512 loops, at run time.
"""
