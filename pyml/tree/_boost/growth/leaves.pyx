"""The passes over the rows of a full-grown tree, block by block and leaf by leaf."""

cimport cython
from libc.stdint cimport uint8_t

from pyml.tree._boost.growth.cells cimport ALL_PLANES, CELLS, COUNTS, REMAINDERS, Sum
from pyml.tree._boost.growth.frontier cimport UNSEEN
from pyml.tree._boost.growth.gain cimport Node
from pyml.tree._boost.growth.partition cimport FOLLOWERS, LEARNERS, RowList
from pyml.tree._boost.growth.workspace cimport run_tasks

import numpy as np

cdef enum:
    WEIGHT = ALL_PLANES

cdef double WEIGHT_UNIT = 2.0 ** -24  # weights have a mean of 1, and are summed as integers


@cython.final
cdef class Leaves:
    """sums[block, leaf] holds each plane's sum and the WEIGHT. Block 0 ends with those of all."""

    def __init__(self, Partition partition, Cells cells, weights):
        self.partition, self.frontier, self.cells = partition, partition.frontier, cells
        self.weights, self.weight_unit = None, 1
        if weights is not None:
            padded = np.pad(weights, (0, partition.table.n_rows - len(weights)))
            self.weights = np.ceil(padded / WEIGHT_UNIT).astype(np.int64)
            self.weight_unit = WEIGHT_UNIT
        self.sums = np.zeros((partition.n_blocks, self.frontier.max_nodes, WEIGHT + 1), np.int64)

    cdef void gather(self, int jobs) noexcept nogil:
        cdef int block, node, i
        self.jobs = jobs
        run_tasks(gather_task, <void*>self, self.partition.n_blocks, self.partition.threads)
        for block in range(1, self.partition.n_blocks):
            for node in range(self.frontier.n_nodes):
                for i in range(WEIGHT + 1):
                    self.sums[0, node, i] += self.sums[block, node, i]

    cdef void gather_block(self, int block) noexcept nogil:
        cdef int node, plane
        cdef int64_t* sums
        cdef RowList learners, followers
        if self.jobs & SUM:
            self.partition.fetch_block(block, &self.cells.planes[CELLS, 0])
        for node in range(self.frontier.n_nodes):
            sums = &self.sums[block, node, 0]
            sums[CELLS] = sums[COUNTS] = sums[REMAINDERS] = sums[WEIGHT] = 0
            if self.frontier.nodes[node].left_child:
                if self.jobs & FOLLOW:
                    self.partition.divide(FOLLOWERS, block, node)
                continue
            learners = self.partition.list_of(LEARNERS, block, node)[0]
            followers = self.partition.list_of(FOLLOWERS, block, node)[0]
            if self.jobs & WEIGH:
                sums[WEIGHT] = (learners.size if self.weights is None
                                else total(&self.weights[0], learners))
            if self.jobs & FOLLOW and self.partition.is_left_out:
                sums[WEIGHT] = (count_under(self.cells.n_train, followers) if self.weights is None
                                else total(&self.weights[0], followers))
            for plane in range(self.cells.n_planes if self.jobs & SUM else 0):
                sums[plane] = (total(&self.cells.planes[plane, 0], learners)
                               + total(&self.cells.planes[plane, 0], followers))

    def own_sums(self):
        return np.asarray(self.sums)[0, :self.frontier.n_nodes].flatten()

    def take_totals(self, totals):
        np.asarray(self.sums)[0, :self.frontier.n_nodes] = totals.reshape(-1, WEIGHT + 1)

    cdef void take_sums(self) noexcept nogil:
        """Give the nodes what `gather` found."""
        cdef int i
        cdef Node* node
        cdef const int64_t* sums
        for i in range(self.frontier.n_nodes):
            node, sums = &self.frontier.nodes[i], &self.sums[0, i, 0]
            node.weight = sums[WEIGHT] + (0 if self.jobs & WEIGH else node.weight)
            if self.jobs & SUM:
                node.total = Sum(sums[CELLS], sums[COUNTS], sums[REMAINDERS])
        self.frontier.sum_upwards()

    cdef void direct_gaps(self) noexcept nogil:
        """Gaps that no learner had go to the heavier child, and unseen levels go with the gaps."""
        cdef int i
        cdef Node* node
        cdef uint8_t* sides
        for i in range(self.frontier.n_nodes):
            node = &self.frontier.nodes[i]
            if not node.left_child:
                continue
            if not node.split.saw_missing:
                node.split.missing_right = (2 * self.frontier.nodes[node.left_child + 1].weight
                                            > node.weight)
            if self.partition.table.is_categorical[node.split.feature]:
                sides = &self.frontier.sides.data[node.split.sides]
                replace(sides, self.partition.table.counts[node.split.feature], UNSEEN,
                        node.split.missing_right)

    cdef void add_values(self, const Record* records, double* scores) noexcept nogil:
        self.records, self.scores = records, scores
        run_tasks(add_task, <void*>self, self.partition.n_blocks, self.partition.threads)

    cdef void add_to_block(self, int block) noexcept nogil:
        cdef int node, kind
        cdef int32_t row
        cdef double value
        cdef double* scores = self.scores
        cdef RowList own
        self.partition.fetch_block(block, scores)
        for node in range(self.frontier.n_nodes):
            if self.frontier.nodes[node].left_child:
                continue
            value = self.records[self.frontier.nodes[node].record].value
            for kind in range(2):
                own = self.partition.list_of(kind, block, node)[0]
                for row in own.rows[:own.size]:
                    scores[row] += value

    def of_rows(self):
        """The record of each row's leaf."""
        cdef Py_ssize_t[::1] leaves = np.empty(self.partition.table.n_rows, np.intp)
        cdef int block, node, kind
        cdef int32_t row
        cdef RowList own
        for block in range(self.partition.n_blocks):
            for node in range(self.frontier.n_nodes):
                for kind in range(0 if self.frontier.nodes[node].left_child else 2):
                    own = self.partition.list_of(kind, block, node)[0]
                    for row in own.rows[:own.size]:
                        leaves[row] = self.frontier.nodes[node].record
        return np.asarray(leaves)


cdef void gather_task(void* leaves, int block, int thread) noexcept nogil:
    (<Leaves>leaves).gather_block(block)


cdef void add_task(void* leaves, int block, int thread) noexcept nogil:
    (<Leaves>leaves).add_to_block(block)


cdef inline int64_t total(const int64_t* values, RowList own) noexcept nogil:
    cdef int64_t result = 0
    cdef int32_t row
    for row in own.rows[:own.size]:
        result += values[row]
    return result


cdef inline int32_t count_under(int32_t limit, RowList own) noexcept nogil:
    cdef int32_t row, count = 0
    for row in own.rows[:own.size]:
        count += row < limit
    return count


cdef inline void replace(uint8_t* values, int count, uint8_t old, uint8_t new) noexcept nogil:
    cdef int i
    for i in range(count):
        values[i] = new if values[i] == old else values[i]
