"""Reads the cells of a dense matrix, a list of columns or a CSR matrix, all in place."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cython cimport floating

import numpy as np


cdef class FeatureMatrix:
    """Takes what `Columns.encode` returns. A sparse matrix has its values as column 0."""

    def __cinit__(self, data):
        cdef Py_ssize_t j, column_stride
        self.data, self.replaced = data, None
        self.is_sparse = not isinstance(data, (list, np.ndarray))
        self.n_rows, self.n_columns = (
            (len(data[0]), len(data)) if isinstance(data, list) else data.shape
        )
        self.columns = <Column*>PyMem_Malloc(
            (1 if self.is_sparse else self.n_columns) * sizeof(Column))
        if self.columns == NULL:
            raise MemoryError()
        if isinstance(data, list):
            for j in range(self.n_columns):
                self.columns[j] = describe(data[j])
            self.is_float32 = all([column.itemsize == 4 for column in data])
            return
        self.columns[0] = describe(data.data if self.is_sparse else data[:, 0])
        self.is_float32 = self.columns[0].is_float32
        if self.is_sparse:
            self.starts = np.ascontiguousarray(data.indptr, np.int64)
            self.indices = np.ascontiguousarray(data.indices, np.int32)
            return
        column_stride = data.strides[1]
        for j in range(1, self.n_columns):
            self.columns[j] = self.columns[0]
            self.columns[j].data += j * column_stride

    def __dealloc__(self):
        PyMem_Free(self.columns)

    def __reduce__(self):
        return FeatureMatrix, (self.data,)

    def shuffled(self, columns, order):
        """The matrix with the rows of some columns in another order, for a predictor to walk."""
        cdef FeatureMatrix matrix = FeatureMatrix(self.data)
        if self.is_sparse:
            values = self.data[:, columns].toarray()[order].T
        else:
            values = self.gather(columns, order)
        matrix.replaced, matrix.replacements = columns, np.ascontiguousarray(values, np.float64)
        return matrix

    def gather(self, const Py_ssize_t[::1] columns, const Py_ssize_t[::1] rows):
        """Some dense columns, one to a row, in float32 if that loses nothing. No `rows` is all."""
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


cdef Column describe(vector) except *:
    cdef const float[:] singles
    cdef const double[:] doubles
    if not len(vector):
        return Column(data=NULL, stride=0, is_float32=False)
    if vector.itemsize == 4:
        singles = vector
        return Column(data=<const char*>&singles[0], stride=singles.strides[0], is_float32=True)
    doubles = vector
    return Column(data=<const char*>&doubles[0], stride=doubles.strides[0], is_float32=False)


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
