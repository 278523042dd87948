/* A forest's node: its rows, and the candidate splits of one feature, one candidate to a lane.
 *
 * A node's rows are summed into "channels": one per class, or for regression one of weights and one
 * of weighted targets. left[channel * CANDIDATE_STRIDE + j] is what candidate j sends left. */
#include "table.h"
#include "vector.h"

#define FEWEST_VECTOR_ROWS 32 /* with fewer, a vector would wait for the values just stored */

static Span gather_bins(const uint16_t *bins, ptrdiff_t stride, const int32_t *rows,
                        ptrdiff_t n_rows, int32_t *values) {
    Span span = {INT32_MAX, 0};
    if (n_rows < FEWEST_VECTOR_ROWS) {
        for (ptrdiff_t i = 0; i < lesser(n_rows, FEWEST_VECTOR_ROWS); i++) {
            const int32_t value = values[i] = bins[rows[i] * stride];
            span.low = value < span.low ? value : span.low;
            span.high = value > span.high ? value : span.high;
        }
        return span;
    }
    _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < n_rows; i++) values[i] = bins[rows[i] * stride];
    i32v low = i32_load(values), negated_high = -low;
    for (ptrdiff_t i = F32_LANES; i < n_rows; i += F32_LANES) {
        const i32v value = i32_load(values + lesser(i, n_rows - F32_LANES));
        low = i32_min(low, value), negated_high = i32_min(negated_high, -value);
    }
    return (Span){i32_least(low), -i32_least(negated_high)};
}

static LeftSide divide_samples(Samples samples, const int32_t *values, ptrdiff_t n_rows,
                               int32_t limit, Samples out) {
    /* Whole vectors are written, so what follows the node is put back at the end. */
    const i32v next_rows = i32_load(out.rows + n_rows), next_weights = i32_load(out.weights + n_rows);
    i32v weight = {0}, negated_below = {0}, above = (i32v){0} + INT32_MAX;
    ptrdiff_t count = 0, n_left = 0;
    UNROLLED for (int is_right = 0; is_right < 2; is_right++) {
        n_left = count;
        for (ptrdiff_t i = 0; i < n_rows; i += F32_LANES) {
            const i32v value = i32_load(values + i), weights = i32_load(samples.weights + i);
            const i32v is_own = (is_right ? value > limit : value <= limit) &
                                (i32_lane_numbers() < (int32_t)(n_rows - i));
            const unsigned bits = i32_mask_bits(is_own);
            i32_store_chosen(out.rows + count, i32_load(samples.rows + i), bits);
            count += i32_store_chosen(out.weights + count, weights, bits);
            if (is_right) above = i32_min(above, (value & is_own) | (INT32_MAX & ~is_own));
            else negated_below = i32_min(negated_below, -(value & is_own)), weight += weights & is_own;
        }
    }
    i32_store(out.rows + n_rows, next_rows), i32_store(out.weights + n_rows, next_weights);
    return (LeftSide){n_left, i32_running_sum(weight)[F32_LANES - 1], -i32_least(negated_below),
                      i32_least(above)};
}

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
