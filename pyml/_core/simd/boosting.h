/* The per-row and per-bin arithmetic of gradient boosting.
 *
 * A "cell" is a gradient and a hessian in fixed point, packed as gradient * 2^32 + hessian, so that
 * one integer addition sums both, in any order. */
#include "vector.h"

/* exp(x) for x <= 0, to float32 precision. It stops falling at exp(-40). */
INLINE f32v f32_exp_negative(f32v x) {
    x = f32_max(x, (f32v){0} - 40.0f);
    const f32v shifted = x * 1.44269504f + 0x1.8p23f, n = shifted - 0x1.8p23f;
    const f32v r = x - n * 0.693359375f + n * 2.12194440e-4f;
    const f32v series = 1.0f + r * (1.0f + r * (1.0f / 2 + r * (1.0f / 6 + r * (1.0f / 24 +
                        r * (1.0f / 120 + r * (1.0f / 720))))));
    return (f32v)((u32v)series + ((u32v)shifted << 23));
}

/* log(1 + x) = 2 atanh(x / (2 + x)), for x from 0 to 1. */
INLINE f32v f32_log1p(f32v x) {
    const f32v t = x / (2.0f + x), s = t * t;
    return t * (2.0f + s * (2.0f / 3 + s * (2.0f / 5 + s * (2.0f / 7 + s * (2.0f / 9 +
                s * (2.0f / 11))))));
}

static void logistic_gradients(const double *scores, const double *targets, ptrdiff_t n_rows,
                               float *gradients, float *hessians, float *losses) {
    for (ptrdiff_t i = 0; i < n_rows; i++) {
        gradients[i] = (float)scores[i];
        hessians[i] = (float)(1 - 2 * targets[i]);
    }
    for (ptrdiff_t i = 0; i < n_rows; i += F32_LANES) {
        const f32v sign = f32_load(hessians + i), error = sign * f32_load(gradients + i);
        const f32v odds = f32_exp_negative(-f32_abs(error)), likelier = 1.0f / (1.0f + odds);
        const f32v rarer = odds * likelier;
        f32_store(gradients + i, sign * f32_select(error > 0, likelier, rarer));
        f32_store(hessians + i, likelier * rarer);
        f32_store(losses + i, f32_max(error, (f32v){0}) + f32_log1p(odds));
    }
}

static void sum_gradients(const float *gradients, const float *hessians, const float *losses,
                          const float *weights, ptrdiff_t n_rows, double *sums) {
    f32v totals[4] = {{0}};
    for (ptrdiff_t i = 0; i < n_rows; i += F32_LANES) {
        const i32v inside = i32_lane_numbers() < (int32_t)(n_rows - i);
        const f32v weight = weights ? f32_load(weights + i) : (f32v){0} + 1.0f;
        const f32v gradient = f32_load(gradients + i);
        const f32v terms[4] = {f32_abs(gradient), f32_load(hessians + i), gradient * gradient,
                               f32_load(losses + i)};
        UNROLLED for (int j = 0; j < 4; j++) totals[j] += (f32v)((i32v)(weight * terms[j]) & inside);
    }
    UNROLLED for (int j = 0; j < 4; j++)
        UNROLLED for (int lane = 0; lane < F32_LANES; lane++) sums[j] += totals[j][lane];
}

static void make_cells(const float *gradients, const float *hessians, const float *weights,
                       ptrdiff_t n_rows, const double *scales, int64_t *cells) {
    for (ptrdiff_t i = 0; i < n_rows; i += F64_LANES) {
        f64v gradient = f64_load_floats(gradients + i) * scales[0] + ROUNDER;
        f64v hessian = f64_load_floats(hessians + i) * scales[1] + ROUNDER;
        const f64v factor = weights ? f64_load_floats(weights + i) * scales[2] : f64_splat(scales[2]);
        gradient = (gradient - ROUNDER) * factor + ROUNDER;
        hessian = (hessian - ROUNDER) * factor + ROUNDER;
        const u64v packed = (u64v)gradient << 32 | ((u64v)hessian & 0xffffffff);
        memcpy(cells + i, &packed, sizeof packed);
    }
}

static ptrdiff_t running_sums(const int64_t *cells, ptrdiff_t n_cells, int64_t *sums,
                              uint8_t *positions) {
    ptrdiff_t count = 0;
    int64_t total = 0;
    for (ptrdiff_t start = 0; start < n_cells; start += 64) {
        const ptrdiff_t size = lesser(64, n_cells - start);
        uint64_t occupied = 0;
        for (ptrdiff_t i = 0; i < size; i += F64_LANES) {
            i64v values;
            memcpy(&values, cells + start + i, sizeof values);
            occupied |= (uint64_t)i64_mask_bits(values != 0) << i;
        }
        for (occupied &= ~(uint64_t)0 >> (64 - size); occupied; occupied &= occupied - 1) {
            const ptrdiff_t position = start + __builtin_ctzll(occupied);
            sums[count] = total += cells[position];
            positions[count++] = (uint8_t)position;
        }
    }
    return count;
}

INLINE f64v unpack_low(u64v cells) {
    return (f64v)((cells & 0xffffffff) | (u64v)f64_splat(ROUNDER)) - ROUNDER;
}

INLINE f64v unpack_high(u64v cells) {
    return (f64v)((cells >> 32) ^ (0x80000000 | (u64v)f64_splat(ROUNDER))) - (ROUNDER + 0x1p31);
}

static ptrdiff_t best_cut(const int64_t *left_sums, ptrdiff_t count, int64_t total, double ridge,
                          double least_hessian) {
    const f64v total_gradient = f64_splat(total >> 32), total_hessian = f64_splat((uint32_t)total);
    f64v best = f64_splat(-1), best_position = f64_splat(-1), position = {0};
    UNROLLED for (int lane = 0; lane < F64_LANES; lane++) position[lane] = lane;
    for (ptrdiff_t i = 0; i < count; i += F64_LANES, position += F64_LANES) {
        u64v sums;
        memcpy(&sums, left_sums + i, sizeof sums);
        const f64v left = unpack_high(sums), right = total_gradient - left;
        const f64v left_hessian = unpack_low(sums), right_hessian = total_hessian - left_hessian;
        const f64v a = left_hessian + ridge, b = right_hessian + ridge;
        f64v score = (left * left * b + right * right * a) / (a * b);
        score = (f64v)((i64v)score & (f64_min(left_hessian, right_hessian) >= least_hessian));
        best_position = f64_select(score > best, position, best_position);
        best = f64_max(score, best);
    }
    double top = 0, first = -1;
    UNROLLED for (int lane = 0; lane < F64_LANES; lane++) top = best[lane] > top ? best[lane] : top;
    UNROLLED for (int lane = 0; lane < F64_LANES; lane++)
        if (best[lane] == top && (first < 0 || best_position[lane] < first)) first = best_position[lane];
    return top > 0 ? (ptrdiff_t)first : -1;
}
