"""The nodes of a growing tree, and the order in which they are split."""

cimport cython
from libc.math cimport INFINITY

from pyml._core.parallel cimport allocate
from pyml._core.random cimport random_bits
from pyml.tree._boost.growth.cells cimport minus, plus
from pyml.tree._boost.growth.gain cimport leaf_value


@cython.final
cdef class Frontier:
    """Nodes that have found a split wait here, and each holds a histogram while it does.

    Under a limit on the leaves, the greatest gain goes first. A symmetric tree goes level by level.
    Otherwise the order changes nothing, and the newest nodes go first, in batches that need about
    `affordable` histograms at most.
    """

    def __init__(self, int max_depth, max_leaves, Py_ssize_t n_rows, directions, affordable,
                 bint may_be_symmetric):
        most_leaves = min(1 << <object>max_depth, n_rows)
        self.is_best_first = max_leaves is not None and max_leaves < most_leaves
        widest = min(1 << <object>(max_depth - 1), n_rows)  # of the levels that are searched
        if self.is_best_first:
            most_leaves = self.max_held = max_leaves
            self.batch_size = self.max_batch = 1
        else:
            self.batch_size = max(1, widest // 2 if widest <= affordable
                                  else affordable // max_depth)
            self.max_batch = max(self.batch_size, widest * may_be_symmetric)
            self.max_held = min(widest, self.max_batch * max_depth) + 1
        self.max_depth, self.max_nodes = max_depth, 2 * most_leaves - 1
        self.directions, self.sides, self.memory = directions, Buffer(), []
        self.nodes = <Node*>allocate(self.memory, self.max_nodes * sizeof(Node))
        self.waiting = <int*>allocate(self.memory, self.max_nodes * sizeof(int))
        self.kept = <int*>allocate(self.memory, self.max_nodes * sizeof(int))

    cdef void plant(self, uint64_t seed, bint is_symmetric) noexcept nogil:
        cdef Node* root = self.nodes
        self.is_symmetric = is_symmetric
        root.lower, root.upper, root.seed = -INFINITY, INFINITY, seed
        root.depth = root.left_child = 0
        self.n_nodes, self.n_waiting, self.n_batch, self.sides.size = 1, 0, 0, 0

    cdef void push(self, int node) noexcept nogil:
        cdef int place = self.n_waiting
        cdef double gain = self.nodes[node].split.gain
        while (self.is_best_first and place
               and self.nodes[self.waiting[place - 1]].split.gain >= gain):
            self.waiting[place] = self.waiting[place - 1]
            place -= 1
        self.waiting[place] = node
        self.n_waiting += 1

    cdef bint split_batch(self, const Rules* rules) noexcept nogil:
        """Give children to the next `batch` of nodes; False if the tree is full-grown."""
        cdef int node, n_pairs = 0
        self.n_batch = 0
        while self.n_waiting and self.n_nodes < self.max_nodes:
            node = self.waiting[self.n_waiting - 1]
            n_pairs += self.has_room_below(node, 2)  # or else its children need no histograms
            if n_pairs > self.batch_size and not self.is_symmetric:
                break
            self.add_children(node, rules)
            self.n_waiting, self.n_batch = self.n_waiting - 1, self.n_batch + 1
            if self.is_best_first:
                break
        self.batch = self.waiting + self.n_waiting
        return self.n_batch > 0

    cdef void add_children(self, int parent, const Rules* rules) noexcept nogil:
        """Under a monotone constraint, the mean of the children's values bounds both subtrees."""
        cdef Node* node = &self.nodes[parent]
        cdef Node* children = &self.nodes[self.n_nodes]
        cdef int side, direction = self.directions[node.split.feature]
        cdef double middle
        node.left_child = self.n_nodes
        self.n_nodes += 2
        for side in range(2):
            children[side].lower, children[side].upper = node.lower, node.upper
            children[side].depth, children[side].parent = node.depth + 1, parent
            children[side].left_child, children[side].seed = 0, random_bits(node.seed, side)
        children[0].total, children[1].total = node.split.left, minus(node.total, node.split.left)
        if direction:
            middle = (leaf_value(children[0].total, node, rules)
                      + leaf_value(children[1].total, node, rules)) / 2
            children[direction < 0].upper = children[direction > 0].lower = middle

    cdef bint has_room_below(self, int node, int n_levels) noexcept nogil:
        return self.nodes[node].depth + n_levels <= self.max_depth and not (
            self.is_best_first and self.n_nodes + 2 * n_levels > self.max_nodes)

    cdef void sum_upwards(self) noexcept nogil:
        """Give each split node the total and the weight of its leaves."""
        cdef int i
        cdef Node* children
        for i in range(self.n_nodes - 1, -1, -1):
            if self.nodes[i].left_child:
                children = &self.nodes[self.nodes[i].left_child]
                self.nodes[i].total = plus(children[0].total, children[1].total)
                self.nodes[i].weight = children[0].weight + children[1].weight

    cdef void prune(self) noexcept nogil:
        """Drop the tentative splits that led to nothing, and list the nodes `kept` level by level.

        A node's `record` is its place in that list, or that of the leaf which has absorbed it.
        """
        cdef int i, left, place = 0
        cdef Node* nodes = self.nodes
        # A split adds the evidence of its better child, if any. A leaf has none.
        for i in range(self.n_nodes - 1, -1, -1):
            left, nodes[i].record = nodes[i].left_child, 0
            if left:
                nodes[i].split.evidence += max(nodes[left].split.evidence,
                                               nodes[left + 1].split.evidence, 0)
            else:
                nodes[i].split.evidence = 0
        self.kept[0], self.n_kept = 0, 1
        while place < self.n_kept:
            i = self.kept[place]
            if nodes[i].split.evidence > 0:
                self.kept[self.n_kept] = nodes[i].left_child
                self.kept[self.n_kept + 1] = nodes[i].left_child + 1
                self.n_kept += 2
            nodes[i].record = place
            place += 1
        for i in range(1, self.n_nodes):
            if not nodes[i].record:
                nodes[i].record = nodes[nodes[i].parent].record
