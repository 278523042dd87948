cdef enum:
    MAX_RUN_ROWS = 256


# One output of a run of rows. The scores have room for n_rows rounded up to a multiple of 16.
cdef struct Run:
    Py_ssize_t n_rows, output
    const double* scores
    const double* targets
    double* values  # added to, so that they end as each row's loss over all outputs
    double* gradients
    double* curvatures


cdef class Loss:
    cdef public Py_ssize_t n_outputs
    cdef readonly tuple arguments

    cdef void begin(self, double* scores, Py_ssize_t stride, const double* targets,
                    Py_ssize_t n_rows, double* values) noexcept nogil
    cdef void evaluate(self, Run run) noexcept nogil
    cdef bint approximate(self, const double* scores, const double* targets, Py_ssize_t n_rows,
                          float* values, float* gradients, float* curvatures) noexcept nogil


cdef inline double weighted_sum(const double* values, const double* weights,
                                Py_ssize_t n_rows) noexcept nogil:
    """NULL weights are ones. Four running sums do not wait for each other, as one would."""
    cdef double[4] totals = [0, 0, 0, 0]
    cdef Py_ssize_t i, lane, whole = n_rows // 4 * 4
    for i in range(0, whole, 4):
        for lane in range(4):
            totals[lane] += values[i + lane] * (weights[i + lane] if weights else 1)
    for i in range(whole, n_rows):
        totals[0] += values[i] * (weights[i] if weights else 1)
    return (totals[0] + totals[1]) + (totals[2] + totals[3])
