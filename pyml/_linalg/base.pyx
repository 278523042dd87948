"""The parallel passes over a design matrix. Subclasses supply the work on one block."""

from cython.parallel cimport prange, threadid
from libc.math cimport isfinite

from pyml._linalg.blas cimport STRIP, mirror_upper
from pyml._core.parallel cimport (Interrupt, aligned_zeros, chunk_start, count_chunks,
                                  data_or_null, round_up)
from pyml._core.simd.dispatch cimport kernels
from pyml._core.teams cimport team_size

import numpy as np

# The partial results of all chunks together hold this share of the matrix's values for each
# output, but for no more than a few outputs.
cdef double PARTIALS_SHARE = 1.0 / 32, MOST_SHARES = 4
cdef double SMALL_PARTIALS = 1 << 14  # 128 KB are always affordable
cdef Py_ssize_t FEWEST_CHUNKS = 8  # which draw all the bandwidth that most machines have
cdef double SPARSE_COEF_SHARE = 1.0 / 16  # with fewer weights, most cache lines can go unread


cdef class RowStep:
    """What happens to a block's scores between the two halves of a sweep."""

    cdef double apply(self, const Block* block) noexcept nogil:
        """Replace the scores by the factors of the transposed product; return a term of a sum."""
        return 0


cdef class StoreScores(RowStep):
    """Stores the scores. Sums to the number of scores that are not finite."""

    cdef double[:, ::1] out

    def __init__(self, out):
        self.out = out

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i, k, n_bad = 0
        for k in range(block.n_outputs):
            for i in range(block.n_rows):
                self.out[block.start + i, k] = block.scores[k * MAX_BLOCK_ROWS + i]
                n_bad += not isfinite(block.scores[k * MAX_BLOCK_ROWS + i])
        return n_bad


cdef class LoadFactors(RowStep):
    cdef const double[:, :] factors

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i, k
        for k in range(block.n_outputs):
            for i in range(block.n_rows):
                block.scores[k * MAX_BLOCK_ROWS + i] = self.factors[block.start + i, k]
        return 0


