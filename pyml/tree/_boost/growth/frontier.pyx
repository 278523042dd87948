"""The nodes of a growing tree, and the order in which they are split."""

cimport cython
from libc.math cimport INFINITY

from pyml._core.parallel cimport allocate
from pyml.tree._boost.growth.split cimport leaf_value


@cython.final
cdef class Frontier:
    def __init__(self, int max_depth, Py_ssize_t max_nodes, int batch_size):
        self.max_depth, self.batch_size, self.memory = max_depth, batch_size, []
        self.nodes = <Node*>allocate(self.memory, max_nodes * sizeof(Node))
        self.waiting = <int*>allocate(self.memory, max_nodes * sizeof(int))

    cdef void plant(self, int64_t total) noexcept nogil:
        self.n_nodes = self.n_waiting = self.n_batch = 0
        self.add_node(Parent(total=total, lower=-INFINITY, upper=INFINITY), 0)

    cdef void push(self, int node, const Split* split) noexcept nogil:
        self.nodes[node].split, self.waiting[self.n_waiting] = split[0], node
        self.n_waiting += 1

    cdef void take_batch(self) noexcept nogil:
        """The last waiting nodes. Those of the last level need no histogram, and do not count."""
        cdef int n_histograms = 0
        self.n_batch = 0
        while self.n_waiting:
            n_histograms += self.nodes[self.waiting[self.n_waiting - 1]].depth + 1 < self.max_depth
            if n_histograms > self.batch_size:
                break
            self.n_waiting, self.n_batch = self.n_waiting - 1, self.n_batch + 1
        self.batch = self.waiting + self.n_waiting

    cdef void add_children(self, Node* node, int direction, const Rules* rules) noexcept nogil:
        """Under a monotone constraint, the mean of the children's values bounds both subtrees."""
        cdef Parent left = node.sums, right = node.sums
        left.total, right.total = node.split.left, node.sums.total - node.split.left
        cdef double middle = (leaf_value(left.total, &left, rules)
                              + leaf_value(right.total, &right, rules)) / 2
        if direction > 0:
            left.upper = right.lower = middle
        elif direction < 0:
            left.lower = right.upper = middle
        node.left_child = self.n_nodes
        self.add_node(left, node.depth + 1)
        self.add_node(right, node.depth + 1)

    cdef void add_node(self, Parent sums, int depth) noexcept nogil:
        cdef Node* node = &self.nodes[self.n_nodes]
        node.sums, node.depth, node.left_child = sums, depth, 0
        self.n_nodes += 1
