/* The per-row arithmetic of gradient boosting's losses. */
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
