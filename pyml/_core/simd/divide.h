/* Divides a list of rows between the two sides of a split, without a branch to mispredict. */
#include "vector.h"

static ptrdiff_t divide_rows(const int32_t *rows, ptrdiff_t n_rows, const uint8_t *bins,
                             const uint8_t *goes_right, const uint8_t *orders, int32_t *out) {
    /* Rows are written to both ends, and each end then moves past its own. */
    int32_t *front = out, *back = out + n_rows;
    ptrdiff_t i = 0;
    for (; i + 16 <= n_rows; i += 8) {
        unsigned sides = 0;
        UNROLLED for (int j = 7; j >= 0; j--) sides = 2 * sides + goes_right[bins[rows[i + j]]];
        i32_permute_eight(rows + i, orders + 8 * sides, front, back - 8);
        const int n_right = __builtin_popcount(sides);
        front += 8 - n_right;
        back -= n_right;
    }
    for (; i < n_rows; i++) {
        const int right = goes_right[bins[rows[i]]];
        *front = back[-1] = rows[i];
        front += 1 - right;
        back -= right;
    }
    return front - out;
}
