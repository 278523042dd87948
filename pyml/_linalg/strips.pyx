"""Products of a dense matrix of any layout, in its own precision, from packed strips.

A strip holds up to DEPTH rows of a few columns, less a shift. Its products are summed in the type of
the matrix, and those sums in float64, so a long float32 sum loses no more than a short one.

Rounded strips have each column scaled to a norm just under 2**15. Then no value overflows 16 bits,
no sum of products overflows 32, and the rounding error is 1e-4 of the column's spread however it is
distributed. Over many strips those errors average out.
"""

cimport cython
from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.math cimport fmod
from libc.string cimport memset

from pyml._core.parallel cimport Interrupt, aligned_zeros, chunk_start, count_chunks, round_up
from pyml._core.simd.dispatch cimport (DOUBLES, SINGLES, STRIP_BYTES, WORDS, Adjustment, Arithmetic,
                                       Window, kernels)
from pyml._core.teams cimport team_size

import numpy as np

cdef enum:
    DEPTH = 256
    STRIP_SIZE = DEPTH * STRIP_BYTES
    FEW_STRIPS = 6  # side by side, whose Gram matrix stays in one thread's second-level cache
    SHARED_STRIPS = 64  # packed at once for all threads: 3 MB
    VECTORS_AT_ONCE = 96  # enough to repay the packing of a strip
    MOST_LANES = STRIP_BYTES // 4
    BAND = 16  # rows that are mirrored together, so that whole cache lines are written


def strip_covariance(matrix, shift, roots, double total, bint rounded, int threads):
    """The mean and the covariance of the rows of matrix - shift.

    `roots` are those of weights that sum to `total`, or None. They and `shift` are rounded to the
    type of the matrix. Only float32 can be `rounded`.
    """
    sums = Strips(matrix, None, shift, roots, rounded).gram(threads)
    offset = sums[matrix.shape[1], :matrix.shape[1]] / total
    return offset, completed(sums, 1 / total, offset, threads)


def row_products(matrix, shift, int threads):
    """A A', for A = matrix - shift. The shift, unless None, is rounded to its type."""
    sums = Strips(matrix.T, shift, None, None, False).gram(threads)
    return completed(sums, 1, np.zeros(matrix.shape[0]), threads)


