/* Compiled once per instruction set. The build names the resulting table with KERNEL_TABLE. */
#include "boosting.h"
#include "boxes.h"
#include "columns.h"
#include "distances.h"
#include "divide.h"
#include "dots.h"
#include "forces.h"
#include "forest.h"
#include "gaussian.h"
#include "growth.h"
#include "pack.h"
#include "pairs.h"
#include "products.h"
#include "rows.h"
#include "softmax.h"
#include "splines.h"
#include "strips.h"
#include "sturm.h"
#include "table.h"
#include "trees.h"

const Kernels KERNEL_TABLE = {
    .pack = pack,
    .add_dots = add_dots,
    .add_combinations = add_combinations,
    .add_gram = add_gram,
    .add_column_sums = add_column_sums,
    .combine_rows = combine_rows,
    .add_scaled = add_scaled,
    .softmax = softmax,
    .exponentials = exponentials,
    .logistic_gradients = logistic_gradients,
    .sum_gradients = sum_gradients,
    .make_cells = make_cells,
    .draw_rows = draw_rows,
    .cumulate_cells = cumulate_cells,
    .add_cells = add_cells,
    .add_moments = add_moments,
    .best_cut = best_cut,
    .sort_distinct = sort_distinct,
    .divide_rows = divide_rows,
    .find_bins = find_bins,
    .find_float_bins = find_float_bins,
    .route = route,
    .gather_bins = gather_bins,
    .divide_samples = divide_samples,
    .sums_up_to = sums_up_to,
    .cumulate = cumulate,
    .best_contrast = best_contrast,
    .pack_panel = pack_panel,
    .panel_norms = panel_norms,
    .panel_distances = panel_distances,
    .bound_nearest = bound_nearest,
    .round_row = round_row,
    .row_distances = row_distances,
    .add_gap = add_gap,
    .gap_product = gap_product,
    .add_roots = add_roots,
    .squared_distance = squared_distance,
    .whitened_norms = whitened_norms,
    .pair_sums = pair_sums,
    .list_up_to = list_up_to,
    .lanes_near_box = lanes_near_box,
    .lanes_near_point = lanes_near_point,
    .add_forces = add_forces,
    .repel_bundle = repel_bundle,
    .spread_points = spread_points,
    .read_slopes = read_slopes,
    .squared_distance_to_floats = squared_distance_to_floats,
    .pack_strip = pack_strip,
    .round_strip = round_strip,
    .add_strip_products = add_strip_products,
    .bisect_eigenvalues = bisect_eigenvalues,
    .add_window_dots = add_window_dots,
};
