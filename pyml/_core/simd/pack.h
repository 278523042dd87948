/* Copies a window of the user's matrix into a block, converting and centring on the way. */
#ifndef PYML_PACK_H
#define PYML_PACK_H

#include "table.h"
#include "vector.h"

#define PREFETCH_BYTES 1024

INLINE double read_value(const char *address, int is_float32) {
    return is_float32 ? *(const float *)address : *(const double *)address;
}

INLINE f64v read_adjacent(const char *address, int is_float32) {
    return is_float32 ? f64_load_floats((const float *)address) : f64_load((const double *)address);
}

INLINE f64v read_strided(const char *address, ptrdiff_t stride, int is_float32) {
    f64v values = {0};
    UNROLLED for (int lane = 0; lane < F64_LANES; lane++)
        values[lane] = read_value(address + lane * stride, is_float32);
    return values;
}

/* Fills the whole vectors of each row, following the source's order in memory. */
INLINE void pack_vectors(Window source, const double *shift, const double *row_scale,
                         double *block, ptrdiff_t stride, int is_float32) {
    const ptrdiff_t item = is_float32 ? 4 : 8, whole = source.n_columns / F64_LANES * F64_LANES;
    if (source.column_stride == item) {
        for (ptrdiff_t i = 0; i < source.n_rows; i++) {
            const char *row = source.data + i * source.row_stride;
            const double scale = row_scale ? row_scale[i] : 1.0;
            for (ptrdiff_t j = 0; j < whole; j += F64_LANES) {
                __builtin_prefetch(row + j * item + PREFETCH_BYTES);
                f64v values = read_adjacent(row + j * item, is_float32);
                f64_store(block + i * stride + j, (values - f64_load(shift + j)) * scale);
            }
        }
        return;
    }
    for (ptrdiff_t j = 0; j < whole; j += F64_LANES) {
        const char *columns = source.data + j * source.column_stride;
        const f64v column_shift = f64_load(shift + j);
        for (ptrdiff_t i = 0; i < source.n_rows; i++) {
            const char *first = columns + i * source.row_stride;
            /* The runs are too short for the hardware to foresee: ask for the next columns. */
            __builtin_prefetch(first + (F64_LANES + i % F64_LANES) * source.column_stride);
            f64v values = read_strided(first, source.column_stride, is_float32);
            f64_store(block + i * stride + j,
                      (values - column_shift) * (row_scale ? row_scale[i] : 1.0));
        }
    }
}

/* The columns after the whole vectors. In a narrow table that is all of them. */
INLINE void pack_remainder(Window source, const double *shift, const double *row_scale,
                           double *block, ptrdiff_t stride, int is_float32) {
    const ptrdiff_t item = is_float32 ? 4 : 8, whole = source.n_columns / F64_LANES * F64_LANES;
    ptrdiff_t first = 0;
    if (source.n_columns - whole > 1 && source.column_stride == item &&
        source.row_stride >= item) {
        /* A whole vector may be read as long as later rows lie beyond its end. */
        i64v is_used = {0};
        f64v last_shift = {0};
        for (ptrdiff_t j = whole; j < source.n_columns; j++)
            is_used[j - whole] = -1, last_shift[j - whole] = shift[j];
        const ptrdiff_t stop = source.n_rows - 1 - (F64_LANES * item - 1) / source.row_stride;
        for (; first < stop; first++) {
            const char *row = source.data + first * source.row_stride + whole * item;
            double *target = block + first * stride + whole;
            __builtin_prefetch(row + PREFETCH_BYTES);
            f64v values = f64_select(is_used, read_adjacent(row, is_float32), (f64v){0});
            values = (values - last_shift) * (row_scale ? row_scale[first] : 1.0);
            f64_store(target, f64_select(is_used, values, f64_load(target)));
        }
    }
    for (ptrdiff_t j = whole; j < source.n_columns; j++) {
        const char *column = source.data + j * source.column_stride;
        for (ptrdiff_t i = first; i < source.n_rows; i++) {
            double value = read_value(column + i * source.row_stride, is_float32);
            block[i * stride + j] = (value - shift[j]) * (row_scale ? row_scale[i] : 1.0);
        }
    }
}

static void pack(const Window *source, const double *shift, const double *row_scale,
                 double *block, ptrdiff_t stride) {
    if (source->is_float32) {
        pack_vectors(*source, shift, row_scale, block, stride, 1);
        pack_remainder(*source, shift, row_scale, block, stride, 1);
    } else {
        pack_vectors(*source, shift, row_scale, block, stride, 0);
        pack_remainder(*source, shift, row_scale, block, stride, 0);
    }
}

#endif
