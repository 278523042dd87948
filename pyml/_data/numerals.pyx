"""Reads a column that plainly holds numbers, without the rules for each cell of `cells.py`."""

from libc.math cimport NAN, fabs

import numpy as np

cdef double LARGEST_EXACT = 2.0**53


def parse_numerals(list values):
    """Floats, integers, None and decimal text as float64; or None if any value needs a closer look.

    Those are flags, words, codes such as "007", and whole numbers that a float would round.
    """
    cdef double[::1] numbers = np.empty(len(values))
    cdef Py_ssize_t i
    for i, value in enumerate(values):
        if value is None:
            numbers[i] = NAN
        elif type(value) is float:
            numbers[i] = value
        elif type(value) is int or (type(value) is str and is_decimal(value)):
            try:
                numbers[i] = float(value)
            except (ValueError, OverflowError):
                return None
            if fabs(numbers[i]) >= LARGEST_EXACT:
                return None
        else:
            return None
    return numbers.base


cdef bint is_decimal(str text):
    """Whether the text has only the characters of a number, and is not padded with a zero."""
    cdef Py_UCS4 character
    for character in text:
        if not ("0" <= character <= "9" or character in ".-+eE"):
            return False
    return len(text) < 2 or text[0] != "0" or text[1] == "."
