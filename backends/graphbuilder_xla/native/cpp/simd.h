// Vectors of GB_LANES numbers. Only this file and bands.h name the instructions of each set.
#pragma once

#include "sets.h"

#define GB_INLINE inline __attribute__((always_inline))
// A loop that is written out, so that arrays which it indexes can live in registers.
#define GB_UNROLLED(i, count) _Pragma("GCC unroll 32") for (int i = 0; i < (count); ++i)

namespace graphbuilder::GB_SET {

constexpr int kLanes = GB_LANES;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
using Shorts = int16_t __attribute__((vector_size(4 * kLanes)));
using UShorts = uint16_t __attribute__((vector_size(4 * kLanes)));
using Chars = int8_t __attribute__((vector_size(4 * kLanes)));
using Bytes = uint8_t __attribute__((vector_size(kLanes)));

// Moving data

template <class Value = Floats>
GB_INLINE Value load(const void* source) {
  Value value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <class Value>
GB_INLINE void store(void* target, Value value) {
  std::memcpy(target, &value, sizeof value);
}

// Only the first `bytes` are read, of which there may be none or too many. The rest are zeros.
template <class Value = Floats>
GB_INLINE Value load_some(const void* source, Index bytes) {
  bytes = std::clamp<Index>(bytes, 0, sizeof(Value));
#if GB_LANES == 16
  const __m512i all = _mm512_maskz_loadu_epi8(_bzhi_u64(~0ull, bytes), source);
  return load<Value>(&all);
#else
  if (bytes == sizeof(Value)) return load<Value>(source);
  Value value{};
  std::memcpy(&value, source, bytes);
  return value;
#endif
}

template <class Value>
GB_INLINE void store_some(void* target, Value value, Index bytes) {
  bytes = std::clamp<Index>(bytes, 0, sizeof(Value));
#if GB_LANES == 16
  if constexpr (sizeof value == 64) {
    _mm512_mask_storeu_epi8(target, _bzhi_u64(~0ull, bytes), __m512i(value));
  } else {
    _mm_mask_storeu_epi8(target, _bzhi_u32(~0u, bytes), __m128i(value));
  }
#else
  if (bytes == sizeof(Value)) return store(target, value);
  std::memcpy(target, &value, bytes);
#endif
}

GB_INLINE Floats splat(float x) { return x - Floats{}; }

GB_INLINE Ints lane_numbers() {
  static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Ints>(kNumbers);
}

// Keeps the compiler from starting later work before `x` is ready, for which it lacks registers.
template <class Value>
GB_INLINE void settle([[maybe_unused]] Value& x) {
#ifdef __x86_64__
  asm volatile("" : "+v"(x));
#endif
}

// Converting

GB_INLINE Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }
GB_INLINE Ints to_ints(Floats x) { return __builtin_convertvector(x, Ints); }

// A vector's worth of int8_t, uint8_t or uint16_t.
template <class T>
GB_INLINE Ints load_ints(const void* source) {
#if GB_LANES == 16
  if constexpr (sizeof(T) == 2) return Ints(_mm512_cvtepu16_epi32(load<__m256i>(source)));
  if constexpr (std::is_signed_v<T>) return Ints(_mm512_cvtepi8_epi32(load<__m128i>(source)));
  return Ints(_mm512_cvtepu8_epi32(load<__m128i>(source)));
#elif GB_LANES == 8
  if constexpr (sizeof(T) == 2) return Ints(_mm256_cvtepu16_epi32(load<__m128i>(source)));
  const __m128i bytes = _mm_cvtsi64_si128(load<int64_t>(source));
  return Ints(std::is_signed_v<T> ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
#else
  const auto each = load<std::array<T, kLanes> >(source);
  return Ints{each[0], each[1], each[2], each[3]};
#endif
}

// The bits of float16 numbers, one in each lane, as float32.
GB_INLINE Floats from_half_bits(Ints half) {
  const Ints size = half & 0x7fff;
  const Ints normal = (size << 13) + (size >= 0x7c00 ? Ints{} + (224 << 23) : Ints{} + (112 << 23));
  const Ints bits = size < 0x400 ? Ints(to_floats(size) * 0x1p-24f) : normal;
  return Floats(Words(bits) | Words(half & 0x8000) << 16);
}

GB_INLINE Floats load_halves(const void* source) {
#if GB_LANES == 16
  return _mm512_cvtph_ps(load<__m256i>(source));
#elif GB_LANES == 8
  return _mm256_cvtph_ps(load<__m128i>(source));
#else
  return from_half_bits(load_ints<uint16_t>(source));
#endif
}

GB_INLINE Floats splat_half(uint16_t half) {
#if GB_LANES == 16
  return _mm512_cvtph_ps(_mm256_set1_epi16(half));
#elif GB_LANES == 8
  return _mm256_cvtph_ps(_mm_set1_epi16(half));
#else
  return from_half_bits(Ints{} + half);
#endif
}

GB_INLINE Bytes low_bytes(Ints x) {
#if GB_LANES == 16
  return Bytes(_mm512_cvtepi32_epi8(__m512i(x)));
#elif GB_LANES == 8
  const __m256i bytes = __m256i(x & 0xff);
  const __m128i halves =
      _mm_packus_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1));
  return Bytes(_mm_cvtsi128_si64(_mm_packus_epi16(halves, halves)));
#else
  return __builtin_convertvector(x, Bytes);
#endif
}

