/* The leaf kernels of one instruction set. Each works on one tile, on one thread.
 *
 * A "block" is a row-major float64 buffer. Both its sides are allocated up to a multiple of
 * eight, as are the rows of coefficients and results. Coefficients are padded with zeros. */
#ifndef PYML_TABLE_H
#define PYML_TABLE_H

#include <stddef.h>
#include <stdint.h>

#define PANEL_ROWS 32
#define BUNDLE 16
#define STRIP_BYTES 192
#define GUIDE_TOP 256
#define ROUTE_ROWS 128
#define CANDIDATE_STRIDE 272
#define FAINT 4
#define DRAWN_ROWS 4096
#define MAX_CUT_NODES 512

/* A window on a float32 or float64 matrix of any layout. Strides count bytes. */
typedef struct {
    const char *data;
    ptrdiff_t n_rows, n_columns, row_stride, column_stride;
    int is_float32;
} Window;

/* A split of a tree whose leaves are numbered from left to right. A row that has come to first_leaf
 * moves to right_leaf if its byte is in the 256-bit set, or with set < 0, if as a signed number it
 * exceeds threshold. Each of the last three words holds its byte four times. A split that `waits`
 * starts a run of splits of one kind, none below another, which can work side by side. */
typedef struct {
    int32_t column, set, waits;
    uint32_t first_leaf, right_leaf, threshold;
} ByteNode;

/* Rows start to stop of a forest's node add amounts[row] to a channel. `mean` is the channel's total
 * over the node's weight. */
typedef struct {
    const int32_t *amounts;
    int32_t start, stop, total;
    float mean;
} Channel;

/* The least and the greatest of some bins. */
typedef struct {
    int32_t low, high;
} Span;

/* Rows of a forest's tree, and how much each weighs there. Both lists have 16 entries to spare. */
typedef struct {
    int32_t *rows, *weights;
} Samples;

/* A node's left side, and the bins that lie next to the cut: `below` on the left, `above` on the
 * right. */
typedef struct {
    int32_t count, weight, below, above;
} LeftSide;

/* A row is drawn with the chance min(1, least_chance * sqrt(1 + (slope * weight * gradient)^2)). */
typedef struct {
    uint64_t seed;
    float least_chance, slope;
} Draw;

/* Over some cells, the sums of g^2, g * h, h^2 and |g|. Each is under 2^62. */
typedef struct {
    int64_t gradients, products, hessians, sizes;
} Moments;

/* A run of thresholds, after each of a feature's entries from start to stop. The feature's cumulative
 * sums begin at `offset`, with its missing values. */
typedef struct {
    int32_t feature, offset, start, stop, missing_right;
} Cuts;

typedef enum { DOUBLES, SINGLES, WORDS } Arithmetic;

/* Arrays of a source's own type, or NULL. There is at most one shift. */
typedef struct {
    const char *line_shift, *lane_shift, *line_scale;
} Adjustment;

/* Rows for a kernel to fetch into the cache while it computes, from `next` on. */
typedef struct {
    const char *rows[PANEL_ROWS];
    ptrdiff_t next, count, item_size;
} Upcoming;

typedef enum { SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE, PRODUCT } Term;

/* UMAP's closeness at distance d is 1 / (1 + p), with p = a * d^(2b). */
typedef struct {
    float a, b, softening;
} Curve;

/* A force toward the other point, over the distance d: 1 / (1 + d^2), p / (d^2 (1 + p)), or
 * -1 / ((d^2 + softening) (1 + p)). */
typedef enum { STUDENT_PULL, CURVE_PULL, CURVE_PUSH } Law;

/* A point of a map, or the centre of mass of several. */
typedef struct {
    float position[3], mass;
} Body;

/* values[i * stride + j] belongs to the place origin + (i - 1, j - 1) / density. */
typedef struct {
    float *values;
    ptrdiff_t stride;
    float origin[2], density;
} Grid;

