"""The arithmetic of a `ShareCalibration`, row by row."""

from libc.math cimport exp, log

from pyml._linalg.base cimport MAX_BLOCK_ROWS, Block, RowStep

import numpy as np


cdef class CalibratedScores(RowStep):
    """Turns shares into log probabilities, but for a constant in each row, and hands them on."""

    cdef RowStep following
    cdef const double[::1] biases
    cdef double power, floor

    def __init__(self, calibration, RowStep following):
        self.following, self.biases = following, calibration.biases
        self.power, self.floor = calibration.power, calibration.floor

    cdef double apply(self, const Block* block) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double* scores
        cdef double of_zero = log(self.floor)  # most shares are 0, among many classes
        for k in range(block.n_outputs):
            scores = block.scores + k * MAX_BLOCK_ROWS
            for i in range(block.n_rows):
                scores[i] = self.biases[k] + self.power * (
                    log(scores[i] + self.floor) if scores[i] else of_zero)
        return self.following.apply(block)


def log_loss(const double[:, ::1] shares, const Py_ssize_t[::1] codes, const double[::1] weights,
             calibration):
    """The weighted loss, and its gradient by the log of the power, that of the floor, and biases.

    Among many classes most shares are 0. Those take no logarithm: their odds differ only by the
    biases, so they are summed as one.
    """
    cdef double power = calibration.power, floor = calibration.floor
    cdef const double[::1] biases = calibration.biases - calibration.biases.max()
    cdef const double[::1] factors = np.exp(biases)
    cdef Py_ssize_t i, j, k, own, n_voted, n_classes = shares.shape[1]
    cdef Py_ssize_t[::1] voted = np.empty(n_classes, np.intp)
    cdef double[::1] logs = np.empty(n_classes), odds = np.empty(n_classes)
    cdef double[::1] by_bias = np.zeros(n_classes)
    cdef double top, own_log, zero_odds, unvoted, total, mass, zero_log = log(floor)
    cdef double all_factors = np.sum(factors), loss = 0, by_power = 0, by_floor = 0, zero_mass = 0
    with nogil:
        for i in range(shares.shape[0]):
            own, own_log, top, n_voted = codes[i], zero_log, zero_log, 0
            for k in range(n_classes):
                voted[n_voted] = k
                n_voted += shares[i, k] != 0
            for j in range(n_voted):
                logs[j] = log(shares[i, voted[j]] + floor)
                top, own_log = max(top, logs[j]), logs[j] if voted[j] == own else own_log
            # odds = exp(bias + power * (log(share + floor) - top))
            zero_odds = exp(power * (zero_log - top)) if n_voted < n_classes else 0
            unvoted, total = all_factors, 0
            for j in range(n_voted):
                odds[j] = factors[voted[j]] * (exp(power * (logs[j] - top)) if logs[j] < top else 1)
                total, unvoted = total + odds[j], unvoted - factors[voted[j]]
            total += zero_odds * max(unvoted, 0)
            loss += weights[i] * (log(total) - biases[own] - power * (own_log - top))
            # d loss / d score = weight * (probability - [it is the row's class])
            mass = weights[i] / total
            by_power += mass * zero_odds * unvoted * zero_log - weights[i] * own_log
            by_floor += mass * zero_odds * unvoted - weights[i] * floor / (shares[i, own] + floor)
            zero_mass += mass * zero_odds
            by_bias[own] -= weights[i]
            for j in range(n_voted):
                k = voted[j]
                by_power += mass * odds[j] * logs[j]
                by_floor += mass * odds[j] * floor / (shares[i, k] + floor)
                by_bias[k] += mass * (odds[j] - zero_odds * factors[k])
    return loss, np.concatenate([[power * by_power, power * by_floor],
                                 by_bias.base + zero_mass * factors.base])
