"""Computes derived features and linear terms, with the same bits for a row in any batch."""

cimport cython
from cython.parallel cimport prange, threadid
from libc.float cimport FLT_MAX
from libc.math cimport NAN, fabs, sqrt

from pyml._core.parallel cimport Interrupt, count_chunks
from pyml._core.teams cimport team_size
from pyml.tree._binning.feature_matrix cimport FeatureMatrix, Selection

import numpy as np

OPERATIONS = ("sum", "product", "ratio")

cdef enum:
    SUM, PRODUCT, RATIO

cdef enum:
    BLOCK_ROWS = 128

cdef double CLIP_LIMIT = 3  # scales; most values pass almost unchanged, and none goes further


cdef class Transform:
    """Reads some columns, a block of rows at a time. Column i of those has the slot `slots[i]`."""

    cdef const Py_ssize_t[::1] columns, slots

    def __init__(self, columns):
        self.columns, self.slots = np.unique(np.array(columns, np.intp), return_inverse=True)

    def fill(self, FeatureMatrix matrix, double[:, :, :] out, int threads):
        """`out` has a row for each row of the matrix; the subclass says what its other axes are."""
        cdef Py_ssize_t start, n_rows, n_read = self.columns.shape[0]
        if not n_read:
            return
        if self.columns[n_read - 1] >= matrix.n_columns:
            raise ValueError("The matrix lacks a column that a derived feature needs.")
        cdef Selection selection = Selection(columns=&self.columns[0], count=n_read, slots=NULL)
        cdef Py_ssize_t[::1] slot_of_column
        if matrix.is_sparse:
            slot_of_column = np.full(matrix.n_columns, -1, np.intp)
            slot_of_column.base[self.columns] = np.arange(n_read)
            selection.slots = &slot_of_column[0]
        threads = min(threads, count_chunks(8.0 * matrix.n_rows * len(self.slots), 2 * threads))
        cdef double[:, ::1] cells = np.empty((threads, n_read * min(BLOCK_ROWS, matrix.n_rows)))
        cdef Interrupt interrupt = Interrupt()
        for start in prange(0, matrix.n_rows, BLOCK_ROWS, nogil=True,
                            num_threads=team_size(threads), schedule="static"):
            if not interrupt.requested():
                n_rows = min(BLOCK_ROWS, matrix.n_rows - start)
                matrix.read(selection, NULL, start, n_rows, &cells[threadid(), 0], n_rows)
                self.apply(&cells[threadid(), 0], start, n_rows, out)
        interrupt.reraise()

    cdef void apply(self, const double* cells, Py_ssize_t start, Py_ssize_t n_rows,
                    double[:, :, :] out) noexcept nogil:
        """cells[slot * n_rows + i] belongs to row start + i."""


@cython.final
cdef class FeatureTransform(Transform):
    """Fills out[row, 0, feature], with the lookups first and then the pairs."""

    cdef const Py_ssize_t[::1] table_starts, widths, operations
    cdef const double[::1] tables
    cdef const double[:, ::1] origins, scales

    def __init__(self, lookups, pairs):
        super().__init__([feature.columns[side] for feature in (*lookups, *pairs)
                          for side in (0, len(feature.columns) - 1)])
        self.widths = np.array([0 if lookup.partner is None else lookup.width
                                for lookup in lookups], np.intp)
        self.table_starts = np.cumsum([0] + [len(lookup.values) for lookup in lookups])
        self.tables = np.concatenate([[]] + [lookup.values for lookup in lookups])
        self.operations = np.array([OPERATIONS.index(pair.operation) for pair in pairs], np.intp)
        self.origins = np.array([pair.origins for pair in pairs], float).reshape(-1, 2)
        self.scales = np.array([pair.scales for pair in pairs], float).reshape(-1, 2)

    cdef void apply(self, const double* cells, Py_ssize_t start, Py_ssize_t n_rows,
                    double[:, :, :] out) noexcept nogil:
        cdef Py_ssize_t j, i, first, last, n_lookups = self.table_starts.shape[0] - 1
        cdef const double* left
        cdef const double* right
        cdef double u, v
        for j in range(n_lookups):
            left = cells + self.slots[2 * j] * n_rows
            right = cells + self.slots[2 * j + 1] * n_rows
            first, last = self.table_starts[j], self.table_starts[j + 1] - 1
            for i in range(n_rows):
                u = left[i]
                if self.widths[j]:
                    u = u * self.widths[j] + right[i] if right[i] < self.widths[j] else NAN
                out[start + i, 0, j] = self.tables[table_row(u, first, last)]
        for j in range(self.operations.shape[0]):
            left = cells + self.slots[2 * (n_lookups + j)] * n_rows
            right = cells + self.slots[2 * (n_lookups + j) + 1] * n_rows
            for i in range(n_rows):
                u = (left[i] - self.origins[j, 0]) / self.scales[j, 0]
                v = (right[i] - self.origins[j, 1]) / self.scales[j, 1]
                u = (u + v if self.operations[j] == SUM
                     else u * v if self.operations[j] == PRODUCT else u / v)
                # Rounding makes equal the sums that differ only by float64's own rounding.
                out[start + i, 0, n_lookups + j] = <float>u if fabs(u) <= FLT_MAX else NAN


