/* Cubic B-splines between points in the plane and a grid. */
#include "table.h"
#include "vector.h"

typedef float four __attribute__((vector_size(16), aligned(4), may_alias));

/* Where a coordinate lies: the first of its four nodes, and how far it is past the second. */
INLINE float locate(const Grid *grid, const float *point, int axis, ptrdiff_t *node) {
    const float place = (point[axis] - grid->origin[axis]) * grid->density;
    *node = (int32_t)place;
    return place - (int32_t)place;
}

#define CUBIC ((four){-1.0f / 6, 0.5f, -0.5f, 1.0f / 6})
#define SQUARE ((four){0.5f, -1, 0.5f, 0})
#define LINEAR ((four){-0.5f, 0, 0.5f, 0})

INLINE four spline(float t) {
    return ((CUBIC * t + SQUARE) * t + LINEAR) * t + (four){1.0f / 6, 4.0f / 6, 1.0f / 6, 0};
}

INLINE four spline_slope(float t) { return (3 * CUBIC * t + 2 * SQUARE) * t + LINEAR; }

INLINE float sum_of_four(four value) { return (value[0] + value[2]) + (value[1] + value[3]); }

static void spread_points(const Grid *grid, const float *positions, ptrdiff_t count) {
    for (ptrdiff_t i = 0, row, column; i < count; i++, positions += 2) {
        const four down = spline(locate(grid, positions, 0, &row));
        const four across = spline(locate(grid, positions, 1, &column));
        float *corner = grid->values + row * grid->stride + column;
        UNROLLED for (int k = 0; k < 4; k++) *(four *)(corner + k * grid->stride) += down[k] * across;
    }
}

static double read_slopes(const Grid *grid, const float *positions, ptrdiff_t count, float factor,
                          float *slopes) {
    double total = 0;
    factor *= grid->density;
    for (ptrdiff_t i = 0, row, column; i < count; i++, positions += 2, slopes += 2) {
        const float s = locate(grid, positions, 0, &row), t = locate(grid, positions, 1, &column);
        const float *corner = grid->values + row * grid->stride + column;
        const four down = spline(s), down_slope = spline_slope(s);
        four level = {0}, rise = {0};
        UNROLLED for (int k = 0; k < 4; k++) {
            const four values = *(const four *)(corner + k * grid->stride);
            level += down[k] * values, rise += down_slope[k] * values;
        }
        total += sum_of_four(level * spline(t));
        slopes[0] = factor * sum_of_four(rise * spline(t));
        slopes[1] = factor * sum_of_four(level * spline_slope(t));
    }
    return total;
}
