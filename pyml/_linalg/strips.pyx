"""Products of a dense matrix of any layout, in its own precision, from packed strips.

A strip holds up to 256 rows of a few columns, less a shift. Its products are summed in the type of
the matrix, and those sums in float64, so a long float32 sum loses no more than a short one.

Rounded strips have each column scaled to a norm just under 2**15. Then no value overflows 16 bits,
no sum of products overflows 32, and the rounding error is 1e-4 of the column's spread however it is
distributed. Over many strips those errors average out.
"""

cimport cython
from cython cimport floating
from cython.parallel cimport prange, threadid
from libc.math cimport fabs, fmod, sqrt
from libc.string cimport memset

from pyml._core.parallel cimport Interrupt, chunk_start, count_chunks, round_up
from pyml._core.simd.dispatch cimport (DOUBLES, SINGLES, STRIP_BYTES, WORDS, Adjustment, Arithmetic,
                                       Window, kernels)
from pyml._core.teams cimport team_size

from math import prod

import numpy as np

cdef enum:
    DEPTH = 256
    PRODUCT_DEPTH = 128  # a strip that is used only once should stay in the first-level cache
    STRIP_SIZE = DEPTH * STRIP_BYTES
    FEW_STRIPS = 6  # side by side, whose Gram matrix stays in the second-level cache
    HELD_STRIPS = 64  # packed at once where it does not, so that it is read less often: 3 MB
    VECTORS_AT_ONCE = 96  # enough to repay the packing of a strip
    MOST_LANES = STRIP_BYTES // 4
    PAGE = 4096  # between the buffers of two threads, or each would prefetch the other's
    BAND = 16  # rows that are mirrored together, so that whole cache lines are written


def strip_covariance(matrix, shift, roots, double total, bint rounded, int threads):
    """The mean and the covariance of the rows of matrix - shift.

    `roots` are those of weights that sum to `total`, or None. They and `shift` are rounded to the
    type of the matrix. Only float32 can be `rounded`.
    """
    partials = Strips(matrix, None, shift, roots, rounded, DEPTH).partial_grams(threads)
    offset = np.add.reduce(partials[:, matrix.shape[1], :matrix.shape[1]]) / total
    return offset, merged(partials, 1 / total, offset, threads)


def row_products(matrix, shift, int threads):
    """A A', for A = matrix - shift. The shift, unless None, is rounded to its type."""
    partials = Strips(matrix.T, shift, None, None, False, DEPTH).partial_grams(threads)
    return merged(partials, 1, np.zeros(matrix.shape[0]), threads)


def strip_product(matrix, vectors, int threads, shift=None, bias=None):
    """(matrix - shift) @ vectors.T + bias, and whether that is finite.

    The vectors and the result have the type of the matrix. So will the shift, which is a row, or a
    column of shape (n_rows, 1). A row's bits do not depend on the other rows.
    """
    cdef Window left = window_on(vectors)
    cdef bint is_column = shift is not None and shift.ndim == 2
    cdef Strips strips = Strips(matrix.T, None if is_column else shift,
                                shift[:, 0] if is_column else None, None, False, PRODUCT_DEPTH)
    out = np.empty((matrix.shape[0], left.n_rows), matrix.dtype)
    cdef Window target = window_on(out)
    cdef const double[::1] starts = np.zeros(left.n_rows) if bias is None else bias
    cdef Py_ssize_t n_groups = (left.n_rows + VECTORS_AT_ONCE - 1) // VECTORS_AT_ONCE
    cdef Py_ssize_t chunk, task, n_tasks = strips.n_strips * n_groups, n_bad = 0
    cdef Py_ssize_t n_chunks = count_chunks(
        round_up(target.n_rows, 8) * (left.n_columns + 16.0) * (left.n_rows + 8) / 16, n_tasks)
    threads = min(threads, n_chunks)
    cdef Py_ssize_t sums_size = min(left.n_rows, VECTORS_AT_ONCE) * MOST_LANES * sizeof(double)
    cdef Py_ssize_t room = sums_size + min(left.n_columns, strips.depth) * STRIP_BYTES + PAGE
    cdef char* buffers = strips.buffer(threads * room)
    cdef char* own
    cdef Interrupt interrupt = Interrupt()
    for chunk in prange(n_chunks, nogil=True, num_threads=team_size(threads), schedule="dynamic"):
        own = buffers + threadid() * room
        for task in range(chunk_start(n_tasks, chunk, n_chunks),
                          chunk_start(n_tasks, chunk + 1, n_chunks)):
            if task % 16 == 0 and interrupt.requested():  # the clock would slow a narrow task
                break
            n_bad += strips.multiply(task // n_groups, left, task % n_groups * VECTORS_AT_ONCE,
                                     &starts[0], target, <double*>own, own + sums_size)
    interrupt.reraise()
    return out, n_bad == 0


