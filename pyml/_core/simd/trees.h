/* Sorting values into bins, and sending a block of binned rows through a small tree. */
#include "table.h"
#include "vector.h"

#define ROUTE_VECTORS (ROUTE_ROWS / VECTOR_BYTES)

/* How many of sixteen rising numbers are below the value. */
INLINE unsigned count_below(const float *numbers, float value) {
    unsigned below = 0;
    UNROLLED for (int i = 0; i < 16; i += F32_LANES)
        below |= i32_mask_bits(f32_load(numbers + i) < value) << i;
    return __builtin_ctz(~below);
}

/* Sets each position to the number of rounded edges below the rounded value. */
static void search_guide(const float *values, ptrdiff_t n_values, const float *guide,
                         ptrdiff_t size, int32_t *positions) {
    if (size == 16) {
        /* All values meet the same numbers here, so the values go across the lanes. */
        for (ptrdiff_t i = 0; i < n_values; i += F32_LANES) {
            i32v count = {0};
            UNROLLED for (int j = 0; j < 15; j++) count -= f32_load(values + i) > guide[j];
            i32_store(positions + i, count);
        }
        return;
    }
    search_guide(values, n_values, guide + size, (size / 16 + 15) / 16 * 16, positions);
    for (ptrdiff_t i = 0; i < n_values; i++)
        positions[i] = 16 * positions[i] + count_below(guide + 16 * positions[i], values[i]);
}

static void find_float_bins(const float *values, ptrdiff_t n_values, const float *guide,
                            ptrdiff_t size, uint16_t *bins) {
    int32_t positions[ROUTE_ROWS];
    search_guide(values, n_values, guide, size, positions);
    for (ptrdiff_t i = 0; i < n_values; i++) bins[i] = positions[i] + (values[i] == values[i]);
}

static void find_bins(const double *values, ptrdiff_t n_values, const double *edges,
                      const float *guide, ptrdiff_t size, uint16_t *bins) {
    float rounded[ROUTE_ROWS];
    int32_t positions[ROUTE_ROWS];
    memset(rounded + (n_values - 1) / F32_LANES * F32_LANES, 0, VECTOR_BYTES);
    for (ptrdiff_t i = 0; i < n_values; i++) rounded[i] = (float)values[i];
    search_guide(rounded, n_values, guide, size, positions);
    for (ptrdiff_t i = 0; i < n_values; i++) {
        ptrdiff_t below = positions[i];
        /* Rounding can only have hidden edges that lie just below the value. */
        while (__builtin_expect(values[i] > edges[below], 0)) {
            ptrdiff_t step = 1;
            while (below + 2 * step < size && values[i] > edges[below + 2 * step]) step *= 2;
            below += step;
        }
        bins[i] = (uint16_t)(below + (values[i] == values[i]));
    }
}

INLINE i8v in_set(const uint8_t *set, i8v bins) {
    static const uint8_t bit_values[16] = {1, 2, 4, 8, 16, 32, 64, 128};
    const i8v byte = (i8v)((u32v)bins >> 3) & 15;
    const i8v bits = i8_select(bins < 0, i8_look_up(set + 16, byte), i8_look_up(set, byte));
    return (bits & i8_look_up(bit_values, bins & 7)) != 0;
}

INLINE void apply_split(int is_set, const ByteNode *node, const uint8_t *sets, const uint8_t *bins,
                        i8v *settled, i8v *current) {
    const uint8_t *column = bins + (ptrdiff_t)node->column * ROUTE_ROWS;
    const i8v first = i8_repeat(node->first_leaf), right = i8_repeat(node->right_leaf);
    const i8v threshold = i8_repeat(node->threshold);
    UNROLLED for (int v = 0; v < ROUTE_VECTORS; v++) {
        i8v values;
        memcpy(&values, column + v * VECTOR_BYTES, sizeof values);
        const i8v passes =
            is_set ? in_set(sets + 32 * (ptrdiff_t)node->set, values) : values > threshold;
        current[v] = i8_select((settled[v] == first) & passes, right, current[v]);
    }
}

static void route(const ByteNode *node, ptrdiff_t n_nodes, const uint8_t *sets,
                  const uint8_t *bins, uint8_t *leaves) {
    i8v settled[ROUTE_VECTORS], current[ROUTE_VECTORS] = {{0}};
    const ByteNode *end = node + n_nodes;
    /* Two loops, since with one the compiler merges their common parts and runs out of registers. */
    while (node < end) {
        UNROLLED for (int v = 0; v < ROUTE_VECTORS; v++) settled[v] = current[v];
        if (node->set < 0)
            do apply_split(0, node, sets, bins, settled, current);
            while (++node < end && !node->waits);
        else
            do apply_split(1, node, sets, bins, settled, current);
            while (++node < end && !node->waits);
    }
    UNROLLED for (int v = 0; v < ROUTE_VECTORS; v++)
        memcpy(leaves + v * VECTOR_BYTES, &current[v], VECTOR_BYTES);
}
