/* The per-row and per-bin arithmetic of growing a boosted tree.
 *
 * A "cell" is a gradient and a hessian in fixed point, packed as gradient * 2^32 + hessian, so that
 * one integer addition sums both, in any order. */
#include "table.h"
#include "vector.h"

static void make_cells(const float *gradients, const float *hessians, const float *weights,
                       ptrdiff_t n_rows, double gradient_scale, double hessian_scale,
                       int64_t *cells) {
    for (ptrdiff_t i = 0; i < n_rows; i += F64_LANES) {
        const f64v weight = weights ? f64_load_floats(weights + i) : f64_splat(1);
        const f64v gradient = f64_load_floats(gradients + i) * weight * gradient_scale + ROUNDER;
        const f64v hessian =
            f64_max(f64_load_floats(hessians + i) * weight * hessian_scale, f64_splat(1)) + ROUNDER;
        i64_store(cells + i, (i64v)((u64v)gradient << 32 | ((u64v)hessian & 0xffffffff)));
    }
}

/* Two rounds of multiplying and folding, as in MurmurHash3's finaliser, each with half the seed. */
static void draw_rows(uint64_t seed, ptrdiff_t first_row, ptrdiff_t n_rows, double share,
                      uint8_t *is_left_out) {
    const uint32_t limit = (uint32_t)(share * 0x1p32);
    const uint32_t first = (uint32_t)first_row + (uint32_t)seed, salt = (uint32_t)(seed >> 32);
    for (int32_t i = 0; i < (int32_t)n_rows; i++) {
        uint32_t bits = (first + i) * 0x9e3779b1u;
        bits = (bits ^ bits >> 16 ^ salt) * 0x85ebca6bu;
        is_left_out[i] = (bits ^ bits >> 13) * 0xc2b2ae35u >= limit;
    }
}

static void cumulate_cells(int64_t *cells, ptrdiff_t n_cells, int64_t *sums) {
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

/* With a = left H + ridge and b = right H + ridge, the sum of G^2 / (H + ridge) over both sides is
 * a constant plus (left G * b - right G * a)^2 / (a b (a + b)). That form has no cancellation to
 * fear in float32, and with a + b scaled to 1 no overflow. */
static ptrdiff_t best_cut(const int64_t *sums, const Cuts *cuts, ptrdiff_t n_cuts, int64_t total,
                          double ridge, double least_hessian) {
    const int32_t total_gradient = (int32_t)(total >> 32), total_hessian = (int32_t)total;
    const double whole = total_hessian + 2 * ridge;
    const f32v unit = f32_splat((float)(1 / whole)), extra = f32_splat((float)(ridge / whole));
    const int32_t least = (int32_t)least_hessian;
    /* Two vectors of cells are dealt into the even and the odd lanes. */
    const i32v lanes = i32_lane_numbers(), dealt = (lanes >> 1) + (lanes & 1) * F64_LANES;
    f32v best = {0};
    i32v best_place = {0};
    for (int32_t run = 0; run < n_cuts; run++) {
        const int64_t *own = sums + cuts[run].offset;
        const int64_t skipped = cuts[run].missing_right ? own[0] : 0;
        const int32_t start = cuts[run].start, stop = cuts[run].stop;
        const i32v end = (i32v){0} + (256 * run + stop);
        i32v place = dealt + (256 * run + start);
        for (int32_t i = start; i < stop; i += F32_LANES, place += F32_LANES) {
            const u64v even = (u64v)(i64_load(own + i) - skipped);
            const u64v odd = (u64v)(i64_load(own + i + F64_LANES) - skipped);
            const i32v gradient = (i32v)(even >> 32 | (odd & 0xffffffff00000000));
            const i32v hessian = (i32v)((even & 0xffffffff) | odd << 32);
            const i32v right_hessian = total_hessian - hessian;
            const f32v a = f32_multiply_add(f32_of(hessian), unit, extra);
            const f32v b = f32_multiply_add(f32_of(right_hessian), unit, extra);
            const f32v contrast =
                f32_multiply_add(f32_of(gradient), b, f32_of(gradient - total_gradient) * a);
            const i32v is_valid = (i32_min(hessian, right_hessian) >= least) & (place < end);
            const f32v score = (f32v)((i32v)(contrast * contrast / (a * b)) & is_valid);
            best_place = (i32v)f32_select(score > best, (f32v)place, (f32v)best_place);
            best = f32_max(score, best);
        }
    }
    /* Floats that are not negative have the order of their bits. */
    const int32_t top = -i32_least(-(i32v)best);
    return top ? i32_least(best_place | (((i32v)best != top) & INT32_MAX)) : -1;
}
