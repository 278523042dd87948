/* Matrix products on a packed block, from register tiles. */
#ifndef PYML_PRODUCTS_H
#define PYML_PRODUCTS_H

#include "table.h"
#include "vector.h"

/* Twelve accumulators fill sixteen registers; twenty-four fill AVX-512's thirty-two. */
#define TILE_ROWS (F64_LANES == 8 ? 8 : 4)
#define TILE_VECTORS 3
#define DOT_ROWS 4
#define LONG_TILE_VECTORS 8

/* out[m, :] += sum over i of left[m * left_step + i * left_stride] * right[i, :] */
INLINE void outer_tile(int n_out, int n_vectors, const double *left, ptrdiff_t left_step,
                       ptrdiff_t left_stride, const double *right, ptrdiff_t stride,
                       ptrdiff_t n_rows, double *out, ptrdiff_t out_stride) {
    f64v sums[TILE_ROWS][LONG_TILE_VECTORS];
    UNROLLED for (int m = 0; m < n_out; m++)
        UNROLLED for (int v = 0; v < n_vectors; v++) sums[m][v] = (f64v){0};
    for (ptrdiff_t i = 0; i < n_rows; i++, left += left_stride, right += stride) {
        UNROLLED for (int m = 0; m < n_out; m++) {
            f64v factor = f64_splat(left[m * left_step]);
            UNROLLED for (int v = 0; v < n_vectors; v++)
                sums[m][v] = f64_multiply_add(factor, f64_load(right + v * F64_LANES), sums[m][v]);
        }
    }
    UNROLLED for (int m = 0; m < n_out; m++)
        UNROLLED for (int v = 0; v < n_vectors; v++) {
            double *target = out + m * out_stride + v * F64_LANES;
            f64_store(target, f64_load(target) + sums[m][v]);
        }
}

/* Covers n_vectors with tiles. One-vector tiles wait on latency, so four are split as 2 + 2. */
INLINE void outer_strip(int n_out, ptrdiff_t n_vectors, const double *left, ptrdiff_t left_step,
                        ptrdiff_t left_stride, const double *right, ptrdiff_t stride,
                        ptrdiff_t n_rows, double *out, ptrdiff_t out_stride) {
#define TILE(width)                                                                           \
    (outer_tile(n_out, width, left, left_step, left_stride, right, stride, n_rows, out,       \
                out_stride),                                                                  \
     n_vectors -= width, right += width * F64_LANES, out += width * F64_LANES)
    while (n_out == 1 && n_vectors >= LONG_TILE_VECTORS) TILE(LONG_TILE_VECTORS);
    while (n_vectors >= TILE_VECTORS && n_vectors != 4) TILE(TILE_VECTORS);
    while (n_vectors >= 2) TILE(2);
    if (n_vectors) TILE(1);
#undef TILE
}

static void add_combinations(const double *block, ptrdiff_t stride, ptrdiff_t n_rows,
                             ptrdiff_t n_columns, const double *factors, ptrdiff_t factor_stride,
                             ptrdiff_t n_outputs, double *out, ptrdiff_t out_stride) {
    ptrdiff_t k = 0;
#define STRIPS(height)                                                                        \
    for (; k + height <= n_outputs; k += height)                                              \
        outer_strip(height, f64_vectors_for(n_columns), factors + k * factor_stride,          \
                    factor_stride, 1, block, stride, n_rows, out + k * out_stride, out_stride)
    STRIPS(4);
    STRIPS(2);
    STRIPS(1);
#undef STRIPS
}

/* Walks the cache lines of a window, so that a kernel can fetch a few between its tiles. */
typedef struct {
    const char *run;
    ptrdiff_t offset, run_bytes, run_stride, runs_left;
} Prefetcher;

INLINE Prefetcher prefetcher_for(const Window *w) {
    const ptrdiff_t item = w->is_float32 ? 4 : 8;
    if (w->column_stride == item)
        return (Prefetcher){w->data, 0, w->n_columns * item, w->row_stride, w->n_rows};
    return (Prefetcher){w->data, 0, w->n_rows * item, w->column_stride, w->n_columns};
}

INLINE void prefetch_lines(Prefetcher *p, ptrdiff_t count) {
    for (; count > 0 && p->runs_left > 0; count--) {
        prefetch_to_l2(p->run + p->offset);
        p->offset += CACHE_LINE;
        if (p->offset >= p->run_bytes) p->offset = 0, p->run += p->run_stride, p->runs_left--;
    }
}

