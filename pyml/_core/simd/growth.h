/* The per-row and per-bin arithmetic of growing a boosted tree.
 *
 * A "cell" is a gradient and a hessian in fixed point, packed as gradient * 2^32 + hessian, so that
 * one integer addition sums both, in any order. */
#include "table.h"
#include "vector.h"

static ptrdiff_t make_cells(const float *gradients, const float *hessians, const float *weights,
                            ptrdiff_t n_rows, double gradient_scale, double hessian_scale,
                            int64_t *cells) {
    ptrdiff_t n_faint = 0;
    for (ptrdiff_t i = 0; i < n_rows; i += F64_LANES) {
        const f64v weight = weights ? f64_load_floats(weights + i) : f64_splat(1);
        const f64v gradient = f64_load_floats(gradients + i) * weight * gradient_scale + ROUNDER;
        const f64v hessian = f64_load_floats(hessians + i) * weight * hessian_scale;
        const u64v units = (u64v)(f64_max(hessian, f64_splat(1)) + ROUNDER) & 0xffffffff;
        i64_store(cells + i, (i64v)((u64v)gradient << 32 | units));
        const unsigned faint = i64_mask_bits(hessian < FAINT);
        if (faint)
            n_faint += __builtin_popcount(faint & ((1u << lesser(n_rows - i, F64_LANES)) - 1));
    }
    return n_faint;
}

/* A row's number, multiplied and folded as in MurmurHash3's finaliser, as a fraction of 1. */
INLINE float random_fraction(uint64_t seed, uint32_t row) {
    uint32_t bits = (row + (uint32_t)seed) * 0x9e3779b1u;
    bits = (bits ^ bits >> 16 ^ (uint32_t)(seed >> 32)) * 0x85ebca6bu;
    return (int32_t)((bits ^ bits >> 13) * 0xc2b2ae35u >> 8) * 0x1p-24f;
}

static void draw_rows(const Draw *draw, ptrdiff_t first_row, ptrdiff_t n_rows,
                      const float *gradients, const float *weights, uint8_t *restrict is_left_out,
                      float *restrict boosted) {
    const Draw own = *draw;
    float chances[DRAWN_ROWS];
    for (ptrdiff_t i = 0; i < n_rows; i += F32_LANES) {
        f32v chance = f32_splat(own.least_chance);
        if (own.slope) {
            const f32v weight = weights ? f32_load(weights + i) : f32_splat(1);
            const f32v size = f32_load(gradients + i) * weight * own.slope;
            chance = f32_min(chance * f32_root(1.0f + size * size), f32_splat(1));
            f32_store(boosted + i, weight / chance);
        }
        f32_store(chances + i, chance);
    }
    for (int32_t i = 0; i < (int32_t)n_rows; i++)
        is_left_out[i] = random_fraction(own.seed, (uint32_t)first_row + i) >= chances[i];
}

INLINE void cumulate_strided(const int64_t *cells, ptrdiff_t n_cells, int stride, ptrdiff_t phase,
                             int64_t *sums) {
    int64_t total = sums[0] = cells[0];
    ptrdiff_t i = 1, count = 1;
    for (; i <= stride - phase; i++) total += cells[i];
    sums[count++] = total;
    for (; i + stride <= n_cells; i += stride) {
        int64_t part = 0;
        UNROLLED for (int j = 0; j < stride; j++) part += cells[i + j];
        sums[count++] = total += part;
    }
    const ptrdiff_t end = (count + (i < n_cells) + 7) / 8 * 8;
    for (; i < n_cells; i++) total += cells[i];
    while (count < end) sums[count++] = total;
}

static void cumulate_cells(int64_t *cells, ptrdiff_t n_cells, ptrdiff_t stride, ptrdiff_t phase,
                           int64_t *sums) {
    if (stride > 1) {
        if (stride == 2) cumulate_strided(cells, n_cells, 2, phase, sums);
        if (stride == 4) cumulate_strided(cells, n_cells, 4, phase, sums);
        if (stride == 8) cumulate_strided(cells, n_cells, 8, phase, sums);
        memset(cells, 0, n_cells * sizeof *cells);
        return;
    }
    i64v before = {0};
    for (ptrdiff_t i = 0; i < (n_cells + 7) / 8 * 8; i += F64_LANES) {
        const i64v running = i64_running_sum(i64_load(cells + i));
        i64_store(cells + i, (i64v){0});
        i64_store(sums + i, before + running);
        before += i64_repeat_last(running);
    }
}

static void add_cells(const int64_t *cells, int sign, ptrdiff_t n_cells, int64_t *out) {
    for (ptrdiff_t i = 0; i < n_cells; i += F64_LANES) {
        const i64v term = i64_load(cells + i);
        i64_store(out + i, i64_load(out + i) + (sign < 0 ? -term : term));
    }
}

static void add_moments(const int32_t *rows, ptrdiff_t n_rows, const int64_t *cells, Moments *out) {
    Moments sums = *out;
    for (ptrdiff_t i = 0; i < n_rows; i++) {
        const int64_t gradient = cells[rows[i]] >> 32, hessian = (uint32_t)cells[rows[i]];
        sums.gradients += gradient * gradient;
        sums.products += gradient * hessian;
        sums.hessians += hessian * hessian;
        sums.sizes += __builtin_llabs(gradient);
    }
    *out = sums;
}

/* What the gains of a node's cuts share. */
typedef struct {
    int32_t gradient, hessian;
    float unit, ridge, loss, lasso, clipped;
} Whole;

INLINE f32v clip(f32v value, float limit) {
    return f32_min(f32_max(value, f32_splat(-limit)), f32_splat(limit));
}

