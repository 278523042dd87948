"""What every loss is. A new one writes `evaluate`, and overrides whatever else differs."""

from libc.math cimport INFINITY
from libc.string cimport memset

import numpy as np

from pyml._loss.links import IDENTITY


cdef class Loss:
    """A convex function of one row's scores. It holds its parameters, and no data.

    Scores and offsets have shape (n_rows, n_outputs). Targets have a column for each output, or
    one for all: a vector of numbers or of class codes. Weights are a vector, or None.
    """

    name = ""
    link = IDENTITY
    lowest_target = -INFINITY
    takes_lowest_target = True
    n_classes = 0  # if the targets are class codes
    is_compiled = True  # else only the Python methods work
    is_quadratic = False
    has_trusted_curvature = True  # else it is a user's, and the loss may have any link and floor
    is_coupled = False  # the outputs' Hessian is not diagonal, and a common shift changes nothing
    max_curvature = INFINITY  # bounds the eigenvalues of a row's Hessian
    margin = None  # if the loss is max(0, margin - sign * score)**2, which has a simple dual
    max_step = INFINITY  # how far Newton's step in a score can be trusted
    # Where the curvature is only a stand-in: per output, the quantile of the residuals that is the
    # best step, and the width around it within which the loss is quadratic.
    quantiles = None
    quadratic_widths = None

    def __cinit__(self, *arguments):
        self.arguments, self.n_outputs = arguments, 1

    def __reduce__(self):
        return type(self), self.arguments

    cdef void begin(self, double* scores, Py_ssize_t stride, const double* targets,
                    Py_ssize_t n_rows, double* values) noexcept nogil:
        """Start the rows' values. A coupled loss may replace the scores that `evaluate` gets."""
        memset(values, 0, n_rows * sizeof(double))

    cdef void evaluate(self, Run run) noexcept nogil:
        """Add one output's part to the values, and set its gradients and curvatures."""

    cdef bint approximate(self, const double* scores, const double* targets, Py_ssize_t n_rows,
                          float* values, float* gradients, float* curvatures) noexcept nogil:
        """All that for a lone output in float32, for boosting. False if there is no faster way."""
        return False

    def value(self, targets, scores):
        """The loss of each row, which is zero for a perfect prediction."""
        return evaluate_all(self, targets, scores)[0] - self.least_value(targets)

    def gradient(self, targets, scores):
        """The derivative by each score."""
        return self.derivatives(targets, scores)[0]

    def derivatives(self, targets, scores):
        """The gradient, and the curvature: the diagonal of each row's Hessian."""
        return evaluate_all(self, targets, scores)[1:]

    def predict(self, scores):
        """What the scores stand for: means, probabilities or quantiles."""
        return self.link.inverse(scores)

    def coupling(self, scores):
        """If `is_coupled`, c such that a row's Hessian is diag(c) - outer(c, c)."""
        return None

    def least_value(self, targets):
        """The part of each row's value that no score can change, which `evaluate` leaves in."""
        return 0.0

    def suited_to(self, targets, weights=None, offsets=None):
        """This loss, with any parameter that was left open chosen from the rows."""
        return self

    def start(self, targets, weights=None, offsets=None):
        """The constant scores, one per output, that minimise the loss on top of the offsets."""
        raise NotImplementedError

    def curvature_unit(self, targets, weights=None):
        """Per output, the curvature of a typical row, where that has the units of the target."""
        return np.ones(self.n_outputs)

    def check_targets(self, targets, name="y", rows=None):
        """Refuse a target outside the loss's range, and name its row: by `rows`, if given."""
        lowest = self.lowest_target
        outside = targets < lowest if self.takes_lowest_target else targets <= lowest
        if outside.any():
            first = tuple(np.argwhere(outside)[0])
            row = first[0] if rows is None else rows[first[0]]
            bound = "at least" if self.takes_lowest_target else "above"
            raise ValueError(f"The {self.name} loss needs {name} to be {bound} {lowest:g}, "
                             f"but row {row} has {targets[first]:g}.")

    def target_matrix(self, targets):
        """Targets with a column for each output. Class codes become indicators."""
        if targets.ndim == 2:
            return targets
        if self.n_classes:
            return 1.0 * (targets[:, None] == np.arange(self.n_classes)[-self.n_outputs:])
        return np.broadcast_to(targets[:, None], (len(targets), self.n_outputs))


def as_columns(values):
    """A vector or a matrix as a float64 matrix."""
    values = np.asarray(values, np.float64)
    return values[:, None] if values.ndim == 1 else values


def residuals(targets, offsets):
    """What is left for the scores to fit under the identity link, as a matrix."""
    return as_columns(targets) if offsets is None else as_columns(targets) - offsets


cdef object by_output(values):
    """The transpose, with the spare room that a `Run` promises."""
    columns = as_columns(values)
    padded = np.zeros((columns.shape[1], len(columns) + 16))
    padded[:, :len(columns)] = columns.T
    return padded


cdef tuple evaluate_all(Loss loss, targets, scores):
    cdef double[:, ::1] own_scores = by_output(scores), own_targets = by_output(targets)
    cdef Py_ssize_t k, start = 0, size, n_rows = len(scores), n_targets = own_targets.shape[0]
    if (own_scores.shape[0] != loss.n_outputs or len(targets) != n_rows
            or n_targets not in (1, loss.n_outputs)):
        raise ValueError(f"Targets {np.shape(targets)} and scores {np.shape(scores)} do not fit "
                         f"a loss of {loss.n_outputs} outputs.")
    results = np.empty((2, loss.n_outputs, n_rows + 16))
    cdef double[:, :, ::1] out = results
    cdef double[::1] values = np.empty(n_rows + 16)
    with nogil:
        while start < n_rows:
            size = min(MAX_RUN_ROWS, n_rows - start)
            loss.begin(&own_scores[0, start], own_scores.shape[1], &own_targets[0, start], size,
                       &values[start])
            for k in range(loss.n_outputs):
                loss.evaluate(Run(size, k, &own_scores[k, start],
                                  &own_targets[k % n_targets, start], &values[start],
                                  &out[0, k, start], &out[1, k, start]))
            start += size
    return values.base[:n_rows], results[0, :, :n_rows].T, results[1, :, :n_rows].T
