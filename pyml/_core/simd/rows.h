/* Distances, products and sums with the vectors along a row, of float32 or float64. */
#ifndef PYML_ROWS_H
#define PYML_ROWS_H

#include "table.h"
#include "vector.h"

INLINE f64v load_values(int is_float32, const void *values, ptrdiff_t first) {
    return is_float32 ? f64_load_floats((const float *)values + first)
                      : f64_load((const double *)values + first);
}

INLINE double load_value(int is_float32, const void *values, ptrdiff_t j) {
    return is_float32 ? ((const float *)values)[j] : ((const double *)values)[j];
}

INLINE double sum_of_squared_gaps(int is_float32, const double *a, const void *b, ptrdiff_t count) {
    f64v sums[4] = {{0}};
    ptrdiff_t j = 0;
#define ADD(k)                                                                                \
    {                                                                                         \
        const f64v gap = f64_load(a + j) - load_values(is_float32, b, j);                     \
        sums[k] = f64_multiply_add(gap, gap, sums[k]), j += F64_LANES;                        \
    }
    while (j + 4 * F64_LANES <= count) UNROLLED for (int k = 0; k < 4; k++) ADD(k);
    while (j + F64_LANES <= count) ADD(0);
#undef ADD
    double total = f64_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; j < count; j++) {
        const double gap = a[j] - load_value(is_float32, b, j);
        total += gap * gap;
    }
    return total;
}

static double squared_distance(const double *a, const double *b, ptrdiff_t count) {
    return sum_of_squared_gaps(0, a, b, count);
}

static double squared_distance_to_floats(const double *a, const float *b, ptrdiff_t count) {
    return sum_of_squared_gaps(1, a, b, count);
}

/* With a `total`, the gap is added to it and is its own direction. */
INLINE double along_gap(int is_float32, int has_total, const void *row, const double *origin,
                        const double *direction, double weight, ptrdiff_t count, double *total) {
    f64v sums[4] = {{0}};
    ptrdiff_t j = 0;
#define ADD(k)                                                                                \
    {                                                                                         \
        const f64v gap = load_values(is_float32, row, j) - f64_load(origin + j);              \
        if (has_total)                                                                        \
            f64_store(total + j, f64_multiply_add(gap, f64_splat(weight), f64_load(total + j))); \
        sums[k] = f64_multiply_add(gap, has_total ? gap : f64_load(direction + j), sums[k]);  \
        j += F64_LANES;                                                                       \
    }
    while (j + 4 * F64_LANES <= count) UNROLLED for (int k = 0; k < 4; k++) ADD(k);
    while (j + F64_LANES <= count) ADD(0);
#undef ADD
    double sum = j ? f64_sum((sums[0] + sums[1]) + (sums[2] + sums[3])) : 0;
    /* A fixed bound keeps the compiler from setting up a vector loop for these few. */
    UNROLLED for (int left = 1; left < F64_LANES; left++, j++) {
        if (j == count) break;
        const double gap = load_value(is_float32, row, j) - origin[j];
        if (has_total) total[j] += weight * gap;
        sum += gap * (has_total ? gap : direction[j]);
    }
    return sum;
}

static double add_gap(const void *row, int is_float32, const double *origin, double weight,
                      ptrdiff_t count, double *total) {
    return is_float32 ? along_gap(1, 1, row, origin, NULL, weight, count, total)
                      : along_gap(0, 1, row, origin, NULL, weight, count, total);
}

static double gap_product(const void *row, int is_float32, const double *origin,
                          const double *direction, ptrdiff_t count) {
    return is_float32 ? along_gap(1, 0, row, origin, direction, 0, count, NULL)
                      : along_gap(0, 0, row, origin, direction, 0, count, NULL);
}

