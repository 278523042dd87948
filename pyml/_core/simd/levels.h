/* The kernel table of each instruction set, or NULL where this CPU cannot run it. */
#include "table.h"

extern const Kernels pyml_kernels_baseline, pyml_kernels_avx2, pyml_kernels_avx512;

static const Kernels *baseline_kernels(void) { return &pyml_kernels_baseline; }

static const Kernels *avx2_kernels(void) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return &pyml_kernels_avx2;
#endif
    return NULL;
}

static const Kernels *avx512_kernels(void) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return &pyml_kernels_avx512;
#endif
    return NULL;
}