/* With a = left H + ridge and b = right H + ridge, a cut gains
 *
 *     (left G * b - right G * a)^2 / (a b (a + b))  -  G^2 ridge / ((H + ridge) (a + b)).
 *
 * That form has no cancellation to fear in float32, and with a + b scaled to 1 no overflow. Two
 * vectors of sums are dealt into the even and the odd lanes. A cut that is too light gains 0.
 *
 * A lasso takes its clipped value off each G. If the sides then add up to d more than the node's T,
 * the cut gains d (2 T + d) / (a + b) as well. */
INLINE f32v cut_gains(const int64_t *sums, uint64_t skipped, Whole whole, int32_t least,
                      int has_lasso) {
    const u64v even = (u64v)i64_load(sums) - skipped;
    const u64v odd = (u64v)i64_load(sums + F64_LANES) - skipped;
    /* Unsigned, because lanes past the feature's end hold anything, and may wrap. */
    const u32v gradient = (u32v)(even >> 32 | (odd & 0xffffffff00000000));
    const i32v hessian = (i32v)((even & 0xffffffff) | odd << 32);
    const i32v right = (i32v)((uint32_t)whole.hessian - (u32v)hessian);
    const f32v unit = f32_splat(whole.unit), ridge = f32_splat(whole.ridge);
    const f32v a = f32_multiply_add(f32_of(hessian), unit, ridge);
    const f32v b = f32_multiply_add(f32_of(right), unit, ridge);
    f32v left_pull = f32_of((i32v)gradient);
    f32v right_pull = f32_of((i32v)((uint32_t)whole.gradient - gradient));
    f32v extra = f32_splat(-whole.loss);
    if (has_lasso) {
        const f32v left_cut = clip(left_pull, whole.lasso);
        const f32v right_cut = clip(right_pull, whole.lasso);
        const f32v d = whole.clipped - left_cut - right_cut;
        left_pull -= left_cut, right_pull -= right_cut;
        extra += d * (2 * (whole.gradient - whole.clipped) + d) * unit;
    }
    const f32v contrast = f32_multiply_add(left_pull, b, -(right_pull * a));
    const f32v gain = f32_multiply_add(contrast * contrast / (a * b), unit, extra);
    return (f32v)((i32v)gain & (i32_min(hessian, right) >= least));
}

INLINE ptrdiff_t scan_cuts(const int64_t *const *sums, const Whole *wholes, ptrdiff_t n_nodes,
                           const Cuts *cuts, ptrdiff_t n_cuts, int32_t least, int has_lasso,
                           float *top_gain) {
    const i32v lanes = i32_lane_numbers(), dealt = (lanes >> 1) + (lanes & 1) * F64_LANES;
    f32v best = {0};
    i32v best_place = {0};
    for (int32_t run = 0; run < n_cuts; run++) {
        const Cuts own = cuts[run];
        i32v place = dealt + (256 * run + own.start);
        for (int32_t i = own.start; i < own.stop; i += F32_LANES, place += F32_LANES) {
            f32v gain = -(f32v){0};
            for (ptrdiff_t node = 0; node < n_nodes; node++) {
                const int64_t *feature = sums[node] + own.offset;
                const int64_t skipped = feature[0] & -own.missing_right;
                gain += cut_gains(feature + i, skipped, wholes[node], least, has_lasso);
            }
            gain = (f32v)((i32v)gain & (place < 256 * run + own.stop));
            best_place = (i32v)f32_select(gain > best, (f32v)place, (f32v)best_place);
            best = f32_max(gain, best);
        }
    }
    /* Floats that are not negative have the order of their bits. */
    const i32v bits = (i32v)f32_abs(best);
    const int32_t top = -i32_least(-bits);
    memcpy(top_gain, &top, sizeof top);
    return top ? i32_least(best_place | ((bits != top) & INT32_MAX)) : -1;
}

static ptrdiff_t best_cut(const int64_t *const *sums, const int64_t *totals, ptrdiff_t n_nodes,
                          const Cuts *cuts, ptrdiff_t n_cuts, double ridge, double lasso,
                          double least_hessian, float *top_gain) {
    Whole wholes[MAX_CUT_NODES];
    for (ptrdiff_t node = 0; node < n_nodes; node++) {
        const int32_t gradient = (int32_t)(totals[node] >> 32), hessian = (int32_t)totals[node];
        const double clipped = gradient > lasso ? lasso : gradient < -lasso ? -lasso : gradient;
        const double unit = 1 / (hessian + 2 * ridge), pull = gradient - clipped;
        const double loss = ridge * unit * pull * pull / (hessian + ridge);
        wholes[node] = (Whole){gradient, hessian, unit, ridge * unit, loss, lasso, clipped};
    }
    const int32_t least = (int32_t)__builtin_ceil(least_hessian);
    return n_nodes == 1 && !lasso ? scan_cuts(sums, wholes, 1, cuts, n_cuts, least, 0, top_gain)
           : scan_cuts(sums, wholes, n_nodes, cuts, n_cuts, least, lasso > 0, top_gain);
}

/* Each value's place is the number of those below it. */
static void sort_distinct(const uint32_t *values, ptrdiff_t count, uint32_t *sorted) {
    for (ptrdiff_t i = 0; i < count; i += F32_LANES) {
        const u32v own = (u32v)i32_load((const int32_t *)values + i);
        i32v below = {0};
        for (ptrdiff_t j = 0; j < count; j++) below -= own > values[j];
        int32_t places[F32_LANES];
        i32_store(places, below);
        for (ptrdiff_t j = 0; j < lesser(F32_LANES, count - i); j++)
            sorted[places[j]] = values[i + j];
    }
}