static void add_gram(const double *block, ptrdiff_t stride, ptrdiff_t n_rows, ptrdiff_t n_columns,
                     double *out, const Window *upcoming) {
    const ptrdiff_t n_vectors = f64_vectors_for(n_columns);
    const ptrdiff_t n_tiles = 1 + n_vectors * n_columns / (2 * TILE_ROWS * TILE_VECTORS);
    Prefetcher ahead = prefetcher_for(upcoming);
    const ptrdiff_t lines_per_tile =
        1 + ahead.runs_left * (1 + ahead.run_bytes / CACHE_LINE) / n_tiles;
    for (ptrdiff_t first = 0; first < n_columns; first += TILE_ROWS) {
        ptrdiff_t v = first / F64_LANES;
        while (v < n_vectors) {
            const ptrdiff_t width = n_vectors - v == 4 ? 2 : lesser(n_vectors - v, TILE_VECTORS);
            prefetch_lines(&ahead, lines_per_tile);
            outer_strip(TILE_ROWS, width, block + first, 1, stride, block + v * F64_LANES, stride,
                        n_rows, out + first * stride + v * F64_LANES, stride);
            v += width;
        }
    }
}

INLINE void dot_tile(int n_out, const double *rows, ptrdiff_t stride, ptrdiff_t n_columns,
                     const double *coef, ptrdiff_t coef_stride, double *out, ptrdiff_t out_stride) {
    f64v sums[TILE_VECTORS][DOT_ROWS];
    UNROLLED for (int k = 0; k < n_out; k++)
        UNROLLED for (int i = 0; i < DOT_ROWS; i++) sums[k][i] = (f64v){0};
    for (ptrdiff_t j = 0; j < n_columns; j += F64_LANES)
        UNROLLED for (int i = 0; i < DOT_ROWS; i++) {
            f64v values = f64_load(rows + i * stride + j);
            UNROLLED for (int k = 0; k < n_out; k++)
                sums[k][i] =
                    f64_multiply_add(values, f64_load(coef + k * coef_stride + j), sums[k][i]);
        }
    UNROLLED for (int k = 0; k < n_out; k++) f64_add_four_sums(sums[k], out + k * out_stride);
}

static void add_dots(const double *block, ptrdiff_t stride, ptrdiff_t n_rows, ptrdiff_t n_columns,
                     const double *coef, ptrdiff_t coef_stride, ptrdiff_t n_outputs,
                     double *out, ptrdiff_t out_stride) {
    ptrdiff_t k = 0;
#define OUTPUTS(count)                                                                        \
    for (; k + count <= n_outputs && (count != 3 || n_outputs - k != 4); k += count)          \
        for (ptrdiff_t i = 0; i < n_rows; i += DOT_ROWS)                                      \
            dot_tile(count, block + i * stride, stride, n_columns, coef + k * coef_stride,    \
                     coef_stride, out + k * out_stride + i, out_stride)
    OUTPUTS(TILE_VECTORS);
    OUTPUTS(2);
    OUTPUTS(1);
#undef OUTPUTS
}

INLINE void sparse_tile(int n_vectors, const double *values, const int32_t *indices,
                        ptrdiff_t n_entries, const double *table, ptrdiff_t stride, double *out) {
    f64v sums[4] = {{0}};
    for (ptrdiff_t i = 0; i < n_entries; i++)
        UNROLLED for (int v = 0; v < n_vectors; v++)
            sums[v] = f64_multiply_add(f64_splat(values[i]),
                                       f64_load(table + indices[i] * stride + v * F64_LANES), sums[v]);
    UNROLLED for (int v = 0; v < n_vectors; v++) f64_store(out + v * F64_LANES, sums[v]);
}

static void combine_rows(const double *values, const int32_t *indices, ptrdiff_t n_entries,
                         const double *table, ptrdiff_t stride, ptrdiff_t count, double *out) {
    ptrdiff_t j = 0;
#define TILES(width)                                                                          \
    for (; j + (width - 1) * F64_LANES < count; j += width * F64_LANES)                       \
        sparse_tile(width, values, indices, n_entries, table + j, stride, out + j)
    TILES(4);
    TILES(2);
    TILES(1);
#undef TILES
}

static void add_scaled(double factor, const double *source, double *target, ptrdiff_t count) {
    ptrdiff_t j = 0;
    for (; j + F64_LANES <= count; j += F64_LANES)
        f64_store(target + j,
                  f64_multiply_add(f64_splat(factor), f64_load(source + j), f64_load(target + j)));
    for (; j < count; j++) target[j] += factor * source[j];
}

#endif
