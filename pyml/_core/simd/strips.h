/* Matrix products from strips, in float64, in float32, or in 16-bit integers, which multiply twice
 * as fast again. All three travel as f64v, so that each step is written once. */
#include "products.h"
#include "table.h"
#include "vector.h"

#define FLOAT_ROUNDER 0x1.8p23f
#define LEAST_SQUARES 1e-35f /* under this, a float32 sum of squares may have lost its terms */

INLINE ptrdiff_t item_bytes(Arithmetic arithmetic) { return arithmetic == DOUBLES ? 8 : 4; }

INLINE f64v splat_item(Arithmetic arithmetic, const char *address) {
    return arithmetic == DOUBLES   ? f64_splat(*(const double *)address)
           : arithmetic == SINGLES ? (f64v)f32_splat(*(const float *)address)
                                   : (f64v)((i32v){0} + *(const int32_t *)address);
}

INLINE f64v subtract(Arithmetic arithmetic, f64v a, f64v b) {
    return arithmetic == DOUBLES ? a - b : (f64v)((f32v)a - (f32v)b);
}

INLINE f64v multiply(Arithmetic arithmetic, f64v a, f64v b) {
    return arithmetic == DOUBLES ? a * b : (f64v)((f32v)a * (f32v)b);
}

INLINE void store_adjusted(Arithmetic arithmetic, Adjustment by, f64v values, f64v lane_shift,
                           ptrdiff_t line, char *lanes) {
    const ptrdiff_t at = line * item_bytes(arithmetic);
    values = subtract(arithmetic, values,
                      by.line_shift ? splat_item(arithmetic, by.line_shift + at) : lane_shift);
    if (by.line_scale)
        values = multiply(arithmetic, values, splat_item(arithmetic, by.line_scale + at));
    f64_store((double *)(lanes + line * STRIP_BYTES), values);
}

/* Fills one vector of every line. The source has no more columns than the vector has lanes. */
INLINE void pack_lanes(Arithmetic arithmetic, Window source, Adjustment by, char *lanes,
                       Prefetcher *ahead) {
    const ptrdiff_t item = item_bytes(arithmetic), n_bytes = source.n_columns * item;
    const int n_lanes = VECTOR_BYTES / item, side = 16 / item;
    const f64v shift = by.lane_shift ? load_first_bytes(by.lane_shift, n_bytes) : (f64v){0};
    ptrdiff_t i = 0;
    if (source.column_stride == item) {
        for (const char *row = source.data; i < source.n_rows; i++, row += source.row_stride) {
            prefetch_lines(ahead, 1);
            store_adjusted(arithmetic, by, load_first_bytes(row, n_bytes), shift, i, lanes);
        }
        return;
    }
    const char *columns[F32_LANES];
    UNROLLED for (int lane = 0; lane < n_lanes; lane++)
        columns[lane] = source.data + lesser(lane, source.n_columns - 1) * source.column_stride;
    for (; source.row_stride == item && i + side <= source.n_rows; i += side) {
        f64v lines[4];
        load_transposed(columns, i * item, side, lines);
        UNROLLED for (int k = 0; k < side; k++) {
            prefetch_lines(ahead, 1);
            store_adjusted(arithmetic, by, lines[k], shift, i + k, lanes);
        }
    }
    for (; i < source.n_rows; i++) {
        f64v doubles = {0};
        f32v singles = {0};
        UNROLLED for (int lane = 0; lane < n_lanes; lane++) {
            const char *address = columns[lane] + i * source.row_stride;
            if (arithmetic == DOUBLES) doubles[lane] = *(const double *)address;
            else singles[lane] = *(const float *)address;
        }
        store_adjusted(arithmetic, by, arithmetic == DOUBLES ? doubles : (f64v)singles, shift, i,
                       lanes);
    }
}

static void pack_strip(const Window *source, const Adjustment *adjustment, char *strip,
                       const Window *upcoming) {
    Prefetcher ahead = prefetcher_for(upcoming);
    const ptrdiff_t item = source->is_float32 ? 4 : 8, n_lanes = VECTOR_BYTES / item;
    for (ptrdiff_t first = 0; first < source->n_columns; first += n_lanes) {
        Window part = *source;
        Adjustment by = *adjustment;
        part.data += first * part.column_stride;
        part.n_columns = lesser(part.n_columns - first, n_lanes);
        if (by.lane_shift) by.lane_shift += first * item;
        if (part.is_float32) pack_lanes(SINGLES, part, by, strip + first * item, &ahead);
        else pack_lanes(DOUBLES, part, by, strip + first * item, &ahead);
    }
}

static void round_strip(const char *strip, ptrdiff_t n_lines, ptrdiff_t n_lanes, float norm,
                        char *words) {
    const ptrdiff_t stride = STRIP_BYTES / 4, n_pairs = (n_lines + 1) / 2;
    double *units = (double *)(words + n_pairs * STRIP_BYTES);
    for (ptrdiff_t j = 0; j < n_lanes; j += F32_LANES) {
        const float *lanes = (const float *)strip + j;
        f32v squares = {0};
        for (ptrdiff_t i = 0; i < n_lines; i++)
            squares += f32_load(lanes + i * stride) * f32_load(lanes + i * stride);
        const f32v unit = f32_root(squares) / norm;
        const f32v scale = f32_select(squares < LEAST_SQUARES, (f32v){0}, 1 / unit);
        UNROLLED for (int lane = 0; lane < F32_LANES; lane++) units[j + lane] = unit[lane];
        for (ptrdiff_t i = 0; i < n_lines; i += 2) {
            const f32v next = i + 1 < n_lines ? f32_load(lanes + (i + 1) * stride) : (f32v){0};
            const u32v low = (u32v)(f32_load(lanes + i * stride) * scale + FLOAT_ROUNDER);
            const u32v high = (u32v)(next * scale + FLOAT_ROUNDER);
            i32_store((int32_t *)words + i / 2 * stride + j, (i32v)((low & 0xffff) | high << 16));
        }
    }
}