def strip_product(matrix, vectors, int threads, shift=None, bias=None):
    """(matrix - shift) @ vectors.T + bias, and whether that is finite.

    The vectors and the result have the type of the matrix. So will the shift, which is a row, or a
    column of shape (n_rows, 1). A row's bits do not depend on the other rows.
    """
    is_column = shift is not None and shift.ndim == 2
    cdef Strips strips = Strips(matrix.T, None if is_column else shift,
                                shift[:, 0] if is_column else None, None, False)
    cdef Window left = window_on(vectors)
    out = np.empty((matrix.shape[0], left.n_rows), matrix.dtype)
    cdef Window target = window_on(out)
    cdef const double[::1] starts = np.zeros(left.n_rows) if bias is None else bias
    cdef Py_ssize_t n_groups = (left.n_rows + VECTORS_AT_ONCE - 1) // VECTORS_AT_ONCE
    cdef Py_ssize_t chunk, task, n_tasks = strips.n_strips * n_groups, n_bad = 0
    cdef Py_ssize_t n_chunks = count_chunks(
        round_up(target.n_rows, 8) * (left.n_columns + 16.0) * (left.n_rows + 8) / 16, n_tasks)
    threads = min(threads, n_chunks)
    cdef Py_ssize_t n_sums = min(left.n_rows, VECTORS_AT_ONCE) * MOST_LANES
    cdef double[:, ::1] scratch = aligned_zeros(
        (threads, n_sums + min(left.n_columns, DEPTH) * STRIP_BYTES // 8))
    cdef double* sums
    cdef Interrupt interrupt = Interrupt()
    for chunk in prange(n_chunks, nogil=True, num_threads=team_size(threads), schedule="dynamic"):
        sums = &scratch[threadid(), 0]
        for task in range(chunk_start(n_tasks, chunk, n_chunks),
                          chunk_start(n_tasks, chunk + 1, n_chunks)):
            if task % 16 == 0 and interrupt.requested():  # the clock would slow a narrow task
                break
            n_bad += strips.multiply(task // n_groups, left, task % n_groups * VECTORS_AT_ONCE,
                                     &starts[0], target, sums, <char*>(sums + n_sums))
    interrupt.reraise()
    return out, n_bad == 0


@cython.final
cdef class Strips:
    """Cuts a matrix into blocks of DEPTH rows, and each block into strips of `n_lanes` columns."""

    cdef Window whole
    cdef Adjustment adjustment
    cdef Arithmetic arithmetic
    cdef Py_ssize_t item, n_lanes, n_strips, n_blocks
    cdef list memory

    def __init__(self, matrix, line_shift, lane_shift, line_scale, bint rounded):
        self.whole, self.item, self.memory = window_on(matrix), matrix.itemsize, [matrix]
        self.adjustment = Adjustment(self.held(line_shift), self.held(lane_shift),
                                     self.held(line_scale))
        self.arithmetic = DOUBLES if self.item == 8 else WORDS if rounded else SINGLES
        self.n_lanes = STRIP_BYTES // self.item
        self.n_strips = (self.whole.n_columns + self.n_lanes - 1) // self.n_lanes
        self.n_blocks = (self.whole.n_rows + DEPTH - 1) // DEPTH

    cdef const char* held(self, vector) except? NULL:
        if vector is None:
            return NULL
        vector = np.ascontiguousarray(vector, self.memory[0].dtype)
        self.memory.append(vector)
        return window_on(vector[None]).data

    cdef inline Window window(self, Py_ssize_t block, Py_ssize_t strip) noexcept nogil:
        """The values of one strip; none if it lies outside the matrix."""
        if block >= self.n_blocks or strip >= self.n_strips:
            return Window(NULL, 0, 0, 0, 0, False)
        return part_of(self.whole, block * DEPTH, DEPTH, strip * self.n_lanes, self.n_lanes)

    cdef void pack(self, Py_ssize_t block, Py_ssize_t strip, char* out) noexcept nogil:
        cdef Window part = self.window(block, strip)
        cdef Adjustment by = self.adjustment
        if by.line_shift:
            by.line_shift += block * DEPTH * self.item
        if by.line_scale:
            by.line_scale += block * DEPTH * self.item
        if by.lane_shift:
            by.lane_shift += strip * STRIP_BYTES
        kernels.pack_strip(&part, &by, out)

    cdef bint multiply(self, Py_ssize_t strip, Window vectors, Py_ssize_t first, const double* bias,
                       Window out, double* sums, char* packed) noexcept nogil:
        """One strip's columns times the vectors from `first`. Tells whether any is not finite."""
        cdef Window left, upcoming
        cdef Py_ssize_t block, k, i
        out = part_of(out, strip * self.n_lanes, self.n_lanes, first, VECTORS_AT_ONCE)
        for k in range(out.n_columns):
            for i in range(MOST_LANES):
                sums[k * MOST_LANES + i] = bias[first + k]
        for block in range(self.n_blocks):
            self.pack(block, strip, packed)
            left = part_of(vectors, first, VECTORS_AT_ONCE, block * DEPTH, DEPTH)
            upcoming = (self.window(block + 1, strip) if block + 1 < self.n_blocks
                        else self.window(0, strip + 1))
            kernels.add_strip_products(self.arithmetic, &left, packed, out.n_rows, sums, MOST_LANES,
                                       &upcoming)
        if out.is_float32:
            return store_transposed(sums, <float*>out.data, out)
        return store_transposed(sums, <double*>out.data, out)

    cdef object gram(self, int threads):
        """The upper triangle of A'A, and under it a row of A's column sums, scaled once more."""
        cdef Py_ssize_t size = self.whole.n_columns
        # One more cache line, or the rows of a tile could compete for a few cache sets.
        cdef tuple shape = (size + 1, round_up(size, 16) + 8)
        cdef double work = self.whole.n_rows * (size + 16.0) * (size + 16) * self.item / 256
        cdef Py_ssize_t n_chunks = count_chunks(
            work, min(self.n_blocks, max(2, self.whole.n_rows / (8.0 * size))))
        if self.n_strips <= FEW_STRIPS:
            partials = aligned_zeros((n_chunks,) + shape)
            self.add_by_rows(partials, min(threads, n_chunks))
            return partials[0] if n_chunks == 1 else np.add.reduce(partials)
        sums = aligned_zeros(shape)
        self.add_by_pairs(sums, min(threads, count_chunks(work, 2 * threads)))
        return sums

    cdef int add_by_rows(self, double[:, :, ::1] partials, int threads) except -1:
        """Each task takes some blocks, and has sums of its own."""
        cdef Py_ssize_t chunk, block, a, b, n_chunks = partials.shape[0]
        cdef Py_ssize_t room = (self.n_strips + 1) * STRIP_SIZE
        cdef char* buffers = self.buffer(threads * room)
        cdef char* own
        cdef Interrupt interrupt = Interrupt()
        for chunk in prange(n_chunks, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            own = buffers + threadid() * room
            for block in range(chunk_start(self.n_blocks, chunk, n_chunks),
                               chunk_start(self.n_blocks, chunk + 1, n_chunks)):
                if interrupt.requested():
                    break
                for a in range(self.n_strips):
                    self.prepare(block, a, own + a * STRIP_SIZE, own + room - STRIP_SIZE,
                                 &partials[chunk, self.whole.n_columns, 0])
                for a in range(self.n_strips):
                    for b in range(a, self.n_strips):
                        self.add_pair(block, own, a, b, &partials[chunk, 0, 0], partials.shape[2],
                                      self.window(block + 1 if a == b else self.n_blocks, a))
        return interrupt.reraise()

    cdef int add_by_pairs(self, double[:, ::1] sums, int threads) except -1:
        """The threads pack some blocks together, and then share out the pairs of strips."""
        cdef Py_ssize_t n_strips = self.n_strips, first = 0, count, block, pair, a, b
        cdef Py_ssize_t most = min(max(2, SHARED_STRIPS // n_strips), self.n_blocks)
        cdef Py_ssize_t room = n_strips * STRIP_SIZE
        cdef char* packed = self.buffer(most * room + threads * STRIP_SIZE)
        cdef Interrupt interrupt = Interrupt()
        while first < self.n_blocks:
            count = min(most, self.n_blocks - first)
            for a in prange(n_strips, nogil=True, num_threads=team_size(threads),
                            schedule="static"):
                for block in range(count):
                    self.prepare(first + block, a, packed + block * room + a * STRIP_SIZE,
                                 packed + most * room + threadid() * STRIP_SIZE,
                                 &sums[self.whole.n_columns, 0])
            for pair in prange(n_strips * n_strips, nogil=True, num_threads=team_size(threads),
                               schedule="dynamic", chunksize=4):
                a, b = pair // n_strips, pair % n_strips
                if a <= b and not interrupt.requested():
                    for block in range(count):
                        self.add_pair(first + block, packed + block * room, a, b, &sums[0, 0],
                                      sums.shape[1], self.window(self.n_blocks, 0))
            interrupt.reraise()
            first += count
        return 0

    cdef char* buffer(self, Py_ssize_t n_bytes) except NULL:
        """Not zeroed, so a small matrix touches only what it needs."""
        self.memory.append(np.empty((1, n_bytes // 8 + 8)))
        cdef char* start = <char*>window_on(self.memory[len(self.memory) - 1]).data
        return start + -<size_t>start % 64

    cdef void prepare(self, Py_ssize_t block, Py_ssize_t strip, char* out, char* spare,
                      double* column_sums) noexcept nogil:
        """Pack a strip, add its columns to their sums, and round it if asked."""
        cdef Window part = self.window(block, strip)
        cdef double one = 1
        cdef float single_one = 1
        cdef Window scales = Window(<char*>&one, 1, part.n_rows, 0, 0, part.is_float32)
        cdef char* packed = spare if self.arithmetic == WORDS else out
        if self.adjustment.line_scale:
            scales.data = self.adjustment.line_scale + block * DEPTH * self.item
            scales.column_stride = self.item
        elif part.is_float32:
            scales.data = <char*>&single_one
        self.pack(block, strip, packed)
        kernels.add_strip_products(SINGLES if part.is_float32 else DOUBLES, &scales, packed,
                                   part.n_columns, column_sums + strip * self.n_lanes, 0, NULL)
        if self.arithmetic == WORDS:
            # The norm varies by block, or a repeated value would always round the same way.
            kernels.round_strip(packed, part.n_rows, part.n_columns,
                                32000 + 700 * fmod(0.6180339887 * block, 1), out)

    cdef void add_pair(self, Py_ssize_t block, const char* packed, Py_ssize_t a, Py_ssize_t b,
                       double* sums, Py_ssize_t stride, Window upcoming) noexcept nogil:
        """sums[columns of a, columns of b] += strip a' strip b"""
        cdef Window part = self.window(block, a)
        cdef Py_ssize_t n_lines = (part.n_rows + 1) // 2 if self.arithmetic == WORDS else part.n_rows
        cdef Window left = Window(packed + a * STRIP_SIZE, part.n_columns, n_lines, self.item,
                                  STRIP_BYTES, part.is_float32)
        kernels.add_strip_products(self.arithmetic, &left, packed + b * STRIP_SIZE,
                                   self.window(block, b).n_columns,
                                   sums + (a * stride + b) * self.n_lanes, stride, &upcoming)


cdef Window window_on(matrix) except *:
    """For a matrix that is not empty."""
    cdef const float[:, :] singles
    cdef const double[:, :] doubles
    if matrix.itemsize == 4:
        singles = matrix
        return Window(<const char*>&singles[0, 0], singles.shape[0], singles.shape[1],
                      singles.strides[0], singles.strides[1], True)
    doubles = matrix
    return Window(<const char*>&doubles[0, 0], doubles.shape[0], doubles.shape[1],
                  doubles.strides[0], doubles.strides[1], False)


cdef inline Window part_of(Window whole, Py_ssize_t row, Py_ssize_t most_rows, Py_ssize_t column,
                           Py_ssize_t most_columns) noexcept nogil:
    whole.data += row * whole.row_stride + column * whole.column_stride
    whole.n_rows = min(most_rows, whole.n_rows - row)
    whole.n_columns = min(most_columns, whole.n_columns - column)
    return whole


cdef inline bint store_transposed(const double* sums, floating* out, Window shape) noexcept nogil:
    """Tells whether any stored value is not finite."""
    cdef Py_ssize_t i, k, stride = shape.row_stride // <Py_ssize_t>sizeof(floating)
    cdef floating[MOST_LANES] values
    cdef floating[MOST_LANES] probes
    cdef int is_bad = False
    memset(probes, 0, sizeof(probes))
    for k in range(shape.n_columns):
        for i in range(MOST_LANES):
            values[i] = <floating>sums[k * MOST_LANES + i]
            probes[i] += 0 * values[i]  # NaN unless the value is finite
        for i in range(shape.n_rows):
            out[i * stride + k] = values[i]
    for i in range(shape.n_rows):
        is_bad |= probes[i] != 0
    return is_bad


cdef object completed(array, double factor, const double[::1] offset, int threads):
    """factor * S - offset offset', in place of the upper triangle S that `array` starts with."""
    cdef double[:, ::1] sums = array
    cdef Py_ssize_t band, i, j, size = offset.shape[0]
    threads = min(threads, count_chunks(2.0 * size * size, 2 * threads))
    for band in prange(0, size, BAND, nogil=True, num_threads=team_size(threads),
                       schedule="dynamic"):
        for j in range(band, size):
            for i in range(band, min(band + BAND, j + 1)):
                sums[i, j] = factor * sums[i, j] - offset[i] * offset[j]
                sums[j, i] = sums[i, j]
    return array[:size, :size]