@cython.final
cdef class LinearTransform(Transform):
    """Adds each column's term to out[row, output, column], or if that axis has length 1, to it."""

    cdef const double[::1] centres, scales
    cdef const double[:, ::1] slopes, gap_effects, means, tables
    cdef const Py_ssize_t[::1] table_starts

    def __init__(self, term):
        super().__init__([*term.columns, *term.level_effects])
        self.centres, self.scales, self.slopes, self.gap_effects, self.means = map(
            np.ascontiguousarray,
            (term.centres, term.scales, term.slopes, term.gap_effects, term.means))
        self.table_starts = np.cumsum([0, *map(len, term.level_effects.values())])
        self.tables = np.ascontiguousarray(
            np.concatenate([term.slopes[:0], *term.level_effects.values()]))

    cdef void apply(self, const double* cells, Py_ssize_t start, Py_ssize_t n_rows,
                    double[:, :, :] out) noexcept nogil:
        cdef Py_ssize_t j, i, k, place, row, n_numeric = self.centres.shape[0]
        cdef const double* column
        cdef double z
        for j in range(self.slots.shape[0]):
            column = cells + self.slots[j] * n_rows
            place = self.columns[self.slots[j]] if out.shape[2] > 1 else 0
            for i in range(n_rows):
                if j < n_numeric:
                    z = clipped(column[i], self.centres[j], self.scales[j])
                    for k in range(out.shape[1]):
                        out[start + i, k, place] += (
                            self.slopes[j, k] * z if z == z else self.gap_effects[j, k]
                        ) - self.means[j, k]
                else:
                    row = table_row(column[i], self.table_starts[j - n_numeric],
                                    self.table_starts[j - n_numeric + 1] - 1)
                    for k in range(out.shape[1]):
                        out[start + i, k, place] += self.tables[row, k]


def soft_clip(const double[:, :] values, const double[:] centres, const double[:] scales):
    """What a linear term's slopes multiply, for values of shape (n_rows, n_columns). NaN stays."""
    cdef double[:, ::1] out = np.empty((values.shape[0], values.shape[1]))
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(values.shape[0]):
            for j in range(values.shape[1]):
                out[i, j] = clipped(values[i, j], centres[j], scales[j])
    return out.base


cdef inline double clipped(double value, double centre, double scale) noexcept nogil:
    """z / sqrt(1 + (z / CLIP_LIMIT)^2), where z = (value - centre) / scale."""
    cdef double z = (value - centre) / scale
    if fabs(z) > 1e100:  # its square would overflow
        return CLIP_LIMIT if z > 0 else -CLIP_LIMIT
    return z / sqrt(1 + z * z * (1 / (CLIP_LIMIT * CLIP_LIMIT)))


cdef inline Py_ssize_t table_row(double level, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """A table's last row serves gaps, and any level that it does not reach."""
    return first + <Py_ssize_t>level if 0 <= level < last - first else last
