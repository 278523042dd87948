/* Mahalanobis distances of a panel of PANEL_ROWS float64 rows, stored column by column. */
#include "table.h"
#include "vector.h"

#define WHITEN_VECTORS (F64_LANES == 8 ? 4 : 2)
#define SCALED_VECTORS 4 /* fewer would wait for each other's sums */

INLINE void scaled_norms(const double *panel, ptrdiff_t n_columns, const double *mean,
                         const double *scale, double *out) {
    for (int i = 0; i < PANEL_ROWS; i += SCALED_VECTORS * F64_LANES) {
        f64v norms[SCALED_VECTORS] = {{0}};
        for (ptrdiff_t j = 0; j < n_columns; j++)
            UNROLLED for (int v = 0; v < SCALED_VECTORS; v++) {
                const f64v values = f64_load(panel + j * PANEL_ROWS + i + v * F64_LANES);
                const f64v gap = (values - mean[j]) * scale[j];
                norms[v] = f64_multiply_add(gap, gap, norms[v]);
            }
        memcpy(out + i, norms, sizeof norms);
    }
}

INLINE void rotated_norms(const double *panel, ptrdiff_t n_columns, const double *mean,
                          const double *factor, double *scratch, double *out) {
    for (int i = 0; i < PANEL_ROWS; i += WHITEN_VECTORS * F64_LANES) {
        f64v norms[WHITEN_VECTORS] = {{0}};
        for (ptrdiff_t j = 0; j < n_columns; j++)
            UNROLLED for (int v = 0; v < WHITEN_VECTORS; v++) {
                const f64v gap = f64_load(panel + j * PANEL_ROWS + i + v * F64_LANES) - mean[j];
                f64_store(scratch + (j * WHITEN_VECTORS + v) * F64_LANES, gap);
            }
        for (ptrdiff_t first = 0; first < n_columns; first += 4) {
            f64v sums[4][WHITEN_VECTORS] = {{{0}}};
            for (ptrdiff_t j = 0; j < lesser(first + 4, n_columns); j++)
                UNROLLED for (int m = 0; m < 4; m++)
                    UNROLLED for (int v = 0; v < WHITEN_VECTORS; v++)
                        sums[m][v] = f64_multiply_add(
                            f64_splat(factor[(first + m) * n_columns + j]),
                            f64_load(scratch + (j * WHITEN_VECTORS + v) * F64_LANES), sums[m][v]);
            UNROLLED for (int m = 0; m < 4; m++)
                UNROLLED for (int v = 0; v < WHITEN_VECTORS; v++)
                    norms[v] = f64_multiply_add(sums[m][v], sums[m][v], norms[v]);
        }
        memcpy(out + i, norms, sizeof norms);
    }
}

static void whitened_norms(const double *panel, ptrdiff_t n_columns, const double *mean,
                           const double *factor, int is_diagonal, double *scratch, double *out) {
    if (is_diagonal) scaled_norms(panel, n_columns, mean, factor, out);
    else rotated_norms(panel, n_columns, mean, factor, scratch, out);
}
