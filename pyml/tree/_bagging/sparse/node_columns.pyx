"""The stored values of a node's rows, column by column, from which rows can leave at no cost."""

cimport cython
from libc.string cimport memset

from pyml._core.parallel cimport allocate

cdef Py_ssize_t MOST_INSERTED = 40  # entries; beyond that, two passes of counting sort are faster


@cython.final
cdef class NodeColumns:
    """Only features that have a value in the node get a column. Each is sorted on its first use."""

    def __init__(self, RankMatrix table):
        self.table, self.memory = table, []
        self.columns = <Column*>allocate(self.memory, (table.n_features + 1) * sizeof(Column))
        self.places = <int32_t*>allocate(self.memory, table.n_features * sizeof(int32_t))
        self.has_left = <uint8_t*>allocate(self.memory, table.n_rows)
        self.entries = <Entry*>allocate(self.memory, table.starts[table.n_rows] * sizeof(Entry))
        self.spare = <Entry*>allocate(self.memory, table.n_rows * sizeof(Entry))
        memset(self.places, -1, table.n_features * sizeof(int32_t))

    cdef void load(self, const int32_t* rows, Py_ssize_t count) noexcept nogil:
        """Count each feature's values, then deal them out."""
        cdef Py_ssize_t i, stored, feature, n_columns = 0
        cdef Column* column
        cdef Entry* free = self.entries
        for i in range(self.n_columns):
            self.places[self.columns[i].feature] = -1
        memset(self.has_left, 0, count)
        # Until the columns exist, a feature's place is -1 - its count.
        for i in range(count):
            for stored in range(self.table.starts[rows[i]], self.table.starts[rows[i] + 1]):
                feature = self.table.features[stored]
                self.columns[n_columns].feature = feature
                n_columns += self.places[feature] == -1
                self.places[feature] -= 1
        for i in range(n_columns):
            feature = self.columns[i].feature
            self.columns[i] = Column(free, feature, count=0, is_sorted=False, weight=0,
                                     allowance=-1, root_weight=0, root_gain=0)
            free += -1 - self.places[feature]
            self.places[feature] = i
        self.n_columns = n_columns
        for i in range(count):
            for stored in range(self.table.starts[rows[i]], self.table.starts[rows[i] + 1]):
                column = &self.columns[self.places[self.table.features[stored]]]
                column.entries[column.count] = Entry(i, self.table.stored[stored])
                column.count += 1

    cdef void refresh(self, Column* column) noexcept nogil:
        """Leave a column only the entries of rows that are still in the node, by rising bin."""
        cdef Entry* entries = column.entries
        cdef Py_ssize_t i, count = 0
        for i in range(column.count):
            entries[count] = entries[i]
            count += not self.has_left[entries[i].sample]
        column.count = count
        if column.is_sorted:
            return
        column.is_sorted = True
        if count <= MOST_INSERTED:
            insertion_sort(entries, count)
        else:
            sort_by_byte(entries, count, 0, self.spare)
            sort_by_byte(self.spare, count, 8, entries)

    cdef void swap(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        self.columns[first], self.columns[second] = self.columns[second], self.columns[first]
        self.places[self.columns[first].feature] = first
        self.places[self.columns[second].feature] = second

    cdef void drop(self, Py_ssize_t place) noexcept nogil:
        """The last column takes this one's place."""
        self.n_columns -= 1
        self.swap(place, self.n_columns)
        self.places[self.columns[self.n_columns].feature] = -1


cdef inline void insertion_sort(Entry* entries, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Entry entry
    for i in range(1, count):
        entry, j = entries[i], i
        while j and entries[j - 1].bin > entry.bin:
            entries[j] = entries[j - 1]
            j -= 1
        entries[j] = entry


cdef void sort_by_byte(const Entry* entries, Py_ssize_t count, int shift,
                       Entry* out) noexcept nogil:
    """A stable counting sort by one byte of the bins."""
    cdef int32_t[257] starts
    cdef Py_ssize_t i, byte
    memset(starts, 0, sizeof(starts))
    for i in range(count):
        starts[(entries[i].bin >> shift & 255) + 1] += 1
    for byte in range(256):
        starts[byte + 1] += starts[byte]
    for i in range(count):
        byte = entries[i].bin >> shift & 255
        out[starts[byte]] = entries[i]
        starts[byte] += 1
