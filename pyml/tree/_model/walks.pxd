# Takes many rows through trees side by side, so that no walk waits for its next node.

from libc.stdint cimport int32_t, uint16_t, uint32_t

from pyml._core.parallel cimport prefetch
from pyml.tree._binning.feature_matrix cimport Column, FeatureMatrix, value_at
from pyml.tree._model.nodes cimport Node, Nodes, goes_right


cdef extern from * nogil:
    bint expect "__builtin_expect"(bint, bint)

cdef enum:
    WALKS = 256  # of a row through a tree, taken side by side


cdef struct Walk:
    int32_t node
    uint16_t row, number


# Column j lies slots[j] steps after the first, or without `slots`, j steps.
cdef struct Cells:
    Column first
    Py_ssize_t step
    const Py_ssize_t* slots


cdef inline Cells cells_in_place(FeatureMatrix table, Py_ssize_t start) noexcept nogil:
    """The rows of an array, from `start` on."""
    cdef Column first = table.columns[0]
    cdef Py_ssize_t step = table.columns[table.n_columns > 1].data - first.data
    first.data += start * first.stride
    return Cells(first, step, NULL)


cdef inline Cells cells_of_copy(Nodes trees, const double* values,
                                Py_ssize_t stride) noexcept nogil:
    return Cells(Column(<const char*>values, sizeof(double), False), stride * sizeof(double),
                 &trees.slots[0])


cdef inline void find_leaves(Nodes trees, Walk* walks, Py_ssize_t n_walks, Cells cells,
                             int32_t* leaves) noexcept nogil:
    """Each kind of cells gets a loop of its own, without the tests."""
    while n_walks:
        if cells.slots:
            n_walks = descend(trees, walks, n_walks, cells, cells.slots, False, leaves)
        elif cells.first.is_float32:
            n_walks = descend(trees, walks, n_walks, cells, NULL, True, leaves)
        else:
            n_walks = descend(trees, walks, n_walks, cells, NULL, False, leaves)


cdef inline Py_ssize_t descend(Nodes trees, Walk* walks, Py_ssize_t n_walks, Cells cells,
                               const Py_ssize_t* slots, bint is_float32,
                               int32_t* leaves) noexcept nogil:
    """Advance all walks by a level. Finished ones drop out of the list, without a branch."""
    cdef const Node* nodes = &trees.nodes[0]
    cdef const int32_t* level_sets = &trees.level_sets[0]
    cdef const Node* node
    cdef Py_ssize_t i, column, is_split, n_left = 0
    cdef int32_t child
    cdef Walk walk
    cdef Column own
    cdef double value
    for i in range(n_walks):
        walk = walks[i]
        node, leaves[walk.number] = nodes + walk.node, walk.node
        is_split = node.rule >= 0
        column = node.rule >> 2 & -is_split
        own = Column(cells.first.data + (slots[column] if slots else column) * cells.step,
                     sizeof(double) if slots else cells.first.stride, is_float32)
        value = value_at(own, walk.row)
        if expect(node.rule & -is_split & 2 or value != value, False):
            child = node.link + goes_right(node, value, level_sets) if is_split else 0
        else:
            child = <uint32_t>node.link + (value > node.value)
        walk.node = child & -is_split
        prefetch(nodes + walk.node)
        walks[n_left] = walk
        n_left += is_split
    return n_left