cdef class Design:
    """A = matrix - shift, with products that give the same bits at any thread count."""

    def product(self, coef, bias):
        """A @ coef.T + bias."""
        scores = np.empty((self.n_rows, len(coef)))
        self.sweep(coef, bias, StoreScores(scores), backward=False)
        return scores

    def transposed_product(self, factors):
        """factors.T @ A, for factors of shape (n_rows, n_outputs)."""
        cdef LoadFactors load = LoadFactors()
        load.factors = factors
        return self.sweep(None, np.zeros(factors.shape[1]), load)[1]

    def sweep(self, coef, const double[::1] bias, RowStep step, bint backward=True,
              bint skip_zeros=True):
        """With F = step(A @ coef.T + bias): the step's sum, F.T @ A, and F's column sums.

        Each block is read from memory once. `coef` has shape (n_outputs, n_columns), or is None.
        With `skip_zeros`, columns of weight zero may go unread, and a NaN in them unnoticed.
        """
        cdef Py_ssize_t chunk, n_outputs = bias.shape[0]
        cdef tuple shape = self.coef_shape(n_outputs)
        cdef Py_ssize_t size = shape[0] * shape[1] if backward else 0
        cdef Py_ssize_t n_chunks = self.n_chunks(n_outputs, size)
        if n_outputs == 1 and not backward:  # X may be read by columns, in runs as long as a block
            n_chunks = min(n_chunks, max(self.n_rows // (2 * MAX_BLOCK_ROWS), FEWEST_CHUNKS))
        cdef int threads = min(self.threads, n_chunks)
        cdef double[:, ::1] stored_coef
        cdef Py_ssize_t[::1] support
        cdef Coef coef_data = Coef(values=NULL, support=NULL, n_support=0)
        if coef is not None:
            stored_coef = stored = np.zeros(shape)
            self.coef_view(stored)[...] = coef
            coef_data.values = &stored_coef[0, 0]
            if skip_zeros and np.count_nonzero(coef) < SPARSE_COEF_SHARE * self.n_columns:
                support = np.append(np.flatnonzero(coef.any(axis=0)), 0)
                coef_data.support, coef_data.n_support = &support[0], support.shape[0] - 1
        partials_array = aligned_zeros((n_chunks, round_up(size + n_outputs + 1, 8)))
        cdef double[:, ::1] partials = partials_array
        cdef double[:, ::1] buffers = self.thread_buffers(threads, n_outputs)
        cdef Interrupt interrupt = Interrupt()

        for chunk in prange(n_chunks, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            self.sweep_rows(
                chunk_start(self.n_rows, chunk, n_chunks),
                chunk_start(self.n_rows, chunk + 1, n_chunks),
                coef_data, bias, step, &partials[chunk, 0] if backward else NULL,
                &partials[chunk, size], &buffers[threadid(), 0], interrupt,
            )
        interrupt.reraise()
        for chunk in range(1, n_chunks):
            kernels.add_scaled(1, &partials[chunk, 0], &partials[0, 0], partials.shape[1])
        if not backward:
            return partials[0, n_outputs], None, None
        total = partials_array[0].copy()
        transposed = self.coef_view(total[:size].reshape(shape))
        return partials[0, size + n_outputs], transposed, total[size:size + n_outputs]

    cdef void sweep_rows(self, Py_ssize_t start, Py_ssize_t stop, Coef coef,
                         const double[::1] bias, RowStep step, double* total, double* sums,
                         double* buffer, Interrupt interrupt) noexcept nogil:
        cdef Py_ssize_t i, k, n_outputs = bias.shape[0]
        cdef double factor_sum
        cdef Block block
        while start < stop and not interrupt.requested():
            block = self.block_at(start, stop, n_outputs, buffer)
            if coef.values and total:
                start_scores(&block, bias)
                self.forward(&block, coef)
            elif coef.values:
                self.forward_only(&block, stop, coef, bias)
            sums[n_outputs] += step.apply(&block)
            if total:
                self.backward(&block, total, coef.values and not coef.support)
                for k in range(n_outputs):
                    factor_sum = 0
                    for i in range(block.n_rows):
                        factor_sum += block.scores[k * MAX_BLOCK_ROWS + i]
                    sums[k] += factor_sum
            start += block.n_rows

    def column_sums(self, const double[::1] weights):
        """Weighted sums and sums of squares; for dense designs also minima and maxima."""
        cdef Py_ssize_t chunk, start, stop, width = round_up(self.n_columns, 8)
        cdef Py_ssize_t n_chunks = self.n_chunks(1, 4 * width)
        cdef int threads = min(self.threads, n_chunks)
        partials_array = aligned_zeros((n_chunks, 4, width))
        partials_array[:, 2], partials_array[:, 3] = np.inf, -np.inf
        cdef double[:, :, ::1] partials = partials_array
        cdef double[:, ::1] buffers = self.thread_buffers(threads, 0)
        cdef const double* weight_data = data_or_null(weights)
        cdef Interrupt interrupt = Interrupt()
        cdef Block block

        for chunk in prange(n_chunks, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            start = chunk_start(self.n_rows, chunk, n_chunks)
            stop = chunk_start(self.n_rows, chunk + 1, n_chunks)
            while start < stop and not interrupt.requested():
                block = self.block_at(start, stop, 0, &buffers[threadid(), 0])
                self.add_column_sums(&block, weight_data, partials[chunk])
                start = start + block.n_rows
        interrupt.reraise()
        used = partials_array[:, :, :self.n_columns]
        return used[:, 0].sum(0), used[:, 1].sum(0), used[:, 2].min(0), used[:, 3].max(0)

    def gram(self, const double[::1] weights, Design extra=None):
        """B' diag(weights) B, where B = [A, extra, 1] and `extra` is dense."""
        cdef Py_ssize_t size = self.n_columns + (0 if extra is None else extra.n_columns) + 1
        cdef Py_ssize_t index, stride = round_up(size, 8)
        if stride % 32 == 0:
            stride += 8  # or the rows of a block would compete for a few cache sets
        cdef double row_length = self.n_stored / self.n_rows + size - self.n_columns
        cdef double work = self.n_stored + self.n_rows * row_length * row_length / 8
        cdef Py_ssize_t n_chunks = count_chunks(
            work, (PARTIALS_SHARE * self.n_stored + SMALL_PARTIALS) / (stride * stride)
        )
        # Where partial results are too large to have many, tasks share out the strips instead.
        cdef Py_ssize_t n_groups = count_chunks(work, min(size / (2.0 * STRIP), 8.0 / n_chunks))
        cdef int threads = min(self.threads, n_chunks * n_groups)
        partials_array = aligned_zeros((n_chunks, stride, stride))
        cdef double[:, :, ::1] partials = partials_array
        cdef double[:, ::1] buffers = aligned_zeros((threads, self.gram_scratch_size(stride)))
        cdef const double* weight_data = data_or_null(weights)
        cdef Interrupt interrupt = Interrupt()

        for index in prange(n_chunks * n_groups, nogil=True, num_threads=team_size(threads),
                            schedule="dynamic"):
            self.add_gram(
                GramTask(
                    start=chunk_start(self.n_rows, index // n_groups, n_chunks),
                    stop=chunk_start(self.n_rows, index // n_groups + 1, n_chunks),
                    group=index % n_groups, n_groups=n_groups, size=size, stride=stride,
                    weights=weight_data, out=&partials[index // n_groups, 0, 0],
                ),
                extra, &buffers[threadid(), 0], interrupt,
            )
        interrupt.reraise()
        for index in range(1, n_chunks):
            kernels.add_scaled(1, &partials[index, 0, 0], &partials[0, 0, 0], size * stride)
        mirror_upper(partials[0, :size, :size])
        return partials_array[0, :size, :size]

    cdef Py_ssize_t n_chunks(self, Py_ssize_t n_outputs, double partial_size) noexcept:
        cdef double work = (self.n_stored + 8.0 * self.n_rows) * n_outputs
        cdef double room = PARTIALS_SHARE * work * min(1, MOST_SHARES / n_outputs) + SMALL_PARTIALS
        cdef double affordable = room / (partial_size + 1)
        return count_chunks(work, min(max(affordable, 2), self.n_rows))

    cdef object thread_buffers(self, int threads, Py_ssize_t n_outputs):
        return aligned_zeros((threads, self.scratch_size + n_outputs * (MAX_BLOCK_ROWS + 8) + 8))

    cdef Block block_at(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_outputs,
                        double* buffer) noexcept nogil:
        return Block(start=start, n_rows=min(self.block_rows, stop - start), n_outputs=n_outputs,
                     scores=buffer, scratch=buffer + n_outputs * MAX_BLOCK_ROWS)

    cdef void forward_only(self, Block* block, Py_ssize_t stop, Coef coef,
                           const double[::1] bias) noexcept nogil:
        """The scores, where no `backward` follows. The block may be lengthened, up to `stop`."""
        start_scores(block, bias)
        self.forward(block, coef)

    # The rest is abstract.

    cdef tuple coef_shape(self, Py_ssize_t n_outputs):
        """The shape in which the kernels hold coefficients."""

    cdef object coef_view(self, stored):
        """View coefficients so held as (n_outputs, n_columns)."""

    cdef void forward(self, const Block* block, Coef coef) noexcept nogil:
        """scores += coef @ rows.T"""

    cdef void backward(self, const Block* block, double* total, bint after_forward) noexcept nogil:
        """total += scores @ rows"""

    cdef void add_column_sums(self, const Block* block, const double* weights,
                              double[:, ::1] out) noexcept nogil:
        """Update the four rows that `column_sums` returns."""

    cdef void copy_rows(self, Py_ssize_t start, Py_ssize_t n_rows, const double* row_scale,
                        double* out, Py_ssize_t stride) noexcept nogil:
        """Write scaled rows as a packed block. Dense designs only."""

    cdef Py_ssize_t gram_scratch_size(self, Py_ssize_t stride) noexcept:
        """The size of the buffer that `add_gram` needs."""

    cdef void add_gram(self, GramTask task, Design extra, double* scratch,
                       Interrupt interrupt) noexcept nogil:
        """Add the task's share to the upper triangle of task.out."""
