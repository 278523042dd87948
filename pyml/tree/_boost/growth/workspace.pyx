"""Threads and memory for code that grows thousands of small trees without the GIL."""

cimport cython
from cython.parallel cimport prange, threadid

from pyml._core.teams cimport team_size

import numpy as np


cdef void run_tasks(Task run, void* owner, int n_tasks, int threads) noexcept nogil:
    """Even for one thread, OpenMP takes longer to open a region than a small node to split."""
    cdef int task
    threads = team_size(threads) if n_tasks > 1 else 1
    if threads == 1:
        for task in range(n_tasks):
            run(owner, task, 0)
    else:
        for task in prange(n_tasks, num_threads=threads, schedule="static"):
            run(owner, task, threadid())


@cython.final
cdef class Buffer:
    """Bytes that can be added to. They move when they outgrow their room."""

    def __init__(self, contents=b""):
        self.size = len(contents)
        self.data = np.append(np.frombuffer(contents, np.uint8), np.uint8(0))

    def __reduce__(self):
        return Buffer, (self.view().tobytes(),)

    def view(self):
        return np.asarray(self.data)[:self.size]

    cdef uint8_t* extend(self, Py_ssize_t n_bytes) except NULL nogil:
        """The start of that many new bytes."""
        if self.size + n_bytes >= self.data.shape[0]:
            with gil:
                larger = np.empty(2 * (self.size + n_bytes) + 4096, np.uint8)
                larger[:self.size] = self.view()
                self.data = larger
        self.size += n_bytes
        return &self.data[self.size - n_bytes]
