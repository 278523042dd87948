/* Sorting values into bins, and sending a block of binned rows through a small tree. */
#include "table.h"
#include "vector.h"

#define SEARCHES 8
#define ROUTE_VECTORS (ROUTE_ROWS / VECTOR_BYTES)

static void find_bins(const double *values, ptrdiff_t n_values, const double *edges,
                      ptrdiff_t size, uint16_t *bins) {
    for (ptrdiff_t i = 0; i < n_values; i += SEARCHES) {
        ptrdiff_t below[SEARCHES] = {0};
        for (ptrdiff_t step = size / 2; step; step /= 2)
            UNROLLED for (int j = 0; j < SEARCHES; j++)
                below[j] += step & -(ptrdiff_t)(values[i + j] > edges[below[j] + step - 1]);
        UNROLLED for (int j = 0; j < SEARCHES; j++)
            bins[i + j] = (uint16_t)(below[j] + (values[i + j] == values[i + j]));
    }
}

INLINE i8v in_set(const uint8_t *set, i8v bins) {
    static const uint8_t bit_values[16] = {1, 2, 4, 8, 16, 32, 64, 128};
    const i8v byte = (i8v)((u32v)bins >> 3) & 15;
    const i8v bits = i8_select(bins < 0, i8_look_up(set + 16, byte), i8_look_up(set, byte));
    return (bits & i8_look_up(bit_values, bins & 7)) != 0;
}

static void route(const ByteNode *nodes, ptrdiff_t n_nodes, const uint8_t *sets,
                  const uint8_t *bins, uint8_t *leaves) {
    i8v current[ROUTE_VECTORS] = {{0}};
    for (const ByteNode *node = nodes; node < nodes + n_nodes; node++) {
        const uint8_t *column = bins + (ptrdiff_t)node->column * ROUTE_ROWS;
        const i8v first = i8_repeat(node->first_leaf), right = i8_repeat(node->right_leaf);
        const i8v bias = i8_repeat(node->bias), threshold = i8_repeat(node->threshold);
#define SEND_RIGHT(test)                                                                      \
    UNROLLED for (int v = 0; v < ROUTE_VECTORS; v++) {                                        \
        i8v values;                                                                           \
        memcpy(&values, column + v * VECTOR_BYTES, sizeof values);                            \
        current[v] = i8_select((current[v] == first) & (test), right, current[v]);            \
    }
        if (node->set < 0) {
            SEND_RIGHT((i8v)((u8v)values + (u8v)bias) > threshold)
        } else {
            SEND_RIGHT(in_set(sets + 32 * (ptrdiff_t)node->set, values))
        }
#undef SEND_RIGHT
    }
    UNROLLED for (int v = 0; v < ROUTE_VECTORS; v++)
        memcpy(leaves + v * VECTOR_BYTES, &current[v], VECTOR_BYTES);
}