typedef struct {
    Window left;
    const char *strip;
    double *out;
    ptrdiff_t out_stride;
} StripProduct;

/* out[row, lane:] += sums, which stand for integer steps if they are WORDS. */
INLINE void add_sums(Arithmetic arithmetic, const StripProduct *p, ptrdiff_t row, ptrdiff_t lane,
                     const void *sums) {
    const ptrdiff_t units_at = p->left.n_columns * STRIP_BYTES;
    UNROLLED for (int j = 0; j < VECTOR_BYTES / item_bytes(arithmetic); j += F64_LANES) {
        double *target = p->out + row * p->out_stride + lane + j;
        f64v terms = arithmetic == DOUBLES   ? f64_load(sums)
                     : arithmetic == SINGLES ? f64_load_floats((const float *)sums + j)
                                             : f64_load_integers((const int32_t *)sums + j);
        if (arithmetic == WORDS)
            terms *= ((const double *)(p->left.data + units_at))[row] *
                     f64_load((const double *)(p->strip + units_at) + lane + j);
        f64_store(target, f64_load(target) + terms);
    }
}

INLINE void strip_tile(Arithmetic arithmetic, int n_out, int n_vectors, const StripProduct *p,
                       ptrdiff_t row, ptrdiff_t vector) {
    const ptrdiff_t step = p->left.row_stride, advance = p->left.column_stride;
    const char *left = p->left.data + row * step, *line = p->strip + vector * VECTOR_BYTES;
    const char *end = line + p->left.n_columns * STRIP_BYTES;
    /* Only one of these is used. Sums that were cast from one type would not stay in registers. */
    f64v doubles[TILE_ROWS][TILE_VECTORS];
    f32v singles[TILE_ROWS][TILE_VECTORS];
    i32v words[TILE_ROWS][TILE_VECTORS];
#define EACH_SUM                                                                              \
    UNROLLED for (int m = 0; m < n_out; m++) UNROLLED for (int v = 0; v < n_vectors; v++)
    EACH_SUM doubles[m][v] = (f64v){0}, singles[m][v] = (f32v){0}, words[m][v] = (i32v){0};
    for (; line != end; line += STRIP_BYTES, left += advance)
        EACH_SUM {
            const f64v a = splat_item(arithmetic, left + m * step);
            const f64v b = f64_load((const double *)line + v * F64_LANES);
            if (arithmetic == DOUBLES) doubles[m][v] = f64_multiply_add(a, b, doubles[m][v]);
            else if (arithmetic == WORDS) words[m][v] += i16_pair_products((i32v)a, (i32v)b);
            else singles[m][v] = f32_multiply_add((f32v)a, (f32v)b, singles[m][v]);
        }
    EACH_SUM {
        double as_doubles[F64_LANES];
        float as_singles[F32_LANES];
        int32_t as_words[F32_LANES];
        const ptrdiff_t lane = (vector + v) * (VECTOR_BYTES / item_bytes(arithmetic));
        f64_store(as_doubles, doubles[m][v]);
        f32_store(as_singles, singles[m][v]);
        i32_store(as_words, words[m][v]);
        add_sums(arithmetic, p, row + m, lane,
                 arithmetic == DOUBLES   ? (void *)as_doubles
                 : arithmetic == SINGLES ? (void *)as_singles
                                         : (void *)as_words);
    }
#undef EACH_SUM
}

INLINE void strip_tiles(Arithmetic arithmetic, const StripProduct *p, ptrdiff_t n_lanes) {
    const ptrdiff_t lanes = VECTOR_BYTES / item_bytes(arithmetic);
    const ptrdiff_t n_vectors = (n_lanes + lanes - 1) / lanes;
    ptrdiff_t row = 0;
#define TILES(height)                                                                         \
    for (; row + height <= p->left.n_rows; row += height) {                                   \
        ptrdiff_t v = p->left.data == p->strip ? row / lanes : 0;                             \
        for (; v + 3 <= n_vectors; v += 3) strip_tile(arithmetic, height, 3, p, row, v);      \
        if (n_vectors - v == 2) strip_tile(arithmetic, height, 2, p, row, v);                 \
        if (n_vectors - v == 1) strip_tile(arithmetic, height, 1, p, row, v);                 \
    }
    TILES(TILE_ROWS);
    if (TILE_ROWS > 4) TILES(4);
    TILES(2);
    TILES(1);
#undef TILES
}

static void add_strip_products(Arithmetic arithmetic, const Window *left, const char *strip,
                               ptrdiff_t n_lanes, double *out, ptrdiff_t out_stride) {
    const StripProduct product = {*left, strip, out, out_stride};
    if (arithmetic == DOUBLES) strip_tiles(DOUBLES, &product, n_lanes);
    if (arithmetic == SINGLES) strip_tiles(SINGLES, &product, n_lanes);
    if (arithmetic == WORDS) strip_tiles(WORDS, &product, n_lanes);
}
