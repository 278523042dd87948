"""Searches the histograms of new nodes for their splits."""

cimport cython
from libc.math cimport INFINITY

from pyml._core.parallel cimport allocate
from pyml._core.random cimport random_below
from pyml.tree._boost.growth.cells cimport Sum, minus
from pyml.tree._boost.growth.features cimport Entries
from pyml.tree._boost.growth.gain cimport (
    Histogram,
    Node,
    can_be_leaf,
    excess_of,
    hessian_of,
    mean_of,
    own_score,
    sum_up_to,
)
from pyml.tree._boost.growth.splits.categories cimport list_sides, search_levels
from pyml.tree._boost.growth.splits.noise cimport noise_from
from pyml.tree._boost.growth.splits.thresholds cimport (
    list_cuts,
    place_threshold,
    search_free,
    search_run,
)
from pyml.tree._boost.growth.workspace cimport run_tasks

import numpy as np

# By chance a cut gains about one variance. Where none gains this share, the rows are balanced.
cdef double BALANCED = 1e-4
cdef double WILD = 100  # a ratio of variances, and a squared skewness, that ordinary rows lack


@cython.final
cdef class Splitter:
    """Pair p of the histograms has the places 2 p and 2 p + 1, for its left and its right node."""

    def __init__(self, Histograms histograms):
        self.histograms, self.table = histograms, histograms.table
        self.features, self.frontier = histograms.features, histograms.partition.frontier
        self.max_groups = self.table.n_cells // GROUP_CELLS + 1
        self.group_starts, self.group_offsets = np.zeros((2, self.max_groups + 1), np.intc)
        n_places, memory = 2 * self.frontier.max_batch, self.frontier.memory
        self.searched = np.empty(n_places, np.intc)
        self.allowed = np.ones((n_places, self.table.n_features), np.uint8)
        self.ranks = np.zeros((histograms.threads, 2 * np.max(self.table.counts) + 16), np.uint32)
        self.candidates = <Split*>allocate(memory, n_places * self.max_groups * sizeof(Split))
        self.cuts = <Cuts*>allocate(memory, histograms.threads * MAX_CUTS * sizeof(Cuts))

    cdef void plant(self) noexcept nogil:
        """Cut the list of the tree's features into groups."""
        cdef int i, offset
        self.n_groups = 1
        for i in range(self.features.n_in_tree):
            offset = self.features.entries[self.features.chosen[i]].offset
            if offset >= self.group_offsets[self.n_groups - 1] + GROUP_CELLS:
                self.group_starts[self.n_groups], self.group_offsets[self.n_groups] = i, offset
                self.n_groups += 1
        self.group_starts[self.n_groups] = self.features.n_in_tree
        self.group_offsets[self.n_groups] = self.features.n_entries

    cdef int search(self) except -1 nogil:
        """Complete the new histograms. Nodes that find a split join the frontier."""
        cdef int place, n_pairs = self.histograms.n_pairs
        self.list_new_nodes()
        run_tasks(search_task, <void*>self, n_pairs * self.n_groups, self.histograms.threads)
        for place in range(2 * n_pairs):
            if self.searched[place] >= 0:
                self.choose(place)
        self.histograms.n_pairs = 0
        return 0

    cdef void list_new_nodes(self) noexcept nogil:
        """`searched` gets the node in each place, or -1 where there is none that can split."""
        cdef int pair, place, node, built, derived
        for pair in range(self.histograms.n_pairs):
            built, derived = self.histograms.built[pair], self.histograms.derived[pair]
            self.searched[2 * pair] = min(built, derived)
            self.searched[2 * pair + 1] = max(built, derived)
            self.histograms.complete_moments(pair)
            if built:
                self.confirm_if_noise_parted(min(built, derived))
        for place in range(2 * self.histograms.n_pairs):
            node = self.searched[place]
            if node > 0 and not self.can_split(node):
                self.histograms.release(node)
                self.searched[place] = -1
            elif node >= 0 and self.features.interactions is not None:
                self.features.mark_allowed(self.frontier.nodes, node, &self.allowed[place, 0])

    cdef void confirm_if_noise_parted(self, int left) noexcept nogil:
        """Keep a tentative split that has parted a few wild rows, among many, from the rest.

        Their noise was all that made it doubtful, and their pull on the leaf's value hides what
        the other rows could show below it.
        """
        cdef Node* parent = &self.frontier.nodes[self.frontier.nodes[left].parent]
        if parent.split.evidence >= 0:
            return
        cdef Noise loud = self.noise_of(left), quiet = self.noise_of(left + 1)
        if loud.variance < quiet.variance:
            loud, quiet = quiet, loud
        if loud.variance > WILD * quiet.variance and loud.skewness * loud.skewness > WILD:
            parent.split.evidence = INFINITY

    cdef bint can_split(self, int node) noexcept nogil:
        cdef Sum total = self.frontier.nodes[node].total
        return (self.frontier.has_room_below(node, 1)
                and hessian_of(total, &self.rules) >= 2 * self.rules.least_hessian
                and total.count >= 2 * self.rules.least_count
                and (self.histograms.is_shard or self.histograms.partition.count(node) > 1))

    cdef void complete_group(self, int pair, int group) noexcept nogil:
        self.histograms.complete(pair, self.group_offsets[group], self.group_offsets[group + 1])

    cdef void search_pair(self, int pair, int group, int thread) noexcept nogil:
        cdef int place
        self.complete_group(pair, group)
        for place in range(2 * pair, 2 * pair + 2):
            if self.searched[place] >= 0:
                self.search_group(place, group, thread)

    cdef void search_group(self, int place, int group, int thread) noexcept nogil:
        """Numbers go first, since their gain lets most categories be dismissed unsorted."""
        cdef int feature, i, n_new, n_cuts = 0, number = self.searched[place]
        cdef int first = self.group_starts[group], stop = self.group_starts[group + 1]
        cdef const Node* node = &self.frontier.nodes[number]
        cdef Histogram histogram = self.histograms.of(number)
        cdef Cuts* cuts = self.cuts + thread * MAX_CUTS
        cdef Split* best = &self.candidates[place * self.n_groups + group]
        cdef bint has_categories = False
        best.gain = -INFINITY
        for feature in self.features.chosen[first:stop]:
            has_categories |= self.table.is_categorical[feature]
            if self.table.is_categorical[feature] or not self.allowed[place, feature]:
                continue
            n_new = list_cuts(histogram, feature, &self.features.entries[feature], node,
                              &self.rules, cuts + n_cuts)
            if self.frontier.directions[feature]:
                for i in range(n_cuts, n_cuts + n_new):
                    search_run(histogram, &cuts[i], self.frontier.directions[feature], node,
                               &self.rules, best)
            else:
                n_cuts += n_new
        if n_cuts:
            search_free(histogram, cuts, n_cuts, node, &self.rules, best)
        if not has_categories:
            return
        cdef Search search = self.search_of(number, thread)
        for feature in self.features.chosen[first:stop]:
            if self.table.is_categorical[feature] and self.allowed[place, feature]:
                search_levels(&search, feature, &self.features.entries[feature], best)

    cdef int choose(self, int place) except -1 nogil:
        """A node with a split keeps its histogram and waits. Any other is a leaf."""
        cdef int group, best = 0, number = self.searched[place]
        cdef Node* node = &self.frontier.nodes[number]
        cdef const Split* candidates = &self.candidates[place * self.n_groups]
        for group in range(1, self.n_groups):
            if candidates[group].gain > candidates[best].gain:
                best = group
        node.split = candidates[best]
        if node.split.gain == -INFINITY and self.frontier.has_room_below(number, 2):
            self.split_balanced(place)
        if node.split.gain == -INFINITY:
            self.histograms.release(number)
            return 0
        cdef int feature = node.split.feature
        cdef Search search
        if self.histograms.keeps_moments:
            node.split.evidence /= max(self.noise_of(number).variance, 1e-30)
        if self.table.is_categorical[feature]:
            node.split.sides = self.frontier.sides.size
            search = self.search_of(number, 0)
            list_sides(&search, &self.features.entries[feature], &node.split,
                       self.frontier.sides.extend(self.table.counts[feature]))
        else:
            place_threshold(self.histograms.of(number), &self.features.entries[feature],
                            self.table.counts[feature], node)
        self.frontier.push(number)
        return 0

    cdef void split_balanced(self, int place) noexcept nogil:
        """Where the gradients vary but no cut sees it, as in XOR, a random one is tentative."""
        cdef int feature, entry, n_seen = 0, number = self.searched[place]
        cdef Node* node = &self.frontier.nodes[number]
        cdef Histogram histogram = self.histograms.of(number)
        cdef double excess, limit = -1, mean = mean_of(node.total, &self.rules)
        cdef Sum left, before, up_to
        cdef Split drawn = node.split
        cdef const Entries* entries
        for feature in self.features.chosen[:self.features.n_in_tree]:
            up_to = Sum(0, 0, 0)
            entries = &self.features.entries[feature]
            for entry in range(entries.count * self.allowed[place, feature]):
                before, up_to = up_to, sum_up_to(histogram, entries.offset + entry)
                left = minus(up_to, before) if self.table.is_categorical[feature] else up_to
                if not (up_to.cell != before.cell and can_be_leaf(left, &self.rules)
                        and can_be_leaf(minus(node.total, left), &self.rules)):
                    continue
                if limit < 0:
                    limit = BALANCED * self.noise_of(number).variance
                excess = excess_of(left, mean, &self.rules)
                if excess * excess >= limit * hessian_of(left, &self.rules):
                    return
                n_seen += 1
                if random_below(~node.seed, n_seen, n_seen) == 0:  # reservoir sampling
                    drawn.gain, drawn.left, drawn.feature, drawn.bin = 0, left, feature, entry
        drawn.missing_right, drawn.evidence = False, 0
        node.split = drawn

    cdef Noise noise_of(self, int node) noexcept nogil:
        return noise_from(self.histograms.moments(node), self.frontier.nodes[node].total.cell)

    cdef Search search_of(self, int number, int thread) noexcept nogil:
        cdef Search search
        search.histogram, search.node = self.histograms.of(number), &self.frontier.nodes[number]
        search.rules, search.ranks = &self.rules, &self.ranks[thread, 0]
        search.mean = mean_of(search.node.total, &self.rules)
        search.score, search.noise = own_score(search.node, &self.rules), self.noise_of(number)
        search.may_be_tentative = self.frontier.has_room_below(number, 2)
        return search


cdef void search_task(void* splitter, int task, int thread) noexcept nogil:
    cdef int n_pairs = (<Splitter>splitter).histograms.n_pairs
    (<Splitter>splitter).search_pair(task % n_pairs, task // n_pairs, thread)
