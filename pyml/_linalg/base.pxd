from pyml._core.parallel cimport Interrupt, round_up

cdef enum:
    MAX_BLOCK_ROWS = 128


# A run of rows, with the buffers of the thread that works on it.
cdef struct Block:
    Py_ssize_t start, n_rows, n_outputs
    double* scores  # scores[k * MAX_BLOCK_ROWS + i] belongs to output k of row start + i
    double* scratch


# Coefficients as the kernels hold them. If `support` is set, it lists the only non-zero columns.
cdef struct Coef:
    const double* values
    const Py_ssize_t* support
    Py_ssize_t n_support


# One task's share of a Gram matrix: a range of rows, and every n_groups-th strip of the result.
cdef struct GramTask:
    Py_ssize_t start, stop, group, n_groups, size, stride
    const double* weights
    double* out


cdef inline void start_scores(const Block* block, const double[::1] bias) noexcept nogil:
    cdef Py_ssize_t i, k
    for k in range(block.n_outputs):
        for i in range(round_up(block.n_rows, 8)):
            block.scores[k * MAX_BLOCK_ROWS + i] = bias[k]


cdef class RowStep:
    cdef double apply(self, const Block* block) noexcept nogil


cdef class Design:
    cdef readonly object matrix, shift
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly int threads
    cdef readonly double n_stored
    cdef Py_ssize_t block_rows, scratch_size

    cdef tuple coef_shape(self, Py_ssize_t n_outputs)
    cdef object coef_view(self, stored)
    cdef void forward(self, const Block* block, Coef coef) noexcept nogil
    cdef void forward_only(self, Block* block, Py_ssize_t stop, Coef coef,
                           const double[::1] bias) noexcept nogil
    cdef void backward(self, const Block* block, double* total, bint after_forward) noexcept nogil
    cdef void add_column_sums(self, const Block* block, const double* weights,
                              double[:, ::1] out) noexcept nogil
    cdef void copy_rows(self, Py_ssize_t start, Py_ssize_t n_rows, const double* row_scale,
                        double* out, Py_ssize_t stride) noexcept nogil
    cdef Py_ssize_t gram_scratch_size(self, Py_ssize_t stride) noexcept
    cdef void add_gram(self, GramTask task, Design extra, double* scratch,
                       Interrupt interrupt) noexcept nogil

    cdef Py_ssize_t n_chunks(self, Py_ssize_t n_outputs, double partial_size) noexcept
    cdef object thread_buffers(self, int threads, Py_ssize_t n_outputs)
    cdef Block block_at(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_outputs,
                        double* buffer) noexcept nogil
    cdef void sweep_rows(self, Py_ssize_t start, Py_ssize_t stop, Coef coef,
                         const double[::1] bias, RowStep step, double* total, double* sums,
                         double* buffer, Interrupt interrupt) noexcept nogil