// Arithmetic

GB_INLINE Floats abs(Floats x) { return Floats(Ints(x) & 0x7fffffff); }

// These give `y` if either is NaN.
GB_INLINE Floats larger(Floats x, Floats y) {
#if GB_LANES == 16
  return _mm512_max_ps(x, y);
#elif GB_LANES == 8
  return _mm256_max_ps(x, y);
#else
  return x > y ? x : y;
#endif
}

GB_INLINE Floats smaller(Floats x, Floats y) {
#if GB_LANES == 16
  return _mm512_min_ps(x, y);
#elif GB_LANES == 8
  return _mm256_min_ps(x, y);
#else
  return x < y ? x : y;
#endif
}

// Halves go to the even neighbour.
GB_INLINE Floats round(Floats x) {
#if GB_LANES == 16
  return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#elif GB_LANES == 8
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#else
  const Floats size = abs(x), whole = size < 0x1p23f ? size + 0x1p23f - 0x1p23f : size;
  return Floats(Words(whole) | (Words(x) & 0x80000000u));
#endif
}

// `x * 2^n`, for a whole `n` of at most 250 in size.
GB_INLINE Floats times_power_of_two(Floats x, Floats n) {
#if GB_LANES == 16
  return _mm512_scalef_ps(x, n);
#else
  const Ints whole = to_ints(n), half = whole >> 1;
  return x * Floats(Words(half + 127) << 23) * Floats(Words(whole - half + 127) << 23);
#endif
}

// In each lane, the sum of two products of int16.
GB_INLINE Words multiply_pairs(Shorts x, Shorts y) {
#if GB_LANES == 16
  return Words(_mm512_madd_epi16(__m512i(x), __m512i(y)));
#elif GB_LANES == 8
  return Words(_mm256_madd_epi16(__m256i(x), __m256i(y)));
#else
  const Ints products = Ints(x * y);  // each one that we ask for fits
  return Words((products >> 16) + (Ints(Words(products) << 16) >> 16));
#endif
}

// The even bytes of a vector or its odd ones, as uint8 or int8.
template <class Halves, bool kOdd>
GB_INLINE Shorts bytes_of(Words x) {
  return Shorts(Halves(kOdd ? UShorts(x) : UShorts(x) << 8) >> 8);
}

// In each half of a lane, the sum of two products of a uint8 and an int8, if that fits.
GB_INLINE Shorts multiply_byte_pairs(Words x, Words w) {
#if GB_LANES == 16
  return Shorts(_mm512_maddubs_epi16(__m512i(x), __m512i(w)));
#elif GB_LANES == 8
  return Shorts(_mm256_maddubs_epi16(__m256i(x), __m256i(w)));
#else
  return bytes_of<UShorts, false>(x) * bytes_of<Shorts, false>(w) +
         bytes_of<UShorts, true>(x) * bytes_of<Shorts, true>(w);
#endif
}

