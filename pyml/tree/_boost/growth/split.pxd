from libc.stdint cimport int64_t, uint8_t


# The objective's settings, in the units of the cells.
cdef struct Rules:
    double ridge, lasso, least_hessian, least_gain
    double noise  # the gain that one degree of freedom has by chance


# A node, as the search for its split sees it. Its leaf value must lie within the bounds.
cdef struct Parent:
    int64_t total
    double lower, upper


# A numeric split sends the bins above `bin` right; a categorical one, those in `right_set`.
# Levels outside `seen_set` follow the missing values.
cdef struct Split:
    double gain
    int64_t left
    int feature, bin
    bint missing_right, saw_missing
    uint8_t[32] right_set, seen_set


cdef double leaf_value(int64_t total, const Parent* bounds, const Rules* rules) noexcept nogil
cdef void search_numeric(const int64_t* histogram, int n_bins, int feature, int direction,
                         const Parent* parent, const Rules* rules, Split* best) noexcept nogil
cdef void search_categorical(const int64_t* histogram, int n_bins, int feature,
                             const Parent* parent, const Rules* rules, Split* best) noexcept nogil