INLINE float round_values(int is_float32, const void *row, double factor, ptrdiff_t count,
                          const double *shift, double scale, float *out) {
    f64v squares[4] = {{0}};
    ptrdiff_t j = 0;
#define ROUND(k)                                                                              \
    {                                                                                         \
        const f64v values = scale * f64_multiply_add(load_values(is_float32, row, j),         \
                                                     f64_splat(factor), -f64_load(shift + j)); \
        const f32half narrow = __builtin_convertvector(values, f32half);                      \
        memcpy(out + j, &narrow, sizeof narrow);                                              \
        squares[k] = f64_multiply_add(values, values, squares[k]), j += F64_LANES;            \
    }
    while (j + 4 * F64_LANES <= count) UNROLLED for (int k = 0; k < 4; k++) ROUND(k);
    while (j + F64_LANES <= count) ROUND(0);
#undef ROUND
    double norm = f64_sum((squares[0] + squares[1]) + (squares[2] + squares[3]));
    UNROLLED for (int left = 1; left < F64_LANES; left++, j++) {
        if (j == count) break;
        const double value = scale * (load_value(is_float32, row, j) * factor - shift[j]);
        out[j] = (float)value, norm += value * value;
    }
    return (float)norm;
}

static float round_row(const void *row, int is_float32, double factor, ptrdiff_t count,
                       const double *shift, double scale, float *out) {
    return is_float32 ? round_values(1, row, factor, count, shift, scale, out)
                      : round_values(0, row, factor, count, shift, scale, out);
}

/* With four rows, as many centres as leave registers for the operands. */
#define ROW_TILE_CENTRES (VECTOR_BYTES == 64 ? 6 : 3)

INLINE void row_tile(int n_centres, const float *rows, const float *row_norms, ptrdiff_t stride,
                     const float *centres, const float *norms, const int32_t *chosen,
                     const char *upcoming, ptrdiff_t item_size, float *out) {
    f32v dots[ROW_TILE_CENTRES][4];
    const float *own[ROW_TILE_CENTRES];
    UNROLLED for (int k = 0; k < n_centres; k++) {
        own[k] = centres + chosen[k] * stride;
        UNROLLED for (int i = 0; i < 4; i++) dots[k][i] = (f32v){0};
    }
    for (ptrdiff_t j = 0; j < stride; j += F32_LANES) {
        prefetch_to_l2(upcoming + j * item_size);
        prefetch_to_l2(upcoming + j * item_size + (item_size - 4) * F32_LANES);
        f32v values[4];
        UNROLLED for (int i = 0; i < 4; i++) values[i] = f32_load(rows + i * stride + j);
        UNROLLED for (int k = 0; k < n_centres; k++) {
            const f32v centre = f32_load(own[k] + j);
            UNROLLED for (int i = 0; i < 4; i++) dots[k][i] += values[i] * centre;
        }
    }
    UNROLLED for (int k = 0; k < n_centres; k++) {
        f32quad squares;
        memcpy(&squares, row_norms, sizeof squares);
        squares = squares + norms[chosen[k]] - 2 * f32_four_sums(dots[k]);
        memcpy(out + k * PANEL_ROWS, &squares, sizeof squares);
    }
}

static void row_distances(const float *rows, const float *row_norms, ptrdiff_t n_rows,
                          ptrdiff_t stride, const float *centres, const float *norms,
                          const int32_t *chosen, ptrdiff_t n_chosen, Upcoming *upcoming,
                          float *out) {
    ptrdiff_t k = 0;
#define TILES(size)                                                                           \
    for (; k + size <= n_chosen; k += size)                                                   \
        for (ptrdiff_t i = 0; i < n_rows; i += 4) {                                           \
            const int is_due = upcoming->next < upcoming->count;                              \
            row_tile(size, rows + i * stride, row_norms + i, stride, centres, norms, chosen + k, \
                     is_due ? upcoming->rows[upcoming->next++] : (const char *)rows,          \
                     is_due ? upcoming->item_size : 0, out + k * PANEL_ROWS + i);             \
        }
    TILES(ROW_TILE_CENTRES);
    if (ROW_TILE_CENTRES > 4) {
        TILES(ROW_TILE_CENTRES - 2);
        TILES(3);
    }
    TILES(2);
    TILES(1);
#undef TILES
}

#endif
