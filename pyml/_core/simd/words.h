/* A Gram matrix from 16-bit integers, which multiply twice as fast as float32. */
#include "table.h"
#include "vector.h"

#define WORD_VECTORS (BUNDLE / F32_LANES)
#define WORD_TILE_ROWS (8 / WORD_VECTORS)

static void round_to_words(const double *block, ptrdiff_t stride, const double *row_scale,
                           const double *column_scale, int32_t *bundle) {
    typedef int32_t narrow __attribute__((vector_size(VECTOR_BYTES / 2)));
    for (ptrdiff_t i = 0; i < WORD_ROWS; i += 2, block += 2 * stride, bundle += BUNDLE)
        UNROLLED for (int j = 0; j < BUNDLE; j += F64_LANES) {
            const f64v scale = f64_load(column_scale + j);
            const f64v low = f64_load(block + j) * row_scale[i] * scale + ROUNDER;
            const f64v high = f64_load(block + stride + j) * row_scale[i + 1] * scale + ROUNDER;
            const narrow words =
                __builtin_convertvector(((u64v)low & 0xffff) | (u64v)high << 16, narrow);
            memcpy(bundle + j, &words, sizeof words);
        }
}

static void add_word_products(const int32_t *left, const double *left_units, const int32_t *right,
                              const double *right_units, double *out, ptrdiff_t out_stride) {
    for (int first = 0; first < BUNDLE; first += WORD_TILE_ROWS) {
        i32v sums[WORD_TILE_ROWS][WORD_VECTORS] = {{{0}}};
        for (int i = 0; i < WORD_ROWS / 2 * BUNDLE; i += BUNDLE)
            UNROLLED for (int m = 0; m < WORD_TILE_ROWS; m++)
                UNROLLED for (int v = 0; v < WORD_VECTORS; v++)
                    sums[m][v] += i16_pair_products((i32v){0} + left[i + first + m],
                                                    i32_load(right + i + v * F32_LANES));
        int32_t totals[WORD_TILE_ROWS][BUNDLE];
        memcpy(totals, sums, sizeof totals);
        for (int m = 0; m < WORD_TILE_ROWS; m++)
            UNROLLED for (int j = 0; j < BUNDLE; j += F64_LANES) {
                double *target = out + (first + m) * out_stride + j;
                const f64v units = left_units[first + m] * f64_load(right_units + j);
                f64_store(target, f64_load(target) + units * f64_load_integers(totals[m] + j));
            }
    }
}
