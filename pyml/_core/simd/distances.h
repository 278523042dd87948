/* Distances from a panel of PANEL_ROWS rows, stored column by column, so each row has a lane. */
#include "table.h"
#include "vector.h"

#define PANEL_VECTORS (PANEL_ROWS / F32_LANES)

INLINE void distance_tile(int n_centres, const float *panel, const float *row_norms,
                          ptrdiff_t n_columns, const float *centres, const float *norms,
                          float *out) {
    f32v dots[6][2];
    UNROLLED for (int k = 0; k < n_centres; k++) dots[k][0] = dots[k][1] = (f32v){0};
    for (ptrdiff_t j = 0; j < n_columns; j++, panel += PANEL_ROWS) {
        const f32v first = f32_load(panel), second = f32_load(panel + F32_LANES);
        UNROLLED for (int k = 0; k < n_centres; k++) {
            dots[k][0] += first * centres[k * n_columns + j];
            dots[k][1] += second * centres[k * n_columns + j];
        }
    }
    UNROLLED for (int k = 0; k < n_centres; k++)
        UNROLLED for (int v = 0; v < 2; v++)
            f32_store(out + k * PANEL_ROWS + v * F32_LANES,
                      f32_load(row_norms + v * F32_LANES) + norms[k] - 2 * dots[k][v]);
}

static void panel_distances(const float *panel, const float *row_norms, ptrdiff_t n_columns,
                            const float *centres, const float *norms, ptrdiff_t n_centres,
                            float *out) {
    ptrdiff_t k = 0;
#define TILES(count)                                                                          \
    for (; k + count <= n_centres; k += count)                                                \
        for (int i = 0; i < PANEL_ROWS; i += 2 * F32_LANES)                                   \
            distance_tile(count, panel + i, row_norms + i, n_columns, centres + k * n_columns, \
                          norms + k, out + k * PANEL_ROWS + i)
    TILES(6);
    TILES(4);
    TILES(3);
    TILES(1);
#undef TILES
}

INLINE void pack_rows(const char *const *rows, int is_float32, ptrdiff_t step, ptrdiff_t n_columns,
                      const double *shift, double scale, float *panel) {
    typedef float eight __attribute__((vector_size(32)));
    for (int i = 0; i < PANEL_ROWS; i += 8) {
        const char *own[8];
        UNROLLED for (int lane = 0; lane < 8; lane++) own[lane] = rows[i + lane];
        for (ptrdiff_t j = 0; j < n_columns; j++) {
            /* The next eight rows are fetched meanwhile. */
            __builtin_prefetch(rows[(i + 8 + j % 8) % PANEL_ROWS] + j * step);
            float *out = panel + j * PANEL_ROWS + i;
            if (!is_float32) {
                UNROLLED for (int first = 0; first < 8; first += F64_LANES) {
                    f64v wide = {0};
                    UNROLLED for (int lane = 0; lane < F64_LANES; lane++)
                        wide[lane] = *(const double *)(own[first + lane] + j * step);
                    const f32half narrow = __builtin_convertvector((wide - shift[j]) * scale, f32half);
                    memcpy(out + first, &narrow, sizeof narrow);
                }
                continue;
            }
            /* The shift in two parts, so that the difference is rounded only about once. */
            const float high = (float)shift[j], low = (float)(shift[j] - high);
            eight values = {0};
            UNROLLED for (int lane = 0; lane < 8; lane++)
                values[lane] = *(const float *)(own[lane] + j * step);
            values = (values - high - low) * (float)scale;
            memcpy(out, &values, sizeof values);
        }
    }
}

static void pack_panel(const char *const *rows, int is_float32, ptrdiff_t step, ptrdiff_t n_columns,
                       const double *shift, double scale, float *panel) {
    if (is_float32) pack_rows(rows, 1, step, n_columns, shift, scale, panel);
    else pack_rows(rows, 0, step, n_columns, shift, scale, panel);
}

static void panel_norms(const float *panel, ptrdiff_t n_columns, float *row_norms) {
    f32v sums[PANEL_VECTORS] = {{0}};
    for (ptrdiff_t j = 0; j < n_columns; j++, panel += PANEL_ROWS)
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)
            sums[v] += f32_load(panel + v * F32_LANES) * f32_load(panel + v * F32_LANES);
    memcpy(row_norms, sums, sizeof sums);
}

static void nearest_two(const float *distances, ptrdiff_t n_centres, int32_t *nearest,
                        float *least, float *second) {
    for (int i = 0; i < PANEL_ROWS; i += 2 * F32_LANES) {
        f32v low[2], next[2];
        i32v position[2] = {{0}};
        UNROLLED for (int v = 0; v < 2; v++) low[v] = next[v] = (f32v){0} + __builtin_inff();
        for (int32_t k = 0; k < n_centres; k++)
            UNROLLED for (int v = 0; v < 2; v++) {
                const f32v distance = f32_load(distances + k * PANEL_ROWS + i + v * F32_LANES);
                position[v] ^= (position[v] ^ k) & (distance < low[v]);
                next[v] = f32_min(f32_max(distance, low[v]), next[v]);
                low[v] = f32_min(distance, low[v]);
            }
        memcpy(nearest + i, position, sizeof position);
        memcpy(least + i, low, sizeof low);
        memcpy(second + i, next, sizeof next);
    }
}

static void add_roots(const float *distances, ptrdiff_t n_centres, const float *weights,
                      const float *noise, double *sums) {
    f32v totals[PANEL_VECTORS] = {{0}};
    for (ptrdiff_t k = 0; k < n_centres; k++, distances += PANEL_ROWS)
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
            const f32v square = f32_load(distances + v * F32_LANES);
            const i32v is_real = square > f32_load(noise + v * F32_LANES);
            totals[v] += weights[k] * f32_root((f32v)((i32v)square & is_real));
        }
    UNROLLED for (int i = 0; i < PANEL_ROWS; i++) sums[i] += totals[i / F32_LANES][i % F32_LANES];
}

INLINE double sum_of_squared_gaps(int is_float32, const double *a, const void *b, ptrdiff_t count) {
    const float *singles = b;
    const double *doubles = b;
    f64v sums[4] = {{0}};
    ptrdiff_t j = 0;
#define ADD(k)                                                                                \
    {                                                                                         \
        const f64v gap =                                                                      \
            f64_load(a + j) - (is_float32 ? f64_load_floats(singles + j) : f64_load(doubles + j)); \
        sums[k] = f64_multiply_add(gap, gap, sums[k]), j += F64_LANES;                        \
    }
    while (j + 4 * F64_LANES <= count) UNROLLED for (int k = 0; k < 4; k++) ADD(k);
    while (j + F64_LANES <= count) ADD(0);
#undef ADD
    double total = f64_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; j < count; j++) {
        const double gap = a[j] - (is_float32 ? singles[j] : doubles[j]);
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
