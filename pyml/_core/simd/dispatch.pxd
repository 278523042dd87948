# table.h documents these kernels.
cdef extern from "table.h":
    ctypedef struct Window:
        const char* data
        Py_ssize_t n_rows, n_columns, row_stride, column_stride
        bint is_float32

    ctypedef struct Kernels:
        void pack(const Window*, const double*, const double*, double*, Py_ssize_t) noexcept nogil
        void add_dots(const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, const double*,
                      Py_ssize_t, Py_ssize_t, double*, Py_ssize_t) noexcept nogil
        void add_combinations(const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, const double*,
                              Py_ssize_t, Py_ssize_t, double*, Py_ssize_t) noexcept nogil
        void add_gram(const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, double*,
                      const Window*) noexcept nogil
        void add_column_sums(const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, const double*,
                             double*, Py_ssize_t) noexcept nogil
        void add_scaled(double, const double*, double*, Py_ssize_t) noexcept nogil
        void softmax(double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, double*) noexcept nogil

cdef const Kernels* kernels
