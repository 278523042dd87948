/* Vector types at the native width of the instruction set being compiled, and their helpers.
 * Intrinsics appear only here, so that every kernel is written once. */
#ifndef PYML_VECTOR_H
#define PYML_VECTOR_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#define CACHE_LINE 64
#define F64_LANES (VECTOR_BYTES / 8)

/* Tiles take their shape as arguments; inlining makes it constant, so they live in registers. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef double f64v __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t i64v __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t u64v __attribute__((vector_size(VECTOR_BYTES)));
typedef float f32half __attribute__((vector_size(VECTOR_BYTES / 2)));

INLINE ptrdiff_t lesser(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

INLINE ptrdiff_t f64_vectors_for(ptrdiff_t count) { return (count + F64_LANES - 1) / F64_LANES; }

INLINE void prefetch_to_l2(const void *address) { __builtin_prefetch(address, 0, 2); }

INLINE f64v f64_load(const double *source) {
    f64v value;
    memcpy(&value, source, sizeof value);
    return value;
}

INLINE f64v f64_load_floats(const float *source) {
#if defined(__AVX512F__)
    return _mm512_cvtps_pd(_mm256_loadu_ps(source));
#elif defined(__AVX2__)
    return _mm256_cvtps_pd(_mm_loadu_ps(source));
#else
    f32half value;
    memcpy(&value, source, sizeof value);
    return __builtin_convertvector(value, f64v);
#endif
}

INLINE void f64_store(double *target, f64v value) { memcpy(target, &value, sizeof value); }

INLINE f64v f64_splat(double value) { return value - (f64v){0}; }

/* Spelled out because compilers fuse a * b + c in some loops and not in others. */
INLINE f64v f64_multiply_add(f64v a, f64v b, f64v c) {
#if defined(__AVX512F__)
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_pd(a, b, c);
#else
    return a * b + c;
#endif
}

INLINE f64v f64_select(i64v mask, f64v yes, f64v no) {
    return (f64v)(((i64v)yes & mask) | ((i64v)no & ~mask));
}

INLINE f64v f64_min(f64v a, f64v b) {
#if defined(__AVX512F__)
    return _mm512_min_pd(a, b);
#elif defined(__AVX2__)
    return _mm256_min_pd(a, b);
#else
    return f64_select(a < b, a, b);
#endif
}

INLINE f64v f64_max(f64v a, f64v b) {
#if defined(__AVX512F__)
    return _mm512_max_pd(a, b);
#elif defined(__AVX2__)
    return _mm256_max_pd(a, b);
#else
    return f64_select(a > b, a, b);
#endif
}

INLINE double f64_sum(f64v value) {
    typedef double pair __attribute__((vector_size(16)));
    union { f64v whole; pair pairs[F64_LANES / 2]; } parts = {value};
    pair total = parts.pairs[0];
    UNROLLED for (int i = 1; i < F64_LANES / 2; i++) total += parts.pairs[i];
    return total[0] + total[1];
}

#endif
