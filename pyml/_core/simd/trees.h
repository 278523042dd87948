/* Sorting values into bins, and sending a block of binned rows through a small tree. */
#include "table.h"
#include "vector.h"

#define ROUTE_VECTORS (ROUTE_ROWS / VECTOR_BYTES)
#define SEARCHES 4

/* How many of sixteen rising numbers are below the value. */
INLINE unsigned count_below(const float *numbers, float value) {
    unsigned below = 0;
    UNROLLED for (int i = 0; i < 16; i += F32_LANES)
        below |= i32_mask_bits(f32_load(numbers + i) < value) << i;
    return __builtin_ctz(~below);
}

/* The values go down a search tree across the lanes, several vectors side by side. */
INLINE void search_tree(int depth, const float *values, ptrdiff_t n_values, const float *tree,
                        int32_t *positions) {
    for (ptrdiff_t i = 0; i < n_values; i += SEARCHES * F32_LANES) {
        i32v nodes[SEARCHES];
        UNROLLED for (int v = 0; v < SEARCHES; v++)
            nodes[v] = 2 - (f32_load(values + i + v * F32_LANES) > tree[1]);
        UNROLLED for (int level = 1; level < depth; level++) {
            /* The first three levels lie in the first eight entries. */
            const int size = level < 3 ? 8 : 1 << level, first = level < 3 ? 0 : size;
            UNROLLED for (int v = 0; v < SEARCHES; v++) {
                const f32v edges = f32_look_up(tree + first, size, nodes[v]);
                nodes[v] = 2 * nodes[v] - (f32_load(values + i + v * F32_LANES) > edges);
            }
        }
        UNROLLED for (int v = 0; v < SEARCHES; v++)
            i32_store(positions + i + v * F32_LANES, nodes[v] - (1 << depth));
    }
}

/* Sets each position to the number of rounded edges below the rounded value. */
static void search_guide(const float *values, ptrdiff_t n_values, const float *guide,
                         ptrdiff_t size, int32_t *positions) {
    if (size <= GUIDE_TOP) {
        if (size <= 16) search_tree(4, values, n_values, guide, positions);
        else if (size <= 32) search_tree(5, values, n_values, guide, positions);
        else if (size <= 64) search_tree(6, values, n_values, guide, positions);
        else if (size <= 128) search_tree(7, values, n_values, guide, positions);
        else search_tree(8, values, n_values, guide, positions);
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

INLINE float round_down(double value) {
    union { float value; int32_t bits; } rounded = {(float)value};
    rounded.bits += (rounded.value > value) * (rounded.bits < 0 ? 1 : -1);
    return rounded.value;
}

static void find_bins(const double *values, ptrdiff_t n_values, const double *edges,
                      const float *guide, ptrdiff_t size, uint16_t *bins) {
    float rounded[ROUTE_ROWS];
    int32_t positions[ROUTE_ROWS];
    if (n_values < ROUTE_ROWS) memset(rounded, 0, sizeof rounded);
    for (ptrdiff_t i = 0; i < n_values; i++) rounded[i] = round_down(values[i]);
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
