"""Grows a tree as chains of splits, each of which takes a few rows off those that have zeros.

Such a chain is thousands of nodes long, so no step of it may visit all of its rows. The columns are
loaded once, at the top. Each branch leaves them, and later becomes the top of a chain of its own.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint64_t

from pyml._core.parallel cimport allocate
from pyml._core.random cimport random_below, random_bits
from pyml._core.simd.dispatch cimport Samples
from pyml.tree._bagging.grower cimport Grower, Task
from pyml.tree._bagging.rank_matrix cimport RankMatrix
from pyml.tree._bagging.sparse.ceilings cimport may_reach, raise_ceiling, set_ceiling
from pyml.tree._bagging.sparse.node_columns cimport Column, Entry, NodeColumns
from pyml.tree._bagging.sparse.scanner cimport Branch, Scanner
from pyml.tree._model.nodes cimport Node


@cython.final
cdef class SparseGrower(Grower):
    cdef NodeColumns columns
    cdef Scanner scanner
    cdef const Py_ssize_t[::1] zero_bins
    cdef int32_t* task_of  # each sample that has left, counted from the chain's first task
    cdef double drift

    def __init__(self, RankMatrix table, *arguments):
        Grower.__init__(self, table, *arguments)
        self.columns, self.scanner = NodeColumns(table), Scanner(self.impurity)
        self.zero_bins = table.bins.zero_bins
        self.task_of = <int32_t*>allocate(self.memory, table.n_rows * sizeof(int32_t))

    cdef int grow_task(self, Task* slot) except -1 nogil:
        cdef Task top = slot[0], rest = slot[0]
        cdef int32_t n_branches = 0
        cdef const Column* column
        cdef Branch branch
        cdef bint goes_right, goes_on = self.open_task(&top)
        if goes_on:
            self.columns.load(self.impurity.samples.rows, self.impurity.count)
            self.scanner.open_node()
        rest.buffer, self.drift = 1 - top.buffer, 0
        while goes_on:
            column = self.choose(&branch)
            if column == NULL:
                break
            self.gains[column.feature] += branch.gain
            goes_right = self.make_split(&self.nodes[rest.node], column, branch)
            self.take_off(column, branch, n_branches)
            rest.depth, rest.node = rest.depth + 1, self.n_nodes + (not goes_right)
            slot[n_branches] = rest
            slot[n_branches].node = self.n_nodes + goes_right
            rest.start = top.stop - self.scanner.count
            n_branches += 1
            self.n_nodes += 2
            goes_on = rest.depth < self.max_depth and not (
                self.scanner.is_spent() or self.scanner.count > 64 and self.interrupt.requested())
        if not n_branches:
            self.make_leaf(&top)
            return 0
        slot[n_branches] = rest
        self.deal_out(slot, n_branches)
        return n_branches + 1

    cdef const Column* choose(self, Branch* best) noexcept nogil:
        """Try the quota of columns that are not constant. Returns the best one, or NULL."""
        cdef Py_ssize_t place = 0
        # Every feature that tells two rows apart does it equally well.
        cdef Py_ssize_t quota = 1 if self.scanner.count == 2 else self.quota
        cdef bint draws = quota < self.columns.n_columns
        cdef uint64_t tie_seed = random_bits(~self.seed, self.n_draws)
        cdef const Column* chosen = NULL
        cdef Column* column
        cdef Branch branch
        best.gain, self.n_draws = 0, self.n_draws + 1
        while place < self.columns.n_columns and (place < quota or chosen == NULL):
            if draws:
                self.columns.swap(place, place + random_below(self.seed, self.n_draws,
                                                              self.columns.n_columns - place))
                self.n_draws += 1
            column = &self.columns.columns[place]
            if may_reach(column, best.gain, self.impurity.weight, self.drift):
                if not self.search(column, &branch):
                    self.columns.drop(place)
                    continue
                # Many rare features part the same rows, and the trees should not all pick one.
                if branch.gain > best.gain or branch.gain == best.gain and (
                        chosen == NULL or random_bits(tie_seed, column.feature)
                        < random_bits(tie_seed, chosen.feature)):
                    chosen, best[0] = column, branch
            place += 1
        return chosen

    cdef inline bint search(self, Column* column, Branch* branch) noexcept nogil:
        """Find the column's best branch. False if the column is constant."""
        cdef Py_ssize_t i
        cdef int32_t stored_weight = 0
        self.columns.refresh(column)
        if column.count == 0 or (column.count == self.scanner.count
                                 and column.entries[0].bin == column.entries[column.count - 1].bin):
            return False
        branch[0] = self.scanner.best_branch(column, self.zero_bins[column.feature])
        if self.impurity.is_regression:
            for i in range(column.count):
                stored_weight += self.impurity.samples.weights[column.entries[i].sample]
            set_ceiling(column, branch.gain, stored_weight, self.drift)
        return True

    cdef bint make_split(self, Node* node, const Column* column, Branch branch) noexcept nogil:
        """Write the node, and return whether the branch is its right child."""
        cdef const Entry* entries = column.entries
        cdef int32_t zero_bin = self.zero_bins[column.feature], i, weight = 0
        # The other side's bin that is nearest to the branch, or 0 if that side has only gaps.
        cdef int32_t beside = branch.first - 1 if branch.is_upper else branch.stop
        cdef int32_t outer = entries[beside].bin if branch.n_gaps <= beside < column.count else 0
        if column.count < self.scanner.count and (not outer
                                                  or (outer > zero_bin) != branch.is_upper):
            outer = zero_bin
        cdef bint goes_right = branch.is_upper, missing_right
        if branch.first == branch.stop or not outer:  # infinity parts the numbers from the gaps
            node.value, goes_right = INFINITY, branch.takes_gaps
        elif branch.is_upper:
            node.value = self.threshold(column.feature, outer, entries[branch.first].bin)
        else:
            node.value = self.threshold(column.feature, entries[branch.stop - 1].bin, outer)
        if branch.n_gaps:
            missing_right = branch.takes_gaps == goes_right
        else:  # gaps go to the heavier side
            for i in range(branch.first, branch.stop):
                weight += self.impurity.samples.weights[entries[i].sample]
            missing_right = (weight > self.impurity.weight - weight) == goes_right
        node.rule, node.link = column.feature << 2 | missing_right, self.n_nodes
        return goes_right

    cdef void take_off(self, const Column* column, Branch branch, int32_t task) noexcept nogil:
        """Remove the branch's rows from the node."""
        cdef Py_ssize_t i
        cdef double step = 0
        for i in range(branch.n_gaps * branch.takes_gaps):
            self.remove(column.entries[i].sample, task)
        for i in range(branch.first, branch.stop):
            self.remove(column.entries[i].sample, task)
        if self.impurity.is_regression:
            for i in range(1, self.impurity.n_channels):
                step += self.move_mean(i) ** 2
            self.drift += sqrt(step * self.impurity.gain_unit)

    cdef inline double move_mean(self, Py_ssize_t channel) noexcept nogil:
        """Bring a channel's mean up to date, and return its change."""
        cdef double before = self.impurity.channels[channel].mean
        self.impurity.channels[channel].mean = (
            <double>self.impurity.channels[channel].total / self.impurity.weight)
        return self.impurity.channels[channel].mean - before

    cdef void remove(self, Py_ssize_t sample, int32_t task) noexcept nogil:
        cdef Py_ssize_t c, stored, place, row = self.impurity.samples.rows[sample]
        cdef int32_t weight = self.impurity.samples.weights[sample]
        cdef double excess = 0
        self.columns.has_left[sample], self.task_of[sample] = True, task
        self.scanner.remove(sample)
        if not self.impurity.is_regression:
            return
        for c in range(1, self.impurity.n_channels):
            excess += (self.impurity.channels[c].amounts[sample]
                       - <double>weight * self.impurity.channels[c].mean) ** 2
        excess = sqrt(excess * self.impurity.gain_unit)
        for stored in range(self.table.starts[row], self.table.starts[row + 1]):
            place = self.columns.places[self.table.features[stored]]
            if place >= 0:
                raise_ceiling(&self.columns.columns[place], weight, excess)

    cdef void deal_out(self, Task* tasks, int32_t n_branches) noexcept nogil:
        """Give each task its rows, still sorted by class. The last takes those that never left."""
        cdef Samples samples = self.impurity.samples, out = self.samples[tasks.buffer]
        cdef Task* task
        cdef Py_ssize_t i
        for i in range(n_branches + 1):
            tasks[i].stop = tasks[i].start
        for i in range(self.impurity.count):
            task = tasks + (self.task_of[i] if self.columns.has_left[i] else n_branches)
            out.rows[task.stop], out.weights[task.stop] = samples.rows[i], samples.weights[i]
            task.stop += 1
