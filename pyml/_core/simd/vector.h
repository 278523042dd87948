/* Vector types at the native width of the instruction set being compiled, and their helpers.
 * Intrinsics appear only here, so that every kernel is written once. */
#ifndef PYML_VECTOR_H
#define PYML_VECTOR_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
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
#define F32_LANES (VECTOR_BYTES / 4)

/* Adding this rounds a double to an integer, which then sits in the low bits of the sum. */
#define ROUNDER 0x1.8p52

/* Tiles take their shape as arguments; inlining makes it constant, so they live in registers. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef double f64v __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t i64v __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t u64v __attribute__((vector_size(VECTOR_BYTES)));
typedef float f32v __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t i32v __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t u32v __attribute__((vector_size(VECTOR_BYTES)));
typedef int8_t i8v __attribute__((vector_size(VECTOR_BYTES)));
typedef float f32quad __attribute__((vector_size(16)));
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

INLINE f64v f64_load_integers(const int32_t *source) {
#if defined(__AVX512F__)
    return _mm512_cvtepi32_pd(_mm256_loadu_si256((const __m256i *)source));
#elif defined(__AVX2__)
    return _mm256_cvtepi32_pd(_mm_loadu_si128((const __m128i *)source));
#else
    return (f64v){source[0], source[1]};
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

/* out[i] += the sum of values[i], for four vectors, each summed in the same order. */
INLINE void f64_add_four_sums(const f64v *values, double *out) {
#if defined(__AVX2__)
    __m256d parts[4];
    UNROLLED for (int i = 0; i < 4; i++)
#if defined(__AVX512F__)
        parts[i] = _mm512_castpd512_pd256(values[i]) + _mm512_extractf64x4_pd(values[i], 1);
#else
        parts[i] = values[i];
#endif
    const __m256d a = _mm256_unpacklo_pd(parts[0], parts[1]) + _mm256_unpackhi_pd(parts[0], parts[1]);
    const __m256d b = _mm256_unpacklo_pd(parts[2], parts[3]) + _mm256_unpackhi_pd(parts[2], parts[3]);
    const __m256d sums = _mm256_permute2f128_pd(a, b, 0x21) + _mm256_blend_pd(a, b, 0xc);
    _mm256_storeu_pd(out, _mm256_loadu_pd(out) + sums);
#else
    UNROLLED for (int i = 0; i < 4; i++) out[i] += f64_sum(values[i]);
#endif
}

/* Bit i is set where lane i of the mask is. */
INLINE unsigned i64_mask_bits(i64v mask) {
#if defined(__AVX512DQ__)
    return _mm512_movepi64_mask((__m512i)mask);
#elif defined(__AVX2__)
    return _mm256_movemask_pd((__m256d)mask);
#else
    return (mask[0] & 1) | (mask[1] & 2);
#endif
}

INLINE unsigned i32_mask_bits(i32v mask) {
#if defined(__AVX512DQ__)
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(__AVX2__)
    return _mm256_movemask_ps((__m256)mask);
#elif defined(__x86_64__)
    return _mm_movemask_ps((__m128)mask);
#else
    return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
}

INLINE f32v f32_load(const float *source) {
    f32v value;
    memcpy(&value, source, sizeof value);
    return value;
}

INLINE void f32_store(float *target, f32v value) { memcpy(target, &value, sizeof value); }

INLINE f32v f32_splat(float value) { return value - (f32v){0}; }

INLINE f32v f32_multiply_add(f32v a, f32v b, f32v c) {
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(a, b, c);
#else
    return a * b + c;
#endif
}

INLINE float f32_sum(f32v value) {
    union { f32v whole; f32quad parts[F32_LANES / 4]; } split = {value};
    f32quad total = split.parts[0];
    UNROLLED for (int i = 1; i < F32_LANES / 4; i++) total += split.parts[i];
    return (total[0] + total[2]) + (total[1] + total[3]);
}

/* Each lane gets the two floats that start one row: those listed, in order, or else the first rows
 * in any order. One load fetches both. */
INLINE void f32_load_pairs(const float *source, ptrdiff_t stride, int is_listed,
                           const int32_t *rows, f32v *first, f32v *second) {
    typedef double both __attribute__((aligned(4), may_alias));
    f64v even = {0}, odd = {0};
    if (!is_listed && stride == 2)
        even = (f64v)f32_load(source), odd = (f64v)f32_load(source + F32_LANES);
    else
        UNROLLED for (int i = 0; i < F32_LANES; i += 2) {
            even[i / 2] = *(const both *)(source + (is_listed ? rows[i] : i) * stride);
            odd[i / 2] = *(const both *)(source + (is_listed ? rows[i + 1] : i + 1) * stride);
        }
    *first = (f32v)(((u64v)even & 0xffffffff) | (u64v)odd << 32);
    *second = (f32v)((u64v)even >> 32 | ((u64v)odd & 0xffffffff00000000));
}

