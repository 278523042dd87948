/* Distances from a panel of PANEL_ROWS rows, stored column by column, so each row has a lane. */
#include "rows.h"
#include "table.h"
#include "vector.h"

#define PANEL_VECTORS (PANEL_ROWS / F32_LANES)

/* As many centres as leave registers for two vectors of sums each. */
#define TILE_CENTRES (VECTOR_BYTES == 64 ? 8 : 6)

INLINE void distance_tile(int n_centres, const float *panel, const float *row_norms,
                          ptrdiff_t n_columns, const float *centres, ptrdiff_t stride,
                          const float *norms, const int32_t *chosen, float *out) {
    f32v dots[TILE_CENTRES][2];
    const float *own[TILE_CENTRES];
    UNROLLED for (int k = 0; k < n_centres; k++) {
        dots[k][0] = dots[k][1] = (f32v){0};
        own[k] = centres + chosen[k] * stride;
    }
    for (ptrdiff_t j = 0; j < n_columns; j++, panel += PANEL_ROWS) {
        const f32v first = f32_load(panel), second = f32_load(panel + F32_LANES);
        UNROLLED for (int k = 0; k < n_centres; k++) {
            dots[k][0] += first * own[k][j];
            dots[k][1] += second * own[k][j];
        }
    }
    UNROLLED for (int k = 0; k < n_centres; k++)
        UNROLLED for (int v = 0; v < 2; v++)
            f32_store(out + k * PANEL_ROWS + v * F32_LANES,
                      f32_load(row_norms + v * F32_LANES) + norms[chosen[k]] - 2 * dots[k][v]);
}

static void panel_distances(const float *panel, const float *row_norms, ptrdiff_t n_columns,
                            const float *centres, ptrdiff_t stride, const float *norms,
                            const int32_t *chosen, ptrdiff_t n_chosen, float *out) {
    ptrdiff_t k = 0;
#define TILES(count)                                                                          \
    for (; k + count <= n_chosen; k += count)                                                 \
        for (int i = 0; i < PANEL_ROWS; i += 2 * F32_LANES)                                   \
            distance_tile(count, panel + i, row_norms + i, n_columns, centres, stride, norms, \
                          chosen + k, out + k * PANEL_ROWS + i)
    TILES(TILE_CENTRES);
    TILES(5);
    TILES(4);
    TILES(3);
    TILES(2);
    TILES(1);
#undef TILES
}

/* Writes one column for F64_LANES rows. */
INLINE void pack_values(f64v values, const double *factors, double shift, double scale, float *out) {
    values = f64_multiply_add(values, f64_load(factors), f64_splat(-shift)) * scale;
    const f32half narrow = __builtin_convertvector(values, f32half);
    memcpy(out, &narrow, sizeof narrow);
}

/* Contiguous rows, 16 bytes of each at a time. The last piece may overlap the one before it. */
INLINE void pack_by_pieces(int is_float32, const char *const *rows, const double *factors,
                           ptrdiff_t n_columns, const double *shift, double scale, float *panel) {
    const int size = is_float32 ? 4 : 8, width = 16 / size, n_rows = VECTOR_BYTES / size;
    for (int first = 0; first < PANEL_ROWS; first += n_rows)
        for (ptrdiff_t next = 0; next < n_columns; next += width) {
            const ptrdiff_t j = lesser(next, n_columns - width);
            /* The following rows are fetched meanwhile, a quarter of them with each piece. */
            UNROLLED for (int i = 0; i < (n_rows + 3) / 4; i++)
                prefetch_to_l2(rows[(first + n_rows + 4 * i + next / width % 4) % PANEL_ROWS] + j * size);
            f64v columns[4];
            load_transposed(rows + first, j * size, width, columns);
            UNROLLED for (int k = 0; k < width; k++)
                UNROLLED for (int i = 0; i < n_rows; i += F64_LANES)
                    pack_values(load_values(is_float32, columns + k, i), factors + first + i,
                                shift[j + k], scale, panel + (j + k) * PANEL_ROWS + first + i);
        }
}

/* Rows of any layout. Those that are `adjacent` in a column-major matrix share each load. */
INLINE void pack_by_values(int is_float32, int adjacent, const char *const *rows,
                           const double *factors, ptrdiff_t step, ptrdiff_t n_columns,
                           const double *shift, double scale, float *panel) {
    for (ptrdiff_t j = 0; j < n_columns; j++)
        for (int first = 0; first < PANEL_ROWS; first += F64_LANES) {
            f64v values = {0};
            if (adjacent) {
                __builtin_prefetch(rows[first] + j * step + PANEL_ROWS * (is_float32 ? 4 : 8));
                values = load_values(is_float32, rows[0] + j * step, first);
            } else
                UNROLLED for (int i = 0; i < F64_LANES; i++)
                    values[i] = load_value(is_float32, rows[first + i] + j * step, 0);
            pack_values(values, factors + first, shift[j], scale, panel + j * PANEL_ROWS + first);
        }
}

INLINE void pack_rows(int is_float32, const char *const *rows, const double *factors,
                      ptrdiff_t step, ptrdiff_t n_columns, const double *shift, double scale,
                      float *panel) {
    const ptrdiff_t size = is_float32 ? 4 : 8;
    int n_adjacent = 1;
    while (n_adjacent < PANEL_ROWS && rows[n_adjacent] - rows[0] == n_adjacent * size) n_adjacent++;
    if (step == size && n_columns * size >= 16)
        pack_by_pieces(is_float32, rows, factors, n_columns, shift, scale, panel);
    else if (n_adjacent == PANEL_ROWS)
        pack_by_values(is_float32, 1, rows, factors, step, n_columns, shift, scale, panel);
    else
        pack_by_values(is_float32, 0, rows, factors, step, n_columns, shift, scale, panel);
}

static void pack_panel(const char *const *rows, int is_float32, const double *factors,
                       ptrdiff_t step, ptrdiff_t n_columns, const double *shift, double scale,
                       float *panel) {
    if (is_float32) pack_rows(1, rows, factors, step, n_columns, shift, scale, panel);
    else pack_rows(0, rows, factors, step, n_columns, shift, scale, panel);
}

static void panel_norms(const float *panel, ptrdiff_t n_columns, float *row_norms) {
    f32v sums[PANEL_VECTORS] = {{0}};
    for (ptrdiff_t j = 0; j < n_columns; j++, panel += PANEL_ROWS)
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)
            sums[v] += f32_load(panel + v * F32_LANES) * f32_load(panel + v * F32_LANES);
    memcpy(row_norms, sums, sizeof sums);
}

static uint32_t bound_nearest(const float *distances, ptrdiff_t n_centres, const float *row_norms,
                              float slack, int32_t *nearest, float *upper, float *lower) {
    /* Outside this range, a square may have underflowed or overflowed. */
    const float tiny = 1e-30f, huge = 1e30f;
    uint32_t certain = 0;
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
        UNROLLED for (int v = 0; v < 2; v++) {
            const int at = i + v * F32_LANES;
            const f32v error = slack * f32_load(row_norms + at) + tiny;
            const f32v most = low[v] * (1 + slack) + error;
            const f32v least = f32_min(f32_splat(huge), next[v] * (1 - slack) - error);
            certain |= (uint32_t)i32_mask_bits((most > 0) & (most < least)) << at;
            f32_store(upper + at, f32_root(most));
            f32_store(lower + at, f32_root(least));
        }
    }
    return ~certain;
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
