/* The candidate splits of one feature in a forest's node, one candidate to a lane.
 *
 * A node's rows are summed into "channels": one per class, or for regression one of weights and one
 * of weighted targets. left[channel * CANDIDATE_STRIDE + j] is what candidate j sends left. */
#include "table.h"
#include "vector.h"

INLINE void sums_up_to_tile(int n_vectors, const int32_t *values, const int32_t *candidates,
                            const Channel *channels, ptrdiff_t n_channels, int32_t *left) {
    i32v limits[4];
    UNROLLED for (int v = 0; v < n_vectors; v++) limits[v] = i32_load(candidates + v * F32_LANES);
    for (const Channel *channel = channels; channel < channels + n_channels; channel++) {
        i32v sums[4] = {{0}};
        for (ptrdiff_t i = channel->start; i < channel->stop; i++)
            UNROLLED for (int v = 0; v < n_vectors; v++)
                sums[v] += ~(values[i] > limits[v]) & channel->amounts[i];
        UNROLLED for (int v = 0; v < n_vectors; v++) i32_store(left + v * F32_LANES, sums[v]);
        left += CANDIDATE_STRIDE;
    }
}

static void sums_up_to(const int32_t *values, ptrdiff_t n_rows, const Channel *channels,
                       ptrdiff_t n_channels, int32_t *left) {
    ptrdiff_t j = 0;
    for (; j + 2 * F32_LANES < n_rows && F32_LANES < 16; j += 4 * F32_LANES)
        sums_up_to_tile(4, values, values + j, channels, n_channels, left + j);
    if (j + F32_LANES < n_rows) sums_up_to_tile(2, values, values + j, channels, n_channels, left + j);
    else if (j < n_rows) sums_up_to_tile(1, values, values + j, channels, n_channels, left + j);
}

static void cumulate(int32_t *histograms, ptrdiff_t n_channels, ptrdiff_t n_bins, int32_t *left) {
    for (ptrdiff_t channel = 0; channel < n_channels; channel++) {
        i32v carry = {0};
        for (ptrdiff_t j = 0; j < n_bins; j += F32_LANES) {
            const i32v sums = i32_running_sum(i32_load(histograms + j));
            i32_store(histograms + j, (i32v){0});
            i32_store(left + j, sums + carry);
            carry += sums[F32_LANES - 1];
        }
        histograms += CANDIDATE_STRIDE, left += CANDIDATE_STRIDE;
    }
}

static ptrdiff_t best_contrast(const int32_t *left, const Channel *channels, ptrdiff_t n_channels,
                               ptrdiff_t n_weight_channels, ptrdiff_t n_candidates, int32_t weight,
                               int32_t least_weight, float *contrast) {
    f32v best = (f32v){0} - 1.0f;
    i32v best_position = {0}, position = i32_lane_numbers();
    /* With two channels, the second says all. */
    const ptrdiff_t first = n_channels == 2;
    for (ptrdiff_t j = 0; j < n_candidates; j += F32_LANES, position += F32_LANES) {
        i32v count = {0};
        for (ptrdiff_t c = 0; c < n_weight_channels; c++)
            count += i32_load(left + c * CANDIDATE_STRIDE + j);
        const f32v left_weight = __builtin_convertvector(count, f32v);
        f32v squares = {0};
        for (ptrdiff_t c = first; c < n_channels; c++) {
            const f32v sum = __builtin_convertvector(i32_load(left + c * CANDIDATE_STRIDE + j), f32v);
            const f32v excess = sum - left_weight * channels[c].mean;
            squares += excess * excess;
        }
        const f32v score = squares / (left_weight * __builtin_convertvector(weight - count, f32v));
        const i32v better = (score > best) & (count >= least_weight) &
                            (weight - count >= least_weight) & (position < (int32_t)n_candidates);
        best = f32_select(better, score, best);
        best_position = (position & better) | (best_position & ~better);
    }
    float top = best[0];
    UNROLLED for (int lane = 1; lane < F32_LANES; lane++) top = best[lane] > top ? best[lane] : top;
    *contrast = top;
    if (top < 0) return -1;
    /* The first position among the lanes that hold the top, whatever the vector's width. */
    best_position |= (best != top) & INT32_MAX;
    int32_t earliest = INT32_MAX;
    UNROLLED for (int lane = 0; lane < F32_LANES; lane++)
        earliest = best_position[lane] < earliest ? best_position[lane] : earliest;
    return earliest;
}
