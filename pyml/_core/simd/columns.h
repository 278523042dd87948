/* Per-column statistics of a packed block. */
#include "vector.h"

INLINE void column_tile(int n_vectors, const double *block, ptrdiff_t stride, ptrdiff_t n_rows,
                        const double *weights, double *out, ptrdiff_t out_stride) {
    f64v sum[2] = {{0}}, squares[2] = {{0}}, low[2], high[2];
    UNROLLED for (int v = 0; v < n_vectors; v++) {
        low[v] = f64_load(out + 2 * out_stride + v * F64_LANES);
        high[v] = f64_load(out + 3 * out_stride + v * F64_LANES);
    }
    for (ptrdiff_t i = 0; i < n_rows; i++) {
        const double weight = weights ? weights[i] : 1.0;
        UNROLLED for (int v = 0; v < n_vectors; v++) {
            f64v values = f64_load(block + i * stride + v * F64_LANES), weighted = values * weight;
            sum[v] += weighted;
            squares[v] = f64_multiply_add(weighted, values, squares[v]);
            if (weight > 0) low[v] = f64_min(low[v], values), high[v] = f64_max(high[v], values);
        }
    }
    UNROLLED for (int v = 0; v < n_vectors; v++, out += F64_LANES) {
        f64_store(out, f64_load(out) + sum[v]);
        f64_store(out + out_stride, f64_load(out + out_stride) + squares[v]);
        f64_store(out + 2 * out_stride, low[v]);
        f64_store(out + 3 * out_stride, high[v]);
    }
}

static void add_column_sums(const double *block, ptrdiff_t stride, ptrdiff_t n_rows,
                            ptrdiff_t n_columns, const double *weights,
                            double *out, ptrdiff_t out_stride) {
    ptrdiff_t j = 0;
    for (; j + F64_LANES < n_columns; j += 2 * F64_LANES)
        column_tile(2, block + j, stride, n_rows, weights, out + j, out_stride);
    if (j < n_columns) column_tile(1, block + j, stride, n_rows, weights, out + j, out_stride);
}
