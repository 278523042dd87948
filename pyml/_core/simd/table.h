/* The leaf kernels of one instruction set. Each works on one tile, on one thread.
 *
 * A "block" is a row-major float64 buffer. Both its sides are allocated up to a multiple of
 * eight, as are the rows of coefficients and results. Coefficients are padded with zeros. */
#ifndef PYML_TABLE_H
#define PYML_TABLE_H

#include <stddef.h>

/* A window on a float32 or float64 matrix of any layout. Strides count bytes. */
typedef struct {
    const char *data;
    ptrdiff_t n_rows, n_columns, row_stride, column_stride;
    int is_float32;
} Window;

typedef struct {
    /* block[i, j] = (source[i, j] - shift[j]) * row_scale[i]; row_scale may be NULL. */
    void (*pack)(const Window *source, const double *shift, const double *row_scale,
                 double *block, ptrdiff_t stride);

    /* out[k, i] += dot(block[i], coef[k]), summed in an order that does not depend on i.
     * Writes up to three entries past n_rows. */
    void (*add_dots)(const double *block, ptrdiff_t stride, ptrdiff_t n_rows, ptrdiff_t n_columns,
                     const double *coef, ptrdiff_t coef_stride, ptrdiff_t n_outputs,
                     double *out, ptrdiff_t out_stride);

    /* out[k] += sum over i of factors[k, i] * block[i]. */
    void (*add_combinations)(const double *block, ptrdiff_t stride, ptrdiff_t n_rows,
                             ptrdiff_t n_columns, const double *factors, ptrdiff_t factor_stride,
                             ptrdiff_t n_outputs, double *out, ptrdiff_t out_stride);

    /* The upper triangle of out += block' block, while `upcoming` is fetched into the cache.
     * out is square, with the block's stride; entries below its diagonal are left undefined. */
    void (*add_gram)(const double *block, ptrdiff_t stride, ptrdiff_t n_rows, ptrdiff_t n_columns,
                     double *out, const Window *upcoming);

    /* Updates four rows of out: weighted sum, weighted sum of squares, minimum and maximum of
     * each column. Rows of weight zero do not count, but their NaNs reach the sums. */
    void (*add_column_sums)(const double *block, ptrdiff_t stride, ptrdiff_t n_rows,
                            ptrdiff_t n_columns, const double *weights,
                            double *out, ptrdiff_t out_stride);

    /* target += factor * source. */
    void (*add_scaled)(double factor, const double *source, double *target, ptrdiff_t count);

    /* Turns scores[k, i] into probabilities over k. log_sums[i], unless NULL, gets the log of the
     * sum of exp(scores[:, i]). Works on whole vectors, so up to seven entries past n_rows. */
    void (*softmax)(double *scores, ptrdiff_t stride, ptrdiff_t n_classes, ptrdiff_t n_rows,
                    double *log_sums);
} Kernels;

#endif
