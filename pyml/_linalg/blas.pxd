cdef enum:
    STRIP = 128  # rows of a product that one BLAS call computes


cdef void add_gram_strip(double factor, const double* block, int stride, int n_rows,
                         int n_columns, double* out, int out_stride, int first) noexcept nogil
cdef void mirror_upper(double[:, :] matrix) noexcept nogil
