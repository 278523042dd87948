"""Holds finished trees, whose splits are still on bins."""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from pyml.tree._boost.growth.leaves cimport Record
from pyml.tree._model.level_sets cimport write_level_set

import numpy as np

RECORD = np.dtype([("feature", "i4"), ("bin", "i4"), ("child", "i4"), ("missing_right", "i4"),
                   ("value", "f8"), ("weight", "f8"), ("gain", "f8")])


@cython.final
cdef class GrownTrees:
    """The `bin` of a categorical split here is the offset of its set of levels."""

    def __init__(self):
        self.records, self.level_sets = Buffer(), Buffer()
        self.ends = Buffer(bytes(2 * sizeof(Py_ssize_t)))

    def __reduce__(self):
        return GrownTrees, (), (self.records, self.level_sets, self.ends)

    def __setstate__(self, state):
        self.records, self.level_sets, self.ends = state

    def __len__(self):
        return self.ends.size // (2 * sizeof(Py_ssize_t)) - 1

    def first(self, Py_ssize_t n_trees):
        """Of the first trees: the records, where each tree's start, and the sets of levels."""
        starts, set_starts = self.ends.view().view(np.intp).reshape(-1, 2)[:n_trees + 1].T
        return (self.records.view().view(RECORD)[:starts[n_trees]], starts.copy(),
                self.level_sets.view().view(np.int32)[:set_starts[n_trees]].copy())

    def add(self, Grower grower):
        """`append`, from Python."""
        self.append(grower)

    cdef int append(self, Grower grower) except -1 nogil:
        cdef Py_ssize_t i, feature, sides, n_bytes = grower.n_nodes * sizeof(Record)
        cdef Record* records = <Record*>self.records.extend(n_bytes)
        memcpy(records, grower.records, n_bytes)
        for i in range(grower.n_nodes):
            feature = records[i].feature
            if records[i].child and grower.table.is_categorical[feature]:
                sides = grower.frontier.nodes[grower.frontier.kept[i]].split.sides
                records[i].bin = self.level_sets.size // sizeof(int32_t)
                self.add_level_set(&grower.frontier.sides.data[sides], grower.table.counts[feature],
                                   grower.table.first_levels[feature])
        cdef Py_ssize_t* ends = <Py_ssize_t*>self.ends.extend(2 * sizeof(Py_ssize_t))
        ends[0] = self.records.size // sizeof(Record)
        ends[1] = self.level_sets.size // sizeof(int32_t)
        return 0

    cdef int add_level_set(self, const uint8_t* sides, int n_bins, int first_level) except -1 nogil:
        """The levels that go the other way than the gaps. They are listed in room that is lent."""
        cdef int32_t* words = <int32_t*>self.level_sets.extend(2 * n_bins * sizeof(int32_t))
        cdef int i, count = 0
        for i in range(1, n_bins):
            words[n_bins + count] = first_level + i - 1
            count += sides[i] != sides[0]
        cdef Py_ssize_t n_words = write_level_set(words + n_bins, count, words)
        self.level_sets.size -= (2 * n_bins - n_words) * sizeof(int32_t)
        return 0