/* A vector whose first bytes come from memory, in multiples of four, and whose rest is zero. */
INLINE f64v load_first_bytes(const char *source, ptrdiff_t count) {
#if defined(__AVX512F__)
    return (f64v)_mm512_maskz_loadu_ps((__mmask16)((1u << count / 4) - 1), source);
#elif defined(__AVX2__)
    const i32v is_read = (i32v){0, 4, 8, 12, 16, 20, 24, 28} < (int32_t)count;
    return (f64v)_mm256_maskload_ps((const float *)source, (__m256i)is_read);
#else
    if (count == VECTOR_BYTES) return f64_load((const double *)source);
    i32v words = {0};
    UNROLLED for (int lane = 0; lane < F32_LANES - 1; lane++) {
        int32_t word = 0;
        if (4 * lane < count) memcpy(&word, source + 4 * lane, 4);
        words[lane] = word;
    }
    return (f64v)words;
#endif
}

/* Each 16 bytes of the vector come from another of every `step`th source. */
INLINE f32v load_pieces(const char *const *sources, int step, ptrdiff_t offset) {
#define PIECE(k) ((const float *)(sources[(k) * step] + offset))
#if defined(__AVX512F__)
    __m512 pieces = _mm512_broadcast_f32x4(_mm_loadu_ps(PIECE(0)));
    UNROLLED for (int k = 1; k < 4; k++)
        pieces = _mm512_mask_broadcast_f32x4(pieces, (__mmask16)(15 << 4 * k), _mm_loadu_ps(PIECE(k)));
    return pieces;
#elif defined(__AVX2__)
    return _mm256_set_m128(_mm_loadu_ps(PIECE(1)), _mm_loadu_ps(PIECE(0)));
#else
    return f32_load(PIECE(0));
#endif
#undef PIECE
}

/* Within each 16 bytes, alternates the items of the low halves of a and b, and of the high halves. */
INLINE void f32_interleave(f32v a, f32v b, f64v *low, f64v *high) {
#if defined(__AVX512F__)
    *low = (f64v)_mm512_unpacklo_ps(a, b), *high = (f64v)_mm512_unpackhi_ps(a, b);
#elif defined(__AVX2__)
    *low = (f64v)_mm256_unpacklo_ps(a, b), *high = (f64v)_mm256_unpackhi_ps(a, b);
#else
    *low = (f64v)(f32v){a[0], b[0], a[1], b[1]}, *high = (f64v)(f32v){a[2], b[2], a[3], b[3]};
#endif
}

INLINE void f64_interleave(f64v a, f64v b, f64v *low, f64v *high) {
#if defined(__AVX512F__)
    *low = _mm512_unpacklo_pd(a, b), *high = _mm512_unpackhi_pd(a, b);
#elif defined(__AVX2__)
    *low = _mm256_unpacklo_pd(a, b), *high = _mm256_unpackhi_pd(a, b);
#else
    *low = (f64v){a[0], b[0]}, *high = (f64v){a[1], b[1]};
#endif
}

/* Lane i is the sum of values[i], for four vectors. */
INLINE f32quad f32_four_sums(const f32v *values) {
    f64v low, high, pairs[2];
    UNROLLED for (int i = 0; i < 2; i++) {
        f32_interleave(values[2 * i], values[2 * i + 1], &low, &high);
        pairs[i] = (f64v)((f32v)low + (f32v)high);
    }
    f64_interleave(pairs[0], pairs[1], &low, &high);
    union { f32v whole; f32quad parts[F32_LANES / 4]; } sums = {(f32v)low + (f32v)high};
    f32quad total = sums.parts[0];
    UNROLLED for (int i = 1; i < F32_LANES / 4; i++) total += sums.parts[i];
    return total;
}