// Adds to each lane the four products of its uint8 in `x` with its int8 in `w`. The sums wrap.
template <bool kVnni>
GB_INLINE Words add_byte_products(Words sums, Words x, Words w) {
#if GB_LANES == 16
  if constexpr (kVnni) {  // as assembly, so that the compiler uses the instruction nowhere else
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(w));
    return sums;
  }
#endif
  const Words even = multiply_pairs(Shorts(UShorts(x) & 0xff), bytes_of<Shorts, false>(w));
  return sums + even + multiply_pairs(bytes_of<UShorts, true>(x), bytes_of<Shorts, true>(w));
}

// Across lanes

GB_INLINE bool any(Shorts mask) {
#if GB_LANES == 16
  return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask));
#elif GB_LANES == 8
  return _mm256_movemask_epi8(__m256i(mask));
#else
  const auto halves = load<std::array<uint64_t, 2> >(&mask);
  return halves[0] | halves[1];
#endif
}

// From a table of 16.
GB_INLINE Floats look_up(const float* table, Ints places) {
#if GB_LANES == 16
  return _mm512_permutexvar_ps(__m512i(places), load(table));
#elif GB_LANES == 8
  return _mm256_blendv_ps(_mm256_permutevar8x32_ps(load(table), __m256i(places)),
                          _mm256_permutevar8x32_ps(load(table + 8), __m256i(places)),
                          Floats(Words(places) << 28));
#else
  return Floats{table[places[0]], table[places[1]], table[places[2]], table[places[3]]};
#endif
}

// Takes `x` and `y` as runs of kRun lanes, and alternates their even runs or their odd ones.
template <int kRun, bool kOdd, size_t... I>
GB_INLINE Floats alternate(Floats x, Floats y, std::index_sequence<I...>) {
#ifdef __clang__
  return __builtin_shufflevector(x, y, (I + kOdd * kRun + (I & kRun ? kLanes - kRun : 0))...);
#else
  return __builtin_shuffle(x, y, Ints{int(I + kOdd * kRun + (I & kRun ? kLanes - kRun : 0))...});
#endif
}

template <int kRun, bool kOdd>
GB_INLINE Floats alternate(Floats x, Floats y) {
  return alternate<kRun, kOdd>(x, y, std::make_index_sequence<kLanes>());
}

// Transposes kLanes vectors.
template <int kRun = kLanes / 2>
GB_INLINE void transpose(Floats* rows) {
  GB_UNROLLED(i, kLanes) {
    if (i & kRun) continue;
    const Floats x = rows[i], y = rows[i + kRun];
    rows[i] = alternate<kRun, false>(x, y), rows[i + kRun] = alternate<kRun, true>(x, y);
  }
  if constexpr (kRun > 1) transpose<kRun / 2>(rows);
}

// Lane `i` has the sum of `rows[i]`. All kLanes of those are overwritten.
template <int kRun = kLanes / 2>
GB_INLINE Floats sum_each(Floats* rows) {
  GB_UNROLLED(i, kRun) {
    const Floats x = rows[i], y = rows[i + kRun];
    rows[i] = alternate<kRun, false>(x, y) + alternate<kRun, true>(x, y);
  }
  if constexpr (kRun > 1) return sum_each<kRun / 2>(rows);
  return rows[0];
}

template <int kRun = kLanes / 2>
GB_INLINE float sum_of(Floats x) {
  x += alternate<kRun, true>(x, x);
  if constexpr (kRun > 1) return sum_of<kRun / 2>(x);
  return x[0];
}

// For a vector with no NaN.
template <int kRun = kLanes / 2>
GB_INLINE float largest_of(Floats x) {
  x = larger(x, alternate<kRun, true>(x, x));
  if constexpr (kRun > 1) return largest_of<kRun / 2>(x);
  return x[0];
}

}  // namespace graphbuilder::GB_SET
