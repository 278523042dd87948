cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from pyml._distances.points cimport Points
from pyml._neighbors.shortlist cimport Bits, Shortlist


cdef extern from * nogil:
    int lowest_lane "__builtin_ctz"(uint32_t lanes)


cdef enum:
    LEAF_ROWS = 32  # a panel of the vector kernels, and a bit for each in a uint32_t
    MOST_LEVELS = 32


# A node covers the leaves from `first` to `stop`. Its left child follows it.
cdef struct Node:
    int32_t first, stop, right  # no right child, 0, marks a leaf
    int32_t column
    double threshold  # between the children, in that column


# Up to LEAF_ROWS queries that walk the tree together, each in a lane.
cdef struct Packet:
    double[LEAF_ROWS] limits  # a lane leaves out nodes and rows of a greater measure
    double[LEAF_ROWS] measures  # from the last `measure_leaf`
    double* panel  # the queries, column by column
    double* rows  # and row by row
    int32_t node  # where the walk is
    uint32_t lanes  # those that reach the node
    int n_waiting
    int32_t[MOST_LEVELS] waiting_nodes
    uint32_t[MOST_LEVELS] waiting_lanes


@cython.final
cdef class KDTree:
    cdef readonly double unit
    cdef readonly Py_ssize_t n_rows, n_columns, n_leaves, n_nodes
    cdef bint is_manhattan
    cdef Node* nodes
    cdef double* panels
    cdef double* boxes
    cdef list memory

    cdef int pack_leaves(self, Points points, int threads) except -1
    cdef Py_ssize_t add_node(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil
    cdef void enclose_leaf(self, Py_ssize_t node) noexcept nogil
    cdef void enclose_children(self, Py_ssize_t node) noexcept nogil
    cdef void load(self, Points points, Py_ssize_t row, double* out) noexcept nogil
    cdef object homes_of(self, Points queries)
    cdef void search_packet(self, Packet* packet, Shortlist* shortlists) noexcept nogil

    # A walk: `start`, then while `advance` holds, `descend` or `measure_leaf` or neither.
    cdef Packet* new_packets(self, list owner, int count) except NULL
    cdef void take_leaf(self, Packet* packet, Py_ssize_t leaf) noexcept nogil
    cdef void start(self, Packet* packet, uint32_t lanes) noexcept nogil
    cdef bint advance(self, Packet* packet) noexcept nogil
    cdef void descend(self, Packet* packet) noexcept nogil
    cdef uint32_t measure_leaf(self, Packet* packet, int lane) noexcept nogil


cdef inline uint32_t first_lanes(Py_ssize_t count) noexcept nogil:
    return <uint32_t>((<uint64_t>1 << min(count, <Py_ssize_t>LEAF_ROWS)) - 1)


cdef inline double rounded(double measure) noexcept nogil:
    """To the nearest that a `Shortlist` holds, so that equal steps of 0.1 give equal measures."""
    cdef Bits bits
    bits.number = measure
    bits.pattern = (bits.pattern + (1 << 30)) >> 31 << 31
    return bits.number