/* Lane i of out[k] is item k at sources[i] + offset, for two doubles or four floats. */
INLINE void load_transposed(const char *const *sources, ptrdiff_t offset, int count, f64v *out) {
    f32v parts[4];
    UNROLLED for (int k = 0; k < count; k++) parts[k] = load_pieces(sources + k, count, offset);
    if (count == 2) {
        f64_interleave((f64v)parts[0], (f64v)parts[1], out, out + 1);
        return;
    }
    f64v pairs[4];
    f32_interleave(parts[0], parts[1], pairs, pairs + 1);
    f32_interleave(parts[2], parts[3], pairs + 2, pairs + 3);
    f64_interleave(pairs[0], pairs[2], out, out + 1);
    f64_interleave(pairs[1], pairs[3], out + 2, out + 3);
}

INLINE f32v f32_select(i32v mask, f32v yes, f32v no) {
    return (f32v)(((i32v)yes & mask) | ((i32v)no & ~mask));
}

INLINE f32v f32_min(f32v a, f32v b) {
#if defined(__AVX512F__)
    return _mm512_min_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_min_ps(a, b);
#else
    return f32_select(a < b, a, b);
#endif
}

INLINE f32v f32_max(f32v a, f32v b) {
#if defined(__AVX512F__)
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_max_ps(a, b);
#else
    return f32_select(a > b, a, b);
#endif
}

INLINE f32v f32_root(f32v value) {
#if defined(__AVX512F__)
    return _mm512_sqrt_ps(value);
#elif defined(__AVX2__)
    return _mm256_sqrt_ps(value);
#else
    UNROLLED for (int lane = 0; lane < F32_LANES; lane++) value[lane] = __builtin_sqrtf(value[lane]);
    return value;
#endif
}

INLINE f32v f32_abs(f32v value) { return (f32v)((i32v)value & 0x7fffffff); }

INLINE i32v i32_lane_numbers(void) {
    i32v numbers = {0};
    UNROLLED for (int lane = 0; lane < F32_LANES; lane++) numbers[lane] = lane;
    return numbers;
}

INLINE i32v i32_load(const int32_t *source) {
    i32v value;
    memcpy(&value, source, sizeof value);
    return value;
}

INLINE void i32_store(int32_t *target, i32v value) { memcpy(target, &value, sizeof value); }

/* Each lane holds two 16-bit numbers; the sum of their two products. */
INLINE i32v i16_pair_products(i32v a, i32v b) {
#if defined(__AVX512BW__)
    return (i32v)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (i32v)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__x86_64__)
    return (i32v)_mm_madd_epi16((__m128i)a, (__m128i)b);
#elif defined(__aarch64__)
    const int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return (i32v)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
    return ((i32v)((u32v)a << 16) >> 16) * ((i32v)((u32v)b << 16) >> 16) + (a >> 16) * (b >> 16);
#endif
}

/* Lane i becomes the sum of lanes 0 to i. */
INLINE i32v i32_running_sum(i32v value) {
    const i32v lanes = i32_lane_numbers();
    UNROLLED for (int shift = 1; shift < F32_LANES; shift *= 2) {
        i32v earlier = {0};
#if defined(__AVX512F__)
        earlier = (i32v)_mm512_permutexvar_epi32((__m512i)(lanes - shift), (__m512i)value);
#elif defined(__AVX2__)
        earlier = (i32v)_mm256_permutevar8x32_epi32((__m256i)value, (__m256i)(lanes - shift));
#else
        UNROLLED for (int lane = shift; lane < F32_LANES; lane++) earlier[lane] = value[lane - shift];
#endif
        value += earlier & (lanes >= shift);
    }
    return value;
}

INLINE f32v f32_of(i32v value) { return __builtin_convertvector(value, f32v); }

