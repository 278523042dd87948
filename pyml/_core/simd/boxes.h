/* Measures from a float64 panel of PANEL_ROWS rows to a point or a box, for the k-d tree. */
#include "table.h"
#include "vector.h"

#define BOX_VECTORS 4 /* at a time, so that the sums stay in registers at every width */

INLINE uint32_t measure_panel(int is_box, int is_manhattan, const double *panel,
                              ptrdiff_t n_columns, const double *low, const double *high,
                              const double *limits, double *out) {
    uint32_t lanes = 0;
    for (int first = 0; first < PANEL_ROWS; first += BOX_VECTORS * F64_LANES) {
        f64v sums[BOX_VECTORS] = {{0}};
        for (ptrdiff_t j = 0; j < n_columns; j++)
            UNROLLED for (int v = 0; v < BOX_VECTORS; v++) {
                const f64v values = f64_load(panel + j * PANEL_ROWS + first + v * F64_LANES);
                const f64v nearest =
                    is_box ? f64_min(f64_max(values, f64_splat(low[j])), f64_splat(high[j]))
                           : f64_splat(low[j]);
                const f64v gap = values - nearest;
                sums[v] = is_manhattan ? sums[v] + (f64v)((i64v)gap & INT64_MAX)
                                       : f64_multiply_add(gap, gap, sums[v]);
            }
        UNROLLED for (int v = 0; v < BOX_VECTORS; v++) {
            const int lane = first + v * F64_LANES;
            const f64v limit = is_box ? f64_load(limits + lane) : f64_splat(*limits);
            if (!is_box) f64_store(out + lane, sums[v]);
            lanes |= (uint32_t)i64_mask_bits(sums[v] <= limit) << lane;
        }
    }
    return lanes;
}

static uint32_t lanes_near_box(int is_manhattan, const double *panel, ptrdiff_t n_columns,
                               const double *box, const double *limits) {
    const double *high = box + n_columns;
    return is_manhattan ? measure_panel(1, 1, panel, n_columns, box, high, limits, NULL)
                        : measure_panel(1, 0, panel, n_columns, box, high, limits, NULL);
}

static uint32_t lanes_near_point(int is_manhattan, const double *panel, ptrdiff_t n_columns,
                                 const double *point, double limit, double *measures) {
    return is_manhattan ? measure_panel(0, 1, panel, n_columns, point, point, &limit, measures)
                        : measure_panel(0, 0, panel, n_columns, point, point, &limit, measures);
}
