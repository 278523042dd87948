/* Eigenvalues of a symmetric tridiagonal matrix by bisection, one in each lane. */
#include "table.h"
#include "vector.h"

#define STURM_VECTORS 4 /* enough divisions in flight to hide their latency */
#define HALVINGS 56     /* from the interval (-1, 1) to under the spacing of doubles at 1 */

static void bisect_eigenvalues(const double *diagonal, const double *squares, ptrdiff_t size,
                               ptrdiff_t first, ptrdiff_t count, double *out) {
    for (ptrdiff_t done = 0; done < count; done += STURM_VECTORS * F64_LANES) {
        f64v middle[STURM_VECTORS] = {{0}};
        double step = 0.5;
        for (int halving = 0; halving < HALVINGS; halving++, step /= 2) {
            /* T - x I has as many negative pivots as T has eigenvalues under x. */
            f64v pivot[STURM_VECTORS];
            u64v n_under[STURM_VECTORS] = {{0}};
            UNROLLED for (int v = 0; v < STURM_VECTORS; v++) pivot[v] = f64_splat(1);
            for (ptrdiff_t i = 0; i < size; i++)
                UNROLLED for (int v = 0; v < STURM_VECTORS; v++) {
                    pivot[v] = (diagonal[i] - middle[v]) - squares[i] / pivot[v];
                    n_under[v] += (u64v)pivot[v] >> 63;
                }
            UNROLLED for (int v = 0; v < STURM_VECTORS; v++) {
                i64v rank = {0};
                UNROLLED for (int lane = 0; lane < F64_LANES; lane++)
                    rank[lane] = first + done + v * F64_LANES + lane;
                middle[v] += f64_select(size - (i64v)n_under[v] > rank, f64_splat(step),
                                        f64_splat(-step));
            }
        }
        memcpy(out + done, middle, lesser(count - done, STURM_VECTORS * F64_LANES) * sizeof(double));
    }
}
