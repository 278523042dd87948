/* Sums of one term per column, between rows and bundles of points. */
#include "table.h"
#include "vector.h"

#define BUNDLE_VECTORS (BUNDLE / F32_LANES)
#define PAIR_ROWS (BUNDLE_VECTORS > 2 ? 2 : 6)
/* A bundle in one vector would leave a tile waiting on its loads, so it takes two. */
#define PAIR_BUNDLES (BUNDLE_VECTORS == 1 ? 2 : 1)

INLINE void pair_tile(Term term, int n_rows, int n_bundles, const float *const *rows,
                      const float *bundle, ptrdiff_t n_columns, float *out, ptrdiff_t out_stride) {
    const int n_vectors = n_bundles * BUNDLE_VECTORS;
    const ptrdiff_t step = n_bundles > 1 ? BUNDLE * n_columns : F32_LANES;
    f32v sums[6][PAIR_BUNDLES * BUNDLE_VECTORS];
    const float *own[6];
    UNROLLED for (int i = 0; i < n_rows; i++) {
        own[i] = rows[i];
        UNROLLED for (int v = 0; v < n_vectors; v++) sums[i][v] = (f32v){0};
    }
    for (ptrdiff_t j = 0; j < n_columns; j++, bundle += BUNDLE)
        UNROLLED for (int i = 0; i < n_rows; i++)
            UNROLLED for (int v = 0; v < n_vectors; v++) {
                const f32v a = f32_load(bundle + v * step), b = f32_splat(own[i][j]);
                sums[i][v] = term == PRODUCT              ? f32_multiply_add(a, b, sums[i][v])
                             : term == SQUARED_DIFFERENCE ? f32_multiply_add(a - b, a - b, sums[i][v])
                                                          : sums[i][v] + f32_abs(a - b);
            }
    UNROLLED for (int i = 0; i < n_rows; i++)
        UNROLLED for (int v = 0; v < n_vectors; v++)
            f32_store(out + i * out_stride + v * F32_LANES, sums[i][v]);
}

INLINE void pair_strip(Term term, int n_rows, const float *const *rows, const float *bundles,
                       ptrdiff_t n_bundles, ptrdiff_t n_columns, float *out, ptrdiff_t out_stride) {
    ptrdiff_t b = 0;
#define TILES(count)                                                                          \
    for (; b + count <= n_bundles; b += count)                                                \
        pair_tile(term, n_rows, count, rows, bundles + b * BUNDLE * n_columns, n_columns,     \
                  out + b * BUNDLE, out_stride)
    TILES(PAIR_BUNDLES);
    if (PAIR_BUNDLES > 1) TILES(1);
#undef TILES
}

INLINE void pair_tiles(Term term, const float *const *rows, ptrdiff_t n_rows, const float *bundles,
                       ptrdiff_t n_bundles, ptrdiff_t n_columns, float *out, ptrdiff_t out_stride) {
    ptrdiff_t i = 0;
#define TILES(count)                                                                          \
    for (; i + count <= n_rows; i += count)                                                   \
        pair_strip(term, count, rows + i, bundles, n_bundles, n_columns, out + i * out_stride, \
                   out_stride)
    TILES(PAIR_ROWS);
    if (PAIR_ROWS > 4) TILES(4);
    TILES(2);
    TILES(1);
#undef TILES
}

static void pair_sums(Term term, const float *const *rows, ptrdiff_t n_rows, const float *bundles,
                      ptrdiff_t n_bundles, ptrdiff_t n_columns, float *out, ptrdiff_t out_stride) {
#define CASE(constant)                                                                        \
    if (term == constant)                                                                     \
        pair_tiles(constant, rows, n_rows, bundles, n_bundles, n_columns, out, out_stride)
    CASE(SQUARED_DIFFERENCE);
    CASE(ABSOLUTE_DIFFERENCE);
    CASE(PRODUCT);
#undef CASE
}

static ptrdiff_t list_up_to(const float *values, ptrdiff_t count, float limit, int32_t *positions) {
    ptrdiff_t n_listed = 0;
    for (ptrdiff_t first = 0; first < count; first += 64) {
        const ptrdiff_t length = lesser(count - first, 64);
        uint64_t bits = 0;
        for (int i = 0; i < length; i += F32_LANES)
            bits |= (uint64_t)i32_mask_bits(f32_load(values + first + i) <= limit) << i;
        for (bits &= ~(uint64_t)0 >> (64 - length); bits; bits &= bits - 1)
            positions[n_listed++] = (int32_t)first + __builtin_ctzll(bits);
    }
    return n_listed;
}
