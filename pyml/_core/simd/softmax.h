/* Vector exp and log in float64, and the softmax built on them. */
#include "vector.h"

#define LN2_HIGH 0x1.62e42fee00000p-1
#define LN2_LOW 0x1.a39ef35793c76p-33

/* exp(x) for x <= 700. Below -600 it is 0, which keeps slow denormals out of later products. */
INLINE f64v f64_exp(f64v x) {
    const f64v shifted = x * 0x1.71547652b82fep0 + ROUNDER, n = shifted - ROUNDER;
    const f64v r = x - n * LN2_HIGH - n * LN2_LOW;
    /* Taylor's series to the 12th power, in even and odd halves that run side by side. */
    const f64v s = r * r;
    const f64v even = 1.0 / 2 + s * (1.0 / 24 + s * (1.0 / 720 + s * (1.0 / 40320 +
                      s * (1.0 / 3628800 + s * (1.0 / 479001600)))));
    const f64v odd = 1.0 / 6 + s * (1.0 / 120 + s * (1.0 / 5040 + s * (1.0 / 362880 +
                     s * (1.0 / 39916800))));
    const f64v series = 1.0 + (r + s * (even + r * odd));
    const f64v result = (f64v)((u64v)series + ((u64v)shifted << 52));
    return f64_select(x < -600.0, (f64v){0}, result);
}

static void exponentials(const double *values, double factor, ptrdiff_t count, double *out) {
    for (ptrdiff_t i = 0; i < count; i += F64_LANES)
        f64_store(out + i, f64_exp(f64_load(values + i) * factor));
}

/* log(x) for a positive normal x = m * 2^n, with m near 1 and log m = 2 atanh((m - 1) / (m + 1)). */
INLINE f64v f64_log(f64v x) {
    const uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd;
    const u64v exponent = ((u64v)x + (one - root_half)) >> 52;
    const f64v m = (f64v)((u64v)x - (exponent << 52) + one);
    const f64v n = (f64v)(exponent + (u64v)f64_splat(ROUNDER)) - (ROUNDER + 1023);
    const f64v t = (m - 1.0) / (m + 1.0), s = t * t;
    f64v series = f64_splat(1.0 / 19);
    UNROLLED for (int power = 17; power > 0; power -= 2) series = series * s + 1.0 / power;
    return n * LN2_HIGH + (2.0 * t * series + n * LN2_LOW);
}

/* The larger of two terms is exp(0), so one exponential is enough. */
INLINE void softmax_of_two(double *first, double *second, ptrdiff_t n_rows, double *log_sums) {
    for (ptrdiff_t i = 0; i < n_rows; i += F64_LANES) {
        const f64v a = f64_load(first + i), b = f64_load(second + i);
        const i64v first_wins = a > b;
        const f64v top = f64_select(first_wins, a, b);
        const f64v term = f64_exp(f64_select(first_wins, b, a) - top);
        const f64v larger = 1.0 / (1.0 + term), smaller = term * larger;
        f64_store(first + i, f64_select(first_wins, larger, smaller));
        f64_store(second + i, f64_select(first_wins, smaller, larger));
        if (log_sums) f64_store(log_sums + i, top + f64_log(1.0 + term));
    }
}

static void softmax(double *scores, ptrdiff_t stride, ptrdiff_t n_classes, ptrdiff_t n_rows,
                    double *log_sums) {
    if (n_classes == 2) {
        softmax_of_two(scores, scores + stride, n_rows, log_sums);
        return;
    }
    for (ptrdiff_t i = 0; i < n_rows; i += F64_LANES) {
        double *column = scores + i;
        f64v top = f64_load(column), sum = {0};
        for (ptrdiff_t k = 1; k < n_classes; k++) top = f64_max(top, f64_load(column + k * stride));
        for (ptrdiff_t k = 0; k < n_classes; k++) {
            const f64v term = f64_exp(f64_load(column + k * stride) - top);
            f64_store(column + k * stride, term);
            sum += term;
        }
        const f64v inverse = 1.0 / sum;
        for (ptrdiff_t k = 0; k < n_classes; k++)
            f64_store(column + k * stride, f64_load(column + k * stride) * inverse);
        if (log_sums) f64_store(log_sums + i, top + f64_log(sum));
    }
}
