/* The forces between the points of a map. */
#include "table.h"
#include "vector.h"

/* x^power for x from 1e-12 to 1e12, within 3e-4 for a power up to 2. */
INLINE f32v f32_power(f32v x, float power) {
    const f32v exponent = __builtin_convertvector(((i32v)x >> 23) - 127, f32v);
    const f32v t = (f32v)(((i32v)x & 0x7fffff) | 0x3f800000) - 1.0f;
    const f32v log2 = exponent + t * (1.4390117f + t * (-0.6799240f + t * (0.3255573f + t * -0.0847464f)));
    const f32v shifted = log2 * power + 0x1.8p23f, r = log2 * power - (shifted - 0x1.8p23f);
    const f32v series = 1.0f + r * (0.6931124f + r * (0.2422267f + r * 0.0559776f));
    return (f32v)((u32v)series + ((u32v)shifted << 23));
}

/* The force divided by the distance. */
INLINE f32v strength(Law law, const Curve *curve, f32v square, f32v weight) {
    if (law == STUDENT_PULL) return weight / (1.0f + square);
    square = f32_min(square + 1e-10f, f32_splat(1e10f));
    const f32v power = curve->a * f32_power(square, curve->b);
    if (law == CURVE_PULL) return weight * power / (square * (1.0f + power));
    return -weight / ((square + curve->softening) * (1.0f + power));
}

INLINE void sum_forces(Law law, ptrdiff_t width, const Curve *curve, const float *point,
                       const float *positions, const int32_t *others, const float *weights,
                       ptrdiff_t count, float factor, float *force) {
    f32v sums[width], gaps[width];
    for (ptrdiff_t j = 0; j < width; j++) sums[j] = (f32v){0};
    for (ptrdiff_t i = 0; i < count; i += F32_LANES) {
        f32v square = {0};
        for (ptrdiff_t j = 0; j < width; j += 2) {
            f32_gather_pairs(positions + j, width, others + i, gaps + j, gaps + j + 1);
            gaps[j] -= point[j], gaps[j + 1] -= point[j + 1];
            square += gaps[j] * gaps[j] + gaps[j + 1] * gaps[j + 1];
        }
        const f32v weight = law == CURVE_PUSH ? f32_splat(1) : f32_load(weights + i);
        const i32v inside = i32_lane_numbers() < (int32_t)(count - i);
        const f32v pull = strength(law, curve, square, (f32v)((i32v)weight & inside));
        for (ptrdiff_t j = 0; j < width; j++) sums[j] += pull * gaps[j];
    }
    for (ptrdiff_t j = 0; j < width; j++) force[j] += factor * f32_sum(sums[j]);
}

static void add_forces(Law law, ptrdiff_t width, const Curve *curve, const float *point,
                       const float *positions, const int32_t *others, const float *weights,
                       ptrdiff_t count, float factor, float *force) {
#define SUM(law, width)                                                                       \
    sum_forces(law, width, curve, point, positions, others, weights, count, factor, force)
#define CASE(constant)                                                                        \
    if (law == constant) width == 2 ? SUM(constant, 2) : width == 4 ? SUM(constant, 4) : SUM(constant, width)
    CASE(STUDENT_PULL);
    CASE(CURVE_PULL);
    CASE(CURVE_PUSH);
#undef CASE
#undef SUM
}

INLINE void repel_lanes(int n_axes, const float *bundle, const Body *bodies, ptrdiff_t count,
                        float *out) {
    f32v own[3], sums[3] = {{0}}, total = {0};
    UNROLLED for (int j = 0; j < n_axes; j++) own[j] = f32_load(bundle + j * BUNDLE);
    for (ptrdiff_t i = 0; i < count; i++) {
        f32v gaps[3], square = {0};
        UNROLLED for (int j = 0; j < n_axes; j++) {
            gaps[j] = own[j] - bodies[i].position[j];
            square += gaps[j] * gaps[j];
        }
        const f32v closeness = 1.0f / (1.0f + square), share = bodies[i].mass * closeness;
        total += (f32v)((i32v)share & (square > 0));
        UNROLLED for (int j = 0; j < n_axes; j++) sums[j] += share * closeness * gaps[j];
    }
    UNROLLED for (int j = 0; j < n_axes; j++)
        f32_store(out + j * BUNDLE, f32_load(out + j * BUNDLE) + sums[j]);
    f32_store(out + 3 * BUNDLE, f32_load(out + 3 * BUNDLE) + total);
}

static void repel_bundle(const float *bundle, int is_solid, const Body *bodies, ptrdiff_t count,
                         float *out) {
    for (int i = 0; i < BUNDLE; i += F32_LANES)
        if (is_solid) repel_lanes(3, bundle + i, bodies, count, out + i);
        else repel_lanes(2, bundle + i, bodies, count, out + i);
}