#define MOST_WINDOW_ROWS 128

typedef struct {
    /* block[i, j] = (source[i, j] - shift[j]) * row_scale[i]; row_scale may be NULL. */
    void (*pack)(const Window *source, const double *shift, const double *row_scale,
                 double *block, ptrdiff_t stride);

    /* out[k, i] += dot(block[i], coef[k]), summed in an order that does not depend on i.
     * Writes up to three entries past n_rows. */
    void (*add_dots)(const double *block, ptrdiff_t stride, ptrdiff_t n_rows, ptrdiff_t n_columns,
                     const double *coef, ptrdiff_t coef_stride, ptrdiff_t n_outputs,
                     double *out, ptrdiff_t out_stride);

    /* out[k] += sum over i of factors[k, i] * block[i]. */
    void (*add_combinations)(const double *block, ptrdiff_t stride, ptrdiff_t n_rows,
                             ptrdiff_t n_columns, const double *factors, ptrdiff_t factor_stride,
                             ptrdiff_t n_outputs, double *out, ptrdiff_t out_stride);

    /* The upper triangle of out += block' block, while `upcoming` is fetched into the cache.
     * out is square, with the block's stride; entries below its diagonal are left undefined. */
    void (*add_gram)(const double *block, ptrdiff_t stride, ptrdiff_t n_rows, ptrdiff_t n_columns,
                     double *out, const Window *upcoming);

    /* Updates four rows of out: weighted sum, weighted sum of squares, minimum and maximum of
     * each column. Rows of weight zero do not count, but their NaNs reach the sums. */
    void (*add_column_sums)(const double *block, ptrdiff_t stride, ptrdiff_t n_rows,
                            ptrdiff_t n_columns, const double *weights,
                            double *out, ptrdiff_t out_stride);

    /* out = the sum of values[i] * table[indices[i], :count]. Works on whole vectors, so it reads and
     * writes up to seven entries more. */
    void (*combine_rows)(const double *values, const int32_t *indices, ptrdiff_t n_entries,
                         const double *table, ptrdiff_t stride, ptrdiff_t count, double *out);

    /* target += factor * source. */
    void (*add_scaled)(double factor, const double *source, double *target, ptrdiff_t count);

    /* Turns scores[k, i] into probabilities over k. log_sums[i], unless NULL, gets the log of the
     * sum of exp(scores[:, i]). Works on whole vectors, so up to seven entries past n_rows. */
    void (*softmax)(double *scores, ptrdiff_t stride, ptrdiff_t n_classes, ptrdiff_t n_rows,
                    double *log_sums);

    /* The kernels from here on may read and write their arrays up to a multiple of sixteen. */

    /* exp(factor * values), which is right only where the exponent is within 600 of zero. */
    void (*exponentials)(const double *values, double factor, ptrdiff_t count, double *out);

    /* The log loss of targets that are 0 or 1, and its two derivatives by the score. */
    void (*logistic_gradients)(const double *scores, const double *targets, ptrdiff_t n_rows,
                               float *gradients, float *hessians, float *losses);

    /* Adds the weighted sums of |gradient|, hessian, gradient^2 and loss to sums[0] to sums[3]. */
    void (*sum_gradients)(const float *gradients, const float *hessians, const float *losses,
                          const float *weights, ptrdiff_t n_rows, double *sums);

    /* Packs round(weight * gradient * gradient_scale) with its like for the hessian, which is at
     * least 1, and counts the hessians that were under FAINT. `weights` may be NULL. */
    ptrdiff_t (*make_cells)(const float *gradients, const float *hessians, const float *weights,
                            ptrdiff_t n_rows, double gradient_scale, double hessian_scale,
                            int64_t *cells);

    /* Writes a flag for each of up to DRAWN_ROWS rows, and no more, by a hash of its number. With a
     * slope, `boosted` gets each row's weight over its chance. */
    void (*draw_rows)(const Draw *draw, ptrdiff_t first_row, ptrdiff_t n_rows,
                      const float *gradients, const float *weights, uint8_t *is_left_out,
                      float *boosted);

    /* sums[0] = cells[0], and sums[e] adds the cells up to e * stride - phase, for whole cache lines
     * of sums. The cells are zeroed. The stride is 1, 2, 4 or 8, and less than n_cells. */
    void (*cumulate_cells)(int64_t *cells, ptrdiff_t n_cells, ptrdiff_t stride, ptrdiff_t phase,
                           int64_t *sums);

    /* out += sign * cells, for a multiple of eight. */
    void (*add_cells)(const int64_t *cells, int sign, ptrdiff_t n_cells, int64_t *out);

    /* Adds those of the listed rows' cells. */
    void (*add_moments)(const int32_t *rows, ptrdiff_t n_rows, const int64_t *cells, Moments *out);

    /* 256 * run + entry for the first cut with the top gain in (|G| - lasso)^2 / (H + ridge), to
     * float32 precision, or -1 if none gains. The gain is summed over up to MAX_CUT_NODES nodes, in
     * those where the cut leaves least_hessian on each side. */
    ptrdiff_t (*best_cut)(const int64_t *const *sums, const int64_t *totals, ptrdiff_t n_nodes,
                          const Cuts *cuts, ptrdiff_t n_cuts, double ridge, double lasso,
                          double least_hessian, float *top_gain);

    /* For a few values, since it compares all pairs. */
    void (*sort_distinct)(const uint32_t *values, ptrdiff_t count, uint32_t *sorted);

    /* Lists the left rows from the front of `out` and the right rows from its back, and counts the
     * left ones. orders[8 * sides] lists the clear bits of `sides`, then the set ones in reverse. */
    ptrdiff_t (*divide_rows)(const int32_t *rows, ptrdiff_t n_rows, const uint8_t *bins,
                             const uint8_t *goes_right, const uint8_t *orders, int32_t *out);

    /* For up to ROUTE_ROWS values: 0 for NaN, else 1 + the number of edges below the value. The
     * edges rise, and are padded with infinity to `size`, a multiple of 16 above their number.
     * `guide` holds them rounded down to float32, then every 16th of those, and so on. The first
     * level of up to GUIDE_TOP numbers is the last, and is a search tree: its root is entry 1, and
     * the children of entry k are 2 k and 2 k + 1. */
    void (*find_bins)(const double *values, ptrdiff_t n_values, const double *edges,
                      const float *guide, ptrdiff_t size, uint16_t *bins);

    /* The same for float32 values. */
    void (*find_float_bins)(const float *values, ptrdiff_t n_values, const float *guide,
                            ptrdiff_t size, uint16_t *bins);

    /* The leaf of each of ROUTE_ROWS rows, given their bins column by column and a tree's splits,
     * parents first. */
    void (*route)(const ByteNode *nodes, ptrdiff_t n_nodes, const uint8_t *sets,
                  const uint8_t *bins, uint8_t *leaves);

    /* values[i] = bins[rows[i] * stride] */
    Span (*gather_bins)(const uint16_t *bins, ptrdiff_t stride, const int32_t *rows,
                        ptrdiff_t n_rows, int32_t *values);

    /* Lists the samples whose value is at most `limit`, then the others. Both keep their order. */
    LeftSide (*divide_samples)(Samples samples, const int32_t *values, ptrdiff_t n_rows,
                               int32_t limit, Samples out);

    /* Candidate j sends left the rows whose value is at most values[j]. For up to 32 rows. */
    void (*sums_up_to)(const int32_t *values, ptrdiff_t n_rows, const Channel *channels,
                       ptrdiff_t n_channels, int32_t *left);

    /* Candidate j sends left bins 0 to j of each channel's histogram, which is zeroed. */
    void (*cumulate)(int32_t *histograms, ptrdiff_t n_channels, ptrdiff_t n_bins, int32_t *left);

    /* The first candidate with the top sum over channels of (left - left weight * mean)^2, divided
     * by the weights of both sides; -1 if none leaves least_weight on each. Of two channels only
     * the second is summed. The first n_weight_channels add up to the weight. */
    ptrdiff_t (*best_contrast)(const int32_t *left, const Channel *channels, ptrdiff_t n_channels,
                               ptrdiff_t n_weight_channels, ptrdiff_t n_candidates, int32_t weight,
                               int32_t least_weight, float *contrast);

    /* A "panel" holds PANEL_ROWS rows column by column: panel[j * PANEL_ROWS + i]. */

    /* The panel of (rows[i][j] * factors[i] - shift[j]) * scale. A row's values are `step` bytes
     * apart. */
    void (*pack_panel)(const char *const *rows, int is_float32, const double *factors,
                       ptrdiff_t step, ptrdiff_t n_columns, const double *shift, double scale,
                       float *panel);

    /* The squared norm of each row. */
    void (*panel_norms)(const float *panel, ptrdiff_t n_columns, float *row_norms);

    /* out[k * PANEL_ROWS + i] = |row i|^2 + norms[c] - 2 dot(row i, centres[c]), for c = chosen[k]. */
    void (*panel_distances)(const float *panel, const float *row_norms, ptrdiff_t n_columns,
                            const float *centres, ptrdiff_t stride, const float *norms,
                            const int32_t *chosen, ptrdiff_t n_chosen, float *out);

    /* Given such squares, each within slack * (row norm + itself): the place of each row's least, a
     * bound above its root, and one below the others' roots. Returns a bit for each row where the
     * bounds overlap. */
    uint32_t (*bound_nearest)(const float *distances, ptrdiff_t n_centres, const float *row_norms,
                              float slack, int32_t *nearest, float *upper, float *lower);

    /* out = (row * factor - shift) * scale. Returns its squared norm. */
    float (*round_row)(const void *row, int is_float32, double factor, ptrdiff_t count,
                       const double *shift, double scale, float *out);

    /* As panel_distances, for up to PANEL_ROWS rows that lie one after another, four at a time.
     * Rows and centres are padded with zeros to `stride`, a multiple of BUNDLE. */
    void (*row_distances)(const float *rows, const float *row_norms, ptrdiff_t n_rows,
                          ptrdiff_t stride, const float *centres, const float *norms,
                          const int32_t *chosen, ptrdiff_t n_chosen, Upcoming *upcoming,
                          float *out);

    /* total += weight * (row - origin). Returns |row - origin|^2. */
    double (*add_gap)(const void *row, int is_float32, const double *origin, double weight,
                      ptrdiff_t count, double *total);

    /* dot(row - origin, direction). */
    double (*gap_product)(const void *row, int is_float32, const double *origin,
                          const double *direction, ptrdiff_t count);

    /* sums[i] += the weighted roots of row i's distances. Those up to noise[i] count as zero. */
    void (*add_roots)(const float *distances, ptrdiff_t n_centres, const float *weights,
                      const float *noise, double *sums);

    double (*squared_distance)(const double *a, const double *b, ptrdiff_t count);

    /* out[i] = |factor (row i - mean)|^2. The factor is a diagonal, or a row-major lower triangle
     * with zero rows up to a multiple of four. `scratch` is as large as the panel. */
    void (*whitened_norms)(const double *panel, ptrdiff_t n_columns, const double *mean,
                           const double *factor, int is_diagonal, double *scratch, double *out);

    /* A "bundle" holds BUNDLE points column by column: bundle[j * BUNDLE + i]. */

    /* out[i * out_stride + p] = the sum over columns of the term of rows[i] and point p. Its bits
     * do not depend on i or p. */
    void (*pair_sums)(Term term, const float *const *rows, ptrdiff_t n_rows, const float *bundles,
                      ptrdiff_t n_bundles, ptrdiff_t n_columns, float *out, ptrdiff_t out_stride);

    /* Lists and counts the positions of the values that are at most `limit`. */
    ptrdiff_t (*list_up_to)(const float *values, ptrdiff_t count, float limit, int32_t *positions);

    /* Bit i is set where row i of a float64 panel is within a limit, in squared Euclidean or in
     * Manhattan distance. A box is the least value of each column, then the greatest. */
    uint32_t (*lanes_near_box)(int is_manhattan, const double *panel, ptrdiff_t n_columns,
                               const double *box, const double *limits);
    uint32_t (*lanes_near_point)(int is_manhattan, const double *panel, ptrdiff_t n_columns,
                                 const double *point, double limit, double *measures);

    /* force += factor * the weighted forces on `point` from the listed rows of `positions`, which
     * have an even width. The list is padded with valid rows. CURVE_PUSH takes the first rows,
     * a multiple of 32, without a list or weights. */
    void (*add_forces)(Law law, ptrdiff_t width, const Curve *curve, const float *point,
                       const float *positions, const int32_t *others, const float *weights,
                       ptrdiff_t count, float factor, float *force);

    /* With q = 1 / (1 + |gap|^2), adds to the bundle `out` three columns of the sums of
     * mass * q^2 * gap, then the sums of mass * q where the gap is not zero. The third axis counts
     * only if is_solid. */
    void (*repel_bundle)(const float *bundle, int is_solid, const Body *bodies, ptrdiff_t count,
                         float *out);

    /* Adds a unit mass to the 4 x 4 nodes around each point. */
    void (*spread_points)(const Grid *grid, const float *positions, ptrdiff_t count);

    /* Writes factor times the gradient of the spline at each point; returns its values' sum. */
    double (*read_slopes)(const Grid *grid, const float *positions, ptrdiff_t count, float factor,
                          float *slopes);

    double (*squared_distance_to_floats)(const double *a, const float *b, ptrdiff_t count);

    /* A "strip" holds lines of STRIP_BYTES. Each line has one lane for each of a few columns. */

    /* strip[i, j] = (source[i, j] - shift) * line_scale[i], in the source's own type. Meanwhile
     * as many bytes of `upcoming` are fetched into the cache. */
    void (*pack_strip)(const Window *source, const Adjustment *adjustment, char *strip,
                       const Window *upcoming);

    /* Scales each lane of a float32 strip to `norm`, and rounds it to 16 bits. Two lines become one
     * line of words. After the last come doubles: what one integer step is worth in each lane. */
    void (*round_strip)(const char *strip, ptrdiff_t n_lines, ptrdiff_t n_lanes, float norm,
                        char *words);

    /* out[m, j] += the sum over i of left[m, i] * strip[i, j], whose bits do not depend on m or j.
     * For WORDS, left is a transposed strip too. If it is the same one, only the upper triangle of
     * out is defined. */
    void (*add_strip_products)(Arithmetic arithmetic, const Window *left, const char *strip,
                               ptrdiff_t n_lanes, double *out, ptrdiff_t out_stride);

    /* `count` falling eigenvalues, after the `first` largest, of a tridiagonal matrix with a norm
     * under 1. squares[i] is that of the entry before diagonal[i]: 0 at first, then positive. */
    void (*bisect_eigenvalues)(const double *diagonal, const double *squares, ptrdiff_t size,
                               ptrdiff_t first, ptrdiff_t count, double *out);

    /* out[i] += dot(source[i] - shift, coef), for up to MOST_WINDOW_ROWS rows whose values are
     * adjacent along one axis. coef and out are padded to whole vectors, coef with zeros. */
    void (*add_window_dots)(const Window *source, const double *shift, const double *coef,
                            double *out);
} Kernels;

#endif
