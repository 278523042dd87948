/* The forces between the points of a map. */
#include "table.h"
#include "vector.h"

/* These formulas are long chains, so each line runs on several vectors before the next begins. */
#define MOST_VECTORS 4
#define EACH UNROLLED for (int v = 0; v < n_vectors; v++)

/* x^power for x from 1e-12 to 1e12, within 3e-4 for a power up to 2. */
INLINE void raise_to(int n_vectors, const f32v *x, float power, f32v *out) {
    f32v t[MOST_VECTORS], shifted[MOST_VECTORS];
    EACH t[v] = (f32v)(((i32v)x[v] & 0x7fffff) | 0x3f800000) - 1.0f;
    EACH out[v] = 0.3255573f + t[v] * -0.0847464f;
    EACH out[v] = -0.6799240f + t[v] * out[v];
    EACH out[v] = 1.4390117f + t[v] * out[v];
    EACH t[v] = __builtin_convertvector(((i32v)x[v] >> 23) - 127, f32v) + t[v] * out[v]; /* log2 */
    EACH shifted[v] = t[v] * power + 0x1.8p23f;
    EACH t[v] = t[v] * power - (shifted[v] - 0x1.8p23f);
    EACH out[v] = 0.2422267f + t[v] * 0.0559776f;
    EACH out[v] = 0.6931124f + t[v] * out[v];
    EACH out[v] = (f32v)((u32v)(1.0f + t[v] * out[v]) + ((u32v)shifted[v] << 23));
}

/* Turns weights into forces divided by the distance. */
INLINE void apply_law(Law law, const Curve *curve, int n_vectors, f32v *squares, f32v *weights) {
    f32v p[MOST_VECTORS];
    if (law == STUDENT_PULL) {
        EACH weights[v] /= 1.0f + squares[v];
        return;
    }
    EACH squares[v] = f32_min(squares[v] + 1e-10f, f32_splat(1e10f));
    raise_to(n_vectors, squares, curve->b, p);
    EACH p[v] *= curve->a;
    EACH weights[v] = law == CURVE_PULL ? weights[v] * p[v] / (squares[v] * (1.0f + p[v]))
                                        : -1.0f / ((squares[v] + curve->softening) * (1.0f + p[v]));
}

INLINE void sum_forces(Law law, ptrdiff_t width, const Curve *curve, const float *point,
                       const float *positions, const int32_t *others, const float *weights,
                       ptrdiff_t count, float factor, float *force) {
    const int step = law == CURVE_PUSH ? 2 * BUNDLE : BUNDLE;
    const int n_vectors = lesser(step / F32_LANES, MOST_VECTORS);
    f32v sums[width], gaps[width][MOST_VECTORS];
    for (ptrdiff_t j = 0; j < width; j++) sums[j] = (f32v){0};
    for (ptrdiff_t i = 0; i < count; i += n_vectors * F32_LANES) {
        f32v squares[MOST_VECTORS] = {{0}}, pulls[MOST_VECTORS];
        for (ptrdiff_t j = 0; j < width; j += 2) EACH {
            const ptrdiff_t first = i + v * F32_LANES;
            f32v x, y;
            if (law == CURVE_PUSH) f32_load_pairs(positions + first * width + j, width, 0, NULL, &x, &y);
            else f32_load_pairs(positions + j, width, 1, others + first, &x, &y);
            gaps[j][v] = x -= point[j], gaps[j + 1][v] = y -= point[j + 1];
            squares[v] += x * x + y * y;
        }
        if (law != CURVE_PUSH) EACH {
            const ptrdiff_t first = i + v * F32_LANES;
            const i32v inside = i32_lane_numbers() < (int32_t)(count - first);
            pulls[v] = (f32v)((i32v)f32_load(weights + first) & inside);
        }
        apply_law(law, curve, n_vectors, squares, pulls);
        for (ptrdiff_t j = 0; j < width; j++) EACH sums[j] += pulls[v] * gaps[j][v];
    }
    for (ptrdiff_t j = 0; j < width; j++) force[j] += factor * f32_sum(sums[j]);
}

#undef EACH

static void add_forces(Law law, ptrdiff_t width, const Curve *curve, const float *point,
                       const float *positions, const int32_t *others, const float *weights,
                       ptrdiff_t count, float factor, float *force) {
#define SUM(law, width)                                                                       \
    sum_forces(law, width, curve, point, positions, others, weights, count, factor, force)
#define CASE(constant)                                                                        \
    if (law == constant)                                                                      \
        width == 2 ? SUM(constant, 2) : width == 4 ? SUM(constant, 4) : SUM(constant, width)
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
