"""Reads the cells of a dense matrix, a list of columns or a CSR matrix, all in place."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cython cimport floating
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from pyml._core.random cimport random_bits

import numpy as np
from scipy import sparse

cdef type ARRAY = np.ndarray


cdef class FeatureMatrix:
    """Takes a matrix, or a list of vectors and matrices that stand side by side.

    A sparse matrix has its values as column 0.
    """

    def __cinit__(self, data):
        cdef Py_ssize_t n_described = 0
        self.data, self.replaced = data, None
        self.is_array = isinstance(data, ARRAY)
        self.is_sparse = not (self.is_array or isinstance(data, list))
        parts = [data.data] if self.is_sparse else data if isinstance(data, list) else [data]
        self.n_rows, self.n_columns = len(parts[0]), 0
        for part in parts:
            if len(part) != self.n_rows or part.dtype.char not in "fd":
                raise ValueError("The columns must be equally long arrays of floats.")
            self.n_columns += part.shape[1] if part.ndim == 2 else 1
        self.columns = <Column*>PyMem_Malloc(self.n_columns * sizeof(Column))
        if self.columns == NULL:
            raise MemoryError()
        self.is_float32 = True
        for part in parts:
            n_described += describe(part, self.columns + n_described)
            self.is_float32 &= part.itemsize == 4
        if self.is_sparse:
            self.n_rows, self.n_columns = data.shape
            self.starts = np.ascontiguousarray(data.indptr, np.int64)
            self.indices = np.ascontiguousarray(data.indices, np.int32)

    def __dealloc__(self):
        PyMem_Free(self.columns)

    def __reduce__(self):
        return FeatureMatrix, (self.data,)

    @property
    def is_shuffled(self):
        return self.replaced is not None

    def with_columns(self, list columns):
        """This matrix and then some vectors or matrices of floats. Dense data are not copied."""
        if self.is_sparse:
            appended = sparse.csr_array(np.column_stack(columns))
            return FeatureMatrix(sparse.hstack([self.data, appended], "csr"))
        return FeatureMatrix((self.data if isinstance(self.data, list) else [self.data]) + columns)

    def row_hashes(self):
        """64 bits that are the same for equal rows, and as good as never for others."""
        cdef uint64_t[::1] hashes = np.zeros(self.n_rows, np.uint64)
        cdef Py_ssize_t row, j
        with nogil:
            for row in range(self.n_rows):
                if self.is_sparse:
                    for j in range(self.starts[row], self.starts[row + 1]):
                        hashes[row] += cell_hash(self.indices[j], value_at(self.columns[0], j))
                else:
                    for j in range(self.n_columns):
                        hashes[row] += cell_hash(j, value_at(self.columns[j], row))
        return hashes.base

    def take(self, rows):
        """Some rows, listed in rising order."""
        if len(rows) == self.n_rows:
            return self
        is_list = isinstance(self.data, list)
        return FeatureMatrix([part[rows] for part in self.data] if is_list else self.data[rows])

    def shuffled(self, columns, order):
        """The matrix with the rows of some columns in another order, for a predictor to walk."""
        cdef FeatureMatrix matrix = FeatureMatrix(self.data)
        values = self.gather(columns, order)
        matrix.replaced, matrix.replacements = columns, np.ascontiguousarray(values, np.float64)
        return matrix

    def gather(self, const Py_ssize_t[::1] columns, const Py_ssize_t[::1] rows):
        """Some columns, one to a row, in float32 if that loses nothing. No `rows` is all."""
        if self.is_sparse:
            picked = self.data[:, np.asarray(columns)]
            return (picked if rows is None else picked[np.asarray(rows)]).T.toarray()
        out = np.empty((len(columns), self.n_rows if rows is None else len(rows)),
                       np.float32 if self.is_float32 else np.float64)
        if self.is_float32:
            gather_into[float](self, columns, rows, out)
        else:
            gather_into[double](self, columns, rows, out)
        return out

    cdef void read(self, Selection selection, const Py_ssize_t* rows, Py_ssize_t start,
                   Py_ssize_t n_rows, double* out, Py_ssize_t stride) noexcept nogil:
        """out[slot * stride + i] = the cell in row start + i, or in rows[start + i] if given."""
        cdef Py_ssize_t i, j, slot
        cdef Column column
        if self.is_sparse:
            self.read_sparse(selection, rows, start, n_rows, out, stride)
        for slot in range(0 if self.is_sparse else selection.count):
            column = self.columns[selection.columns[slot]]
            for i in range(n_rows):
                out[slot * stride + i] = value_at(column, rows[start + i] if rows else start + i)
        for j in range(0 if self.replaced is None else self.replaced.shape[0]):
            slot = selection.slots[self.replaced[j]]
            for i in range(n_rows if slot >= 0 else 0):
                out[slot * stride + i] = self.replacements[j, start + i]

    cdef void read_sparse(self, Selection selection, const Py_ssize_t* rows, Py_ssize_t start,
                          Py_ssize_t n_rows, double* out, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t i, slot, row, entry
        for slot in range(selection.count):
            for i in range(n_rows):
                out[slot * stride + i] = 0
        for i in range(n_rows):
            row = rows[start + i] if rows else start + i
            for entry in range(self.starts[row], self.starts[row + 1]):
                slot = selection.slots[self.indices[entry]]
                if slot >= 0:
                    out[slot * stride + i] = value_at(self.columns[0], entry)


cdef inline uint64_t cell_hash(Py_ssize_t column, double value) noexcept nogil:
    """Zero adds nothing, as in a sparse matrix, and all gaps are alike."""
    cdef uint64_t bits = 1
    if value == value:
        memcpy(&bits, &value, sizeof(double))
    return random_bits(bits, column) if value != 0 else 0


cdef Py_ssize_t describe(array, Column* out) except -1:
    """Write the columns of a float vector or matrix, and count them."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef Py_ssize_t j, count = view.shape[1] if view.ndim == 2 else 1
    for j in range(count):
        out[j] = Column(data=<const char*>view.buf + j * view.strides[view.ndim - 1],
                        stride=view.strides[0], is_float32=view.itemsize == 4)
    PyBuffer_Release(&view)
    return count


cdef void gather_into(FeatureMatrix table, const Py_ssize_t[::1] columns,
                      const Py_ssize_t[::1] rows, floating[:, ::1] out) noexcept:
    cdef Py_ssize_t start, i, slot
    cdef Column column
    cdef bint all_rows = rows is None
    with nogil:
        for start in range(0, out.shape[1], 128):
            for slot in range(columns.shape[0]):
                column = table.columns[columns[slot]]
                for i in range(start, min(start + 128, out.shape[1])):
                    out[slot, i] = <floating>value_at(column, i if all_rows else rows[i])