# One group's rows of the Gram matrix of the blocks from start to stop, packed n_held at a time.
cdef struct GramTask:
    Py_ssize_t start, stop, group, n_groups, n_held, stride
    double* sums


@cython.final
cdef class Strips:
    """Cuts a matrix into blocks of `depth` rows, and those into strips of `n_lanes` columns."""

    cdef Window whole
    cdef Adjustment adjustment
    cdef Arithmetic arithmetic
    cdef Py_ssize_t item, depth, n_lanes, n_strips, n_blocks
    cdef list memory

    def __init__(self, matrix, line_shift, lane_shift, line_scale, bint rounded,
                 Py_ssize_t depth):
        self.whole, self.item, self.memory = window_on(matrix), matrix.itemsize, [matrix]
        self.adjustment = Adjustment(self.held(line_shift), self.held(lane_shift),
                                     self.held(line_scale))
        self.arithmetic = DOUBLES if self.item == 8 else WORDS if rounded else SINGLES
        self.depth, self.n_lanes = depth, STRIP_BYTES // self.item
        self.n_strips = (self.whole.n_columns + self.n_lanes - 1) // self.n_lanes
        self.n_blocks = (self.whole.n_rows + depth - 1) // depth

    cdef const char* held(self, vector) except? NULL:
        if vector is None:
            return NULL
        vector = np.ascontiguousarray(vector, self.memory[0].dtype)
        self.memory.append(vector)
        return window_on(vector[None]).data

    cdef inline Window window(self, Py_ssize_t block, Py_ssize_t strip) noexcept nogil:
        return part_of(self.whole, block * self.depth, self.depth, strip * self.n_lanes,
                       self.n_lanes)

    cdef inline void pack(self, Py_ssize_t block, Py_ssize_t strip, char* out,
                          Window upcoming) noexcept nogil:
        cdef Window part = self.window(block, strip)
        cdef Adjustment by = self.adjustment
        if by.line_shift:
            by.line_shift += block * self.depth * self.item
        if by.line_scale:
            by.line_scale += block * self.depth * self.item
        if by.lane_shift:
            by.lane_shift += strip * STRIP_BYTES
        kernels.pack_strip(&part, &by, out, &upcoming)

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
            upcoming = (self.window(block + 1, strip) if block + 1 < self.n_blocks
                        else self.window(0, strip + 1))
            self.pack(block, strip, packed, upcoming)
            left = part_of(vectors, first, VECTORS_AT_ONCE, block * self.depth, self.depth)
            kernels.add_strip_products(self.arithmetic, &left, packed, out.n_rows, sums, MOST_LANES)
        if out.is_float32:
            return store_transposed(sums, <float*>out.data, out)
        return store_transposed(sums, <double*>out.data, out)

    cdef object partial_grams(self, int threads):
        """For each chunk of rows: the upper triangle of A'A, then A's column sums, scaled again.

        Where chunks are fewer than threads, groups of strips share one. That changes no sum. A task
        packs all that it reads, because a strip from another core's cache would cost more.
        """
        cdef Py_ssize_t task, size = self.whole.n_columns
        cdef double work = self.whole.n_rows * (size + 16.0) * (size + 16) * self.item / 256
        # Another chunk costs as much as packing six rows for each column again.
        cdef Py_ssize_t n_chunks = count_chunks(
            work, min(self.n_blocks, sqrt(self.whole.n_rows / (1.5 * size))))
        threads = min(threads, count_chunks(work, 2 * threads))
        cdef Py_ssize_t n_groups = min((threads + n_chunks - 1) // n_chunks, self.n_strips)
        threads = min(threads, n_chunks * n_groups)
        cdef Py_ssize_t n_held = 1 if self.n_strips <= FEW_STRIPS else max(
            2, HELD_STRIPS // self.n_strips)
        cdef Py_ssize_t room = (min(n_held, self.n_blocks) * self.n_strips + 1) * STRIP_SIZE
        cdef char* buffers = self.buffer(threads * room)
        # One more cache line in each row, or those of a tile could compete for a few cache sets.
        array = aligned_empty((n_chunks, size + 1, round_up(size, 16) + 8))
        cdef double[:, :, ::1] partials = array
        cdef Interrupt interrupt = Interrupt()
        for task in prange(n_chunks * n_groups, nogil=True, num_threads=team_size(threads),
                           schedule="dynamic"):
            self.sum_products(
                GramTask(start=chunk_start(self.n_blocks, task // n_groups, n_chunks),
                         stop=chunk_start(self.n_blocks, task // n_groups + 1, n_chunks),
                         group=task % n_groups, n_groups=n_groups, n_held=n_held,
                         sums=&partials[task // n_groups, 0, 0], stride=partials.shape[2]),
                buffers + threadid() * room, interrupt)
        interrupt.reraise()
        return array

    cdef void sum_products(self, GramTask task, char* spare, Interrupt interrupt) noexcept nogil:
        cdef Py_ssize_t a, b, i, count, size = self.whole.n_columns
        cdef Py_ssize_t block_size = self.n_strips * STRIP_SIZE
        cdef double* column_sums = task.sums + size * task.stride if task.group == 0 else NULL
        cdef char* packed = spare + STRIP_SIZE
        if column_sums:
            memset(column_sums, 0, task.stride * sizeof(double))
        for i in range(size):
            if i // self.n_lanes % task.n_groups == task.group:
                b = i - i % self.n_lanes
                memset(task.sums + i * task.stride + b, 0, (task.stride - b) * sizeof(double))
        while task.start < task.stop and not interrupt.stopped:
            count = min(task.n_held, task.stop - task.start)
            for i in range(count):
                for a in range(task.group, self.n_strips):
                    self.prepare(task.start + i, a, packed + i * block_size + a * STRIP_SIZE, spare,
                                 column_sums)
            a = task.group
            while a < self.n_strips and not interrupt.requested():
                for b in range(a, self.n_strips):
                    for i in range(count):
                        self.add_pair(task.start + i, packed + i * block_size, a, b, task.sums,
                                      task.stride)
                a += task.n_groups
            task.start += count

    cdef char* buffer(self, Py_ssize_t n_bytes) except NULL:
        array = aligned_empty((1, n_bytes // 8))
        self.memory.append(array)
        return <char*>window_on(array).data

    cdef void prepare(self, Py_ssize_t block, Py_ssize_t strip, char* out, char* spare,
                      double* column_sums) noexcept nogil:
        """Pack a strip, add its columns to their sums if there are any, and round it if asked."""
        cdef Window part = self.window(block, strip)
        cdef double one = 1
        cdef float single_one = 1
        cdef Window scales = Window(<char*>&one, 1, part.n_rows, 0, 0, part.is_float32)
        cdef char* packed = spare if self.arithmetic == WORDS else out
        if self.adjustment.line_scale:
            scales.data = self.adjustment.line_scale + block * self.depth * self.item
            scales.column_stride = self.item
        elif part.is_float32:
            scales.data = <char*>&single_one
        cdef Window following = part_of(self.whole, (block + 1) * self.depth, self.depth, 0,
                                        self.whole.n_columns)
        self.pack(block, strip, packed, share_of(following, strip, self.n_strips))
        if column_sums:
            kernels.add_strip_products(SINGLES if part.is_float32 else DOUBLES, &scales, packed,
                                       part.n_columns, column_sums + strip * self.n_lanes, 0)
        if self.arithmetic == WORDS:
            # The norm varies by block, or a repeated value would always round the same way.
            kernels.round_strip(packed, part.n_rows, part.n_columns,
                                32000 + 700 * fmod(0.6180339887 * block, 1), out)

    cdef void add_pair(self, Py_ssize_t block, const char* packed, Py_ssize_t a, Py_ssize_t b,
                       double* sums, Py_ssize_t stride) noexcept nogil:
        """sums[columns of a, columns of b] += strip a' strip b"""
        cdef Window part = self.window(block, a)
        cdef Py_ssize_t rows_per_line = 2 if self.arithmetic == WORDS else 1
        cdef Py_ssize_t n_lines = (part.n_rows + rows_per_line - 1) // rows_per_line
        cdef Window left = Window(packed + a * STRIP_SIZE, part.n_columns, n_lines, self.item,
                                  STRIP_BYTES, part.is_float32)
        kernels.add_strip_products(self.arithmetic, &left, packed + b * STRIP_SIZE,
                                   self.window(block, b).n_columns,
                                   sums + (a * stride + b) * self.n_lanes, stride)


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
    """It may be empty."""
    if row >= whole.n_rows or column >= whole.n_columns or not most_rows or not most_columns:
        return Window(NULL, 0, 0, 0, 0, False)
    whole.data += row * whole.row_stride + column * whole.column_stride
    whole.n_rows = min(most_rows, whole.n_rows - row)
    whole.n_columns = min(most_columns, whole.n_columns - column)
    return whole


cdef inline Window share_of(Window whole, Py_ssize_t part, Py_ssize_t n_parts) noexcept nogil:
    """One of several parts that together walk through memory in order."""
    cdef bint by_rows = fabs(whole.row_stride) > fabs(whole.column_stride)
    cdef Py_ssize_t size = whole.n_rows if by_rows else whole.n_columns
    cdef Py_ssize_t first = chunk_start(size, part, n_parts)
    cdef Py_ssize_t count = chunk_start(size, part + 1, n_parts) - first
    if by_rows:
        return part_of(whole, first, count, 0, whole.n_columns)
    return part_of(whole, 0, whole.n_rows, first, count)


cdef object aligned_empty(tuple shape):
    """Not zeroed, so that each thread is the first to touch its part."""
    spare = np.empty((1, prod(shape) + 8))
    cdef Py_ssize_t skip = (-<size_t>window_on(spare).data % 64) // 8
    return spare[0, skip:skip + prod(shape)].reshape(shape)


cdef inline bint store_transposed(const double* sums, floating* out, Window shape) noexcept nogil:
    """Tells whether any stored value is not finite."""
    cdef Py_ssize_t i, k, stride = shape.row_stride // <Py_ssize_t>sizeof(floating)
    cdef floating probe, value
    cdef bint is_bad = False
    for i in range(shape.n_rows):
        probe = 0
        for k in range(shape.n_columns):
            out[i * stride + k] = value = <floating>sums[k * MOST_LANES + i]
            probe += value - value  # NaN unless the value is finite
        is_bad |= probe != 0
    return is_bad


cdef object merged(array, double factor, const double[::1] offset, int threads):
    """factor * S - offset offset', in place of the first of the upper triangles that sum to S."""
    cdef double[:, :, ::1] parts = array
    cdef Py_ssize_t band, chunk, i, j, size = offset.shape[0]
    threads = min(threads, count_chunks((parts.shape[0] + 1.0) * size * size / 2, 2 * threads))
    for band in prange(0, size, BAND, nogil=True, num_threads=team_size(threads),
                       schedule="dynamic"):
        for i in range(band, min(band + BAND, size)):
            for chunk in range(1, parts.shape[0]):
                kernels.add_scaled(1, &parts[chunk, i, i], &parts[0, i, i], size - i)
            for j in range(i, size):
                parts[0, i, j] = factor * parts[0, i, j] - offset[i] * offset[j]
        for j in range(band, size):
            for i in range(band, min(band + BAND, j)):
                parts[0, j, i] = parts[0, i, j]
    return array[0, :size, :size]
