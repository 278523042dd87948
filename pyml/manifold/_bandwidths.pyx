"""Weights that fall off with a row's distance to each neighbour, at a rate of its own."""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, exp, expf, fabs, log

from pyml._core.parallel cimport Interrupt, count_chunks
from pyml._core.teams cimport team_size

import numpy as np

cdef double TOLERANCE = 1e-5, LARGEST_STEP = 3, NEGLIGIBLE = 50
cdef int MAX_STEPS = 200


def gaussian_weights(distances, double perplexity, int threads):
    """t-SNE's exp(-rate * d^2), summing to 1 with this perplexity."""
    return calibrated(distances, True, perplexity, threads)


def fuzzy_weights(distances, double total, int threads):
    """UMAP's exp(-rate * (d - nearest d)), summing to `total`."""
    return calibrated(distances, False, total, threads)


cdef object calibrated(const float[:, ::1] distances, bint is_gaussian, double target, int threads):
    """A neighbour at an infinite distance is padding, and gets weight 0."""
    cdef Py_ssize_t row, j, count, k = distances.shape[1]
    cdef float[:, ::1] out = np.zeros((distances.shape[0], k), np.float32)
    threads = min(threads, count_chunks(100.0 * distances.shape[0] * k, 2 * threads))
    cdef double[:, ::1] excess = np.empty((threads, k + 16))
    cdef double first, gap
    cdef Interrupt interrupt = Interrupt()
    for row in prange(distances.shape[0], nogil=True, num_threads=team_size(threads),
                      schedule="static"):
        if row % 256 == 0 and interrupt.requested() or interrupt.stopped:
            continue
        first, count = distances[row, 0], 0
        for j in range(k):
            gap = distances[row, j]
            count = count + (gap < INFINITY)
            excess[threadid(), j] = (gap - first) * (gap + first if is_gaussian else 1)
        if count:
            solve_row(&excess[threadid(), 0], count, is_gaussian, target, &out[row, 0])
    interrupt.reraise()
    return out.base


cdef void solve_row(const double* excess, Py_ssize_t k, bint is_gaussian, double target,
                    float* weights) noexcept nogil:
    """Newton's method on the log of the rate, kept within a bracket. `excess` rises from 0."""
    cdef Py_ssize_t j
    cdef int _
    cdef double typical = excess[min(<Py_ssize_t>target, k - 1)]
    cdef double low = -INFINITY, high = INFINITY, goal = log(target), total = 0
    cdef double log_rate, rate, scaled, mean, square, miss, slope
    if typical == 0 or target >= k:  # too many ties, or too few neighbours, to tell any apart
        for j in range(k):
            weights[j] = excess[j] <= typical
            total += weights[j]
    else:
        log_rate = log((4 if is_gaussian else 1.5) / typical)
        for _ in range(MAX_STEPS):
            rate, total, mean, square = exp(log_rate), 0, 0, 0
            for j in range(k):
                scaled = rate * excess[j]
                weights[j] = expf(<float>-scaled) if scaled < NEGLIGIBLE else 0
                total += weights[j]
                mean += weights[j] * scaled
                square += weights[j] * scaled * scaled
            mean /= total
            miss = log(total) - goal + (mean if is_gaussian else 0)
            slope = square / total - mean * mean if is_gaussian else mean
            if fabs(miss) < TOLERANCE:
                break
            low, high = (log_rate, high) if miss > 0 else (low, log_rate)
            log_rate += max(-LARGEST_STEP, min(miss / max(slope, 1e-30), LARGEST_STEP))
            if not low < log_rate < high:
                log_rate = (low + high) / 2
    if is_gaussian:
        for j in range(k):
            weights[j] /= <float>total