INLINE i32v i32_min(i32v a, i32v b) {
#if defined(__AVX512F__)
    return (i32v)_mm512_min_epi32((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (i32v)_mm256_min_epi32((__m256i)a, (__m256i)b);
#else
    return (i32v)f32_select(a < b, (f32v)a, (f32v)b);
#endif
}

INLINE int32_t i32_least(i32v value) {
#if defined(__AVX512F__)
    return _mm512_reduce_min_epi32((__m512i)value);
#else
    int32_t least = value[0];
    UNROLLED for (int lane = 1; lane < F32_LANES; lane++) least = value[lane] < least ? value[lane] : least;
    return least;
#endif
}

INLINE i64v i64_load(const int64_t *source) {
    i64v value;
    memcpy(&value, source, sizeof value);
    return value;
}

INLINE void i64_store(int64_t *target, i64v value) { memcpy(target, &value, sizeof value); }

INLINE i64v i64_running_sum(i64v value) {
#if defined(__AVX512F__)
    value += (i64v)_mm512_alignr_epi64((__m512i)value, _mm512_setzero_si512(), 7);
    value += (i64v)_mm512_alignr_epi64((__m512i)value, _mm512_setzero_si512(), 6);
    return value + (i64v)_mm512_alignr_epi64((__m512i)value, _mm512_setzero_si512(), 4);
#elif defined(__AVX2__)
    value += (i64v)_mm256_slli_si256((__m256i)value, 8);
    return value + ((i64v)_mm256_permute4x64_epi64((__m256i)value, 0x50) & (i64v){0, 0, -1, -1});
#else
    return value + (i64v){0, value[0]};
#endif
}

INLINE i64v i64_repeat_last(i64v value) {
#if defined(__AVX512F__)
    return (i64v)_mm512_permutexvar_epi64(_mm512_set1_epi64(7), (__m512i)value);
#elif defined(__AVX2__)
    return (i64v)_mm256_permute4x64_epi64((__m256i)value, 0xff);
#else
    return (i64v){value[1], value[1]};
#endif
}

/* Four bytes, repeated. Unlike repeating one byte, this is a plain load. */
INLINE i8v i8_repeat(uint32_t bytes) { return (i8v)((u32v){0} + bytes); }

INLINE i8v i8_select(i8v mask, i8v yes, i8v no) {
#if VECTOR_BYTES == 32
    return (i8v)_mm256_blendv_epi8((__m256i)no, (__m256i)yes, (__m256i)mask);
#else
    return (yes & mask) | (no & ~mask);
#endif
}

/* Writes eight values to front[0:8] and to back[0:8], in the order that `positions` gives. */
INLINE void i32_permute_eight(const int32_t *values, const uint8_t *positions, int32_t *front,
                              int32_t *back) {
#if defined(__AVX2__)
    const __m256i order = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)positions));
    const __m256i moved = _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i *)values), order);
#else
    int32_t moved[8];
    UNROLLED for (int lane = 0; lane < 8; lane++) moved[lane] = values[positions[lane]];
#endif
    memcpy(front, &moved, sizeof moved);
    memcpy(back, &moved, sizeof moved);
}

/* Writes the lanes whose bit is set side by side, and counts them. A whole vector may be written. */
INLINE int i32_store_chosen(int32_t *target, i32v value, unsigned bits) {
#if defined(__AVX512F__)
    i32_store(target, (i32v)_mm512_mask_compress_epi32((__m512i)value, bits, (__m512i)value));
    return __builtin_popcount(bits);
#else
    int count = 0;
    UNROLLED for (int lane = 0; lane < F32_LANES; lane++) {
        target[count] = value[lane];
        count += bits >> lane & 1;
    }
    return count;
#endif
}

/* table[index % size], for a constant size of 8, 16, 32, 64 or 128. */
INLINE f32v f32_look_up(const float *table, int size, i32v index) {
    f32v found[16];
#if defined(__AVX512F__)
    if (size <= 16) return _mm512_permutexvar_ps((__m512i)(index & (size - 1)), f32_load(table));
    const int piece = 32;
    UNROLLED for (int i = 0; i < size / piece; i++)
        found[i] = _mm512_permutex2var_ps(f32_load(table + piece * i), (__m512i)index,
                                          f32_load(table + piece * i + 16));
#elif defined(__AVX2__)
    const int piece = size <= 32 ? 8 : size;
    if (size > 32) return _mm256_i32gather_ps(table, (__m256i)(index & (size - 1)), 4);
    UNROLLED for (int i = 0; i < size / piece; i++)
        found[i] = _mm256_permutevar8x32_ps(f32_load(table + piece * i), (__m256i)index);
#else
    const int piece = size;
    index &= size - 1;
    found[0] = (f32v){table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#endif
    UNROLLED for (int half = size / 2; half >= piece; half /= 2)
        UNROLLED for (int i = 0; i < half / piece; i++)
            found[i] = f32_select((index & half) != 0, found[i + half / piece], found[i]);
    return found[0];
}

/* table[index] for a table of sixteen bytes. */
INLINE i8v i8_look_up(const uint8_t *table, i8v index) {
#if defined(__AVX512BW__)
    const __m512i repeated = _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)table));
    return (i8v)_mm512_shuffle_epi8(repeated, (__m512i)index);
#elif defined(__AVX2__)
    const __m256i repeated = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table));
    return (i8v)_mm256_shuffle_epi8(repeated, (__m256i)index);
#else
    UNROLLED for (int lane = 0; lane < VECTOR_BYTES; lane++) index[lane] = table[index[lane]];
    return index;
#endif
}

#endif
