"""Orders the levels in a node by their mean target, so that they can be cut like numbers.

For one target or two classes, the best subset of the levels is a cut of that order (Fisher, 1958).
The cost follows the rows of the node, however many levels the column has.
"""

cimport cython

from pyml._core.parallel cimport allocate


@cython.final
cdef class LevelRanker:
    """The workspace of one thread, for features of up to `n_bins` bins."""

    def __init__(self, Py_ssize_t n_bins):
        self.memory = []
        self.weights = <double*>allocate(self.memory, n_bins * sizeof(double))
        self.sums = <double*>allocate(self.memory, n_bins * sizeof(double))
        self.ranks = <int32_t*>allocate(self.memory, n_bins * sizeof(int32_t))
        self.latest.levels = <Level*>allocate(self.memory, (n_bins + 1) * sizeof(Level))
        self.best.levels = <Level*>allocate(self.memory, (n_bins + 1) * sizeof(Level))

    cdef void rank(self, int32_t* values, Py_ssize_t count, const int32_t* weights,
                   const Channel* channel) noexcept nogil:
        """Replace each row's bin by its level's rank in the mean of `channel`, and set `latest`."""
        cdef Level* levels = self.latest.levels
        cdef Py_ssize_t i, n_levels = 0
        for i in range(count):
            levels[n_levels].bin = values[i]
            n_levels += self.weights[values[i]] == 0
            self.weights[values[i]] += weights[i]
        for i in range(channel.start, channel.stop):
            self.sums[values[i]] += channel.amounts[i]
        for i in range(n_levels):
            levels[i].mean = self.sums[levels[i].bin] / self.weights[levels[i].bin]
            self.sums[levels[i].bin] = self.weights[levels[i].bin] = 0
        shell_sort(levels, n_levels)
        self.ranks[0] = -1
        for i in range(n_levels):
            self.ranks[levels[i].bin] = i
        for i in range(count):
            values[i] = self.ranks[values[i]]
        self.latest.count, self.latest.missing_rank = n_levels, self.ranks[0]

    cdef void keep_latest(self) noexcept nogil:
        self.best, self.latest = self.latest, self.best


cdef inline void shell_sort(Level* levels, Py_ssize_t count) noexcept nogil:
    """By mean, then by bin. For the few levels of most nodes this is an insertion sort."""
    cdef Py_ssize_t i, j, gap = 1
    cdef Level level
    while gap < count // 9:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, count):
            level, j = levels[i], i
            while j >= gap and (levels[j - gap].mean > level.mean or (
                    levels[j - gap].mean == level.mean and levels[j - gap].bin > level.bin)):
                levels[j] = levels[j - gap]
                j -= gap
            levels[j] = level
        gap //= 3
