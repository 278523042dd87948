"""Finds one numeric split for all nodes of a level, as in CatBoost's oblivious trees.

Many rows then vouch for each threshold, which suits noisy data. The result is an ordinary tree.
"""

cimport cython
from libc.math cimport INFINITY

from pyml._core.parallel cimport allocate
from pyml._core.simd.dispatch cimport kernels
from pyml.tree._boost.growth.features cimport Entries, last_bin_of
from pyml.tree._boost.growth.gain cimport Histogram, Node, children_score, own_score
from pyml.tree._boost.growth.splits.splitter cimport MAX_CUTS
from pyml.tree._boost.growth.splits.thresholds cimport left_of
from pyml.tree._boost.growth.workspace cimport run_tasks


@cython.final
cdef class LevelSplitter:
    """A node that the level's split cannot divide stays open, and joins the next level."""

    def __init__(self, Splitter splitter):
        memory, max_open = splitter.frontier.memory, splitter.frontier.max_held
        self.splitter, self.frontier = splitter, splitter.frontier
        self.histograms = splitter.histograms
        self.open_nodes = <int*>allocate(memory, max_open * sizeof(int))
        self.sums = <const int64_t**>allocate(memory, max_open * sizeof(int64_t*))
        self.totals = <int64_t*>allocate(memory, max_open * sizeof(int64_t))
        self.candidates = <SharedCut*>allocate(memory, splitter.max_groups * sizeof(SharedCut))

    cdef void plant(self) noexcept nogil:
        self.n_open = 0

    cdef void search(self) noexcept nogil:
        """Complete the new histograms, and put the nodes that are to be split on the frontier."""
        cdef int i, node, best = 0, n_searched
        cdef Node* nodes = self.frontier.nodes
        self.splitter.list_new_nodes()
        for node in (&self.splitter.searched[0])[:2 * self.histograms.n_pairs]:
            if node >= 0:
                self.open_nodes[self.n_open] = node
                self.n_open += 1
        for i in range(self.n_open):
            self.sums[i] = self.histograms.of(self.open_nodes[i]).cells
            self.totals[i] = nodes[self.open_nodes[i]].total.cell
        run_tasks(search_task, <void*>self, self.splitter.n_groups, self.histograms.threads)
        for i in range(self.splitter.n_groups):
            if self.candidates[i].gain > self.candidates[best].gain:
                best = i
        n_searched, self.n_open = self.n_open, 0
        self.histograms.n_pairs = 0
        if not self.candidates[best].gain:
            return
        for i in range(n_searched):
            node = self.open_nodes[i]
            if self.try_cut(node, &self.candidates[best].cuts):
                self.frontier.push(node)
            elif self.frontier.has_room_below(node, 2):
                nodes[node].depth += 1
                self.open_nodes[self.n_open] = node
                self.n_open += 1

    cdef void search_group(self, int group, int thread) noexcept nogil:
        cdef Cuts* cuts = self.splitter.cuts + thread * MAX_CUTS
        cdef SharedCut* best = &self.candidates[group]
        cdef const Entries* entries
        cdef int i, feature, n_cuts = 0
        cdef bint has_gaps
        for i in range(self.histograms.n_pairs):
            self.splitter.complete_group(i, group)
        for feature in self.splitter.features.chosen[
                self.splitter.group_starts[group]:self.splitter.group_starts[group + 1]]:
            entries, has_gaps = &self.splitter.features.entries[feature], False
            for i in range(self.n_open):
                has_gaps |= self.sums[i][entries.offset] != 0
            for i in range(has_gaps, -1, -1):
                cuts[n_cuts] = Cuts(feature, entries.offset, 1 if has_gaps else 0, entries.count, i)
                n_cuts += 1
        cdef Py_ssize_t found = kernels.best_cut(
            self.sums, self.totals, self.n_open, cuts, n_cuts, self.splitter.rules.ridge,
            self.splitter.rules.lasso, self.splitter.rules.least_hessian, &best.gain)
        if found >= 0:
            best.cuts = cuts[found // 256]
            best.cuts.start = found % 256

    cdef bint try_cut(self, int number, const Cuts* cut) noexcept nogil:
        cdef Node* node = &self.frontier.nodes[number]
        cdef Histogram histogram = self.histograms.of(number)
        node.split.left = left_of(histogram, cut, cut.start)
        node.split.gain = (children_score(node.split.left, 0, node, &self.splitter.rules)
                           - own_score(node, &self.splitter.rules))
        node.split.feature, node.split.evidence = cut.feature, INFINITY
        node.split.missing_right = cut.missing_right
        node.split.saw_missing = histogram.cells[cut.offset] != 0
        node.split.bin = last_bin_of(&self.splitter.features.entries[cut.feature], cut.start,
                                     self.splitter.table.counts[cut.feature])
        return node.split.gain > -INFINITY


cdef void search_task(void* splitter, int group, int thread) noexcept nogil:
    (<LevelSplitter>splitter).search_group(group, thread)
