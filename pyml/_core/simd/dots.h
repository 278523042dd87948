/* One weighted sum of each row, read in place. Both layouts give the bits of pack and add_dots. */
#include "pack.h"
#include "products.h"
#include "table.h"
#include "vector.h"

#define COLUMNS_AHEAD 4 /* whose short runs the hardware cannot foresee */

/* Up to a vector of adjacent values; the other lanes are zero. */
INLINE f64v read_some(const char *address, ptrdiff_t count, int is_float32) {
    const f64v bytes = load_first_bytes(address, count * (is_float32 ? 4 : 8));
    float singles[F32_LANES];
    f32_store(singles, (f32v)bytes);
    return is_float32 ? f64_load_floats(singles) : bytes;
}

INLINE void dots_by_row(Window source, const double *shift, const double *coef, double *out,
                        int is_float32) {
    const ptrdiff_t item = is_float32 ? 4 : 8, n_last = source.n_columns % F64_LANES;
    const ptrdiff_t whole = source.n_columns - n_last;
    const f64v last_shift = read_some((const char *)(shift + whole), n_last, 0);
    for (ptrdiff_t first = 0; first < source.n_rows; first += DOT_ROWS) {
        const char *rows[DOT_ROWS];
        f64v sums[DOT_ROWS] = {{0}};
        UNROLLED for (int i = 0; i < DOT_ROWS; i++)
            rows[i] = source.data + lesser(first + i, source.n_rows - 1) * source.row_stride;
#define ADD(values, j)                                                                        \
    UNROLLED for (int i = 0; i < DOT_ROWS; i++) {                                             \
        __builtin_prefetch(rows[i] + j * item + ahead);                                       \
        sums[i] = f64_multiply_add(values, f64_load(coef + j), sums[i]);                      \
    }
        const ptrdiff_t ahead = source.row_stride < PREFETCH_BYTES
                                    ? PREFETCH_BYTES + DOT_ROWS * source.row_stride
                                    : PREFETCH_BYTES;
        for (ptrdiff_t j = 0; j < whole; j += F64_LANES)
            ADD(read_adjacent(rows[i] + j * item, is_float32) - f64_load(shift + j), j);
        if (n_last) ADD(read_some(rows[i] + whole * item, n_last, is_float32) - last_shift, whole);
#undef ADD
        f64_add_four_sums(sums, out + first);
    }
}

/* Here lanes are rows, and sums[k] stands for lane k of the sums above. */
INLINE void dots_by_column(Window source, const double *shift, const double *coef, double *out,
                           int is_float32) {
    const ptrdiff_t item = is_float32 ? 4 : 8, n_last = source.n_rows % F64_LANES;
    const ptrdiff_t n_whole = source.n_rows / F64_LANES, n_vectors = n_whole + (n_last > 0);
    f64v sums[F64_LANES][MOST_WINDOW_ROWS / F64_LANES];
    for (int k = 0; k < F64_LANES; k++)
        for (ptrdiff_t v = 0; v < n_vectors; v++) sums[k][v] = (f64v){0};
    for (ptrdiff_t j = 0; j < source.n_columns; j++) {
        const char *values = source.data + j * source.column_stride;
        const f64v weight = f64_splat(coef[j]), own_shift = f64_splat(shift[j]);
        f64v *sum = sums[j % F64_LANES];
        for (; sum < sums[j % F64_LANES] + n_whole; sum++, values += F64_LANES * item) {
            __builtin_prefetch(values + COLUMNS_AHEAD * source.column_stride);
            *sum = f64_multiply_add(read_adjacent(values, is_float32) - own_shift, weight, *sum);
        }
        if (n_last)
            *sum = f64_multiply_add(read_some(values, n_last, is_float32) - own_shift, weight, *sum);
    }
    for (ptrdiff_t v = 0; v < n_vectors; v++) {
        f64v parts[4] = {{0}};
        UNROLLED for (int k = 0; k < F64_LANES; k++) parts[k % 4] += sums[k][v];
        double *target = out + v * F64_LANES;
        f64_store(target, f64_load(target) + ((parts[0] + parts[1]) + (parts[2] + parts[3])));
    }
}

static void add_window_dots(const Window *source, const double *shift, const double *coef,
                            double *out) {
    const int by_row = source->column_stride == (source->is_float32 ? 4 : 8);
    if (by_row && source->is_float32) dots_by_row(*source, shift, coef, out, 1);
    else if (by_row) dots_by_row(*source, shift, coef, out, 0);
    else if (source->is_float32) dots_by_column(*source, shift, coef, out, 1);
    else dots_by_column(*source, shift, coef, out, 0);
}
