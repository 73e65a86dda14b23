// Vectors as bands of 32 bytes, each from its own row of weights: one with AVX2, two with AVX-512.
#pragma once

#include "simd.h"

namespace graphbuilder::GB_SET {

constexpr int kBands = kLanes / 8;

// A place in the row of each band.
struct Places {
  const char* each[kBands];

  GB_INLINE Places operator+(size_t bytes) const {
    Places later;
    GB_UNROLLED(band, kBands) later.each[band] = each[band] + bytes;
    return later;
  }
};

// One value in the first half of each band, and another in the second.
GB_INLINE Words by_half(uint32_t first, uint32_t second) {
  return lane_numbers() & 4 ? Words{} + second : Words{} + first;
}

#if GB_LANES == 16
GB_INLINE __m128i joined(uint64_t x, uint64_t y) { return _mm_set_epi64x(y, x); }
GB_INLINE __m256i joined(__m128i x, __m128i y) { return _mm256_set_m128i(y, x); }
GB_INLINE __m512i joined(__m256i x, __m256i y) {
  return _mm512_inserti64x4(_mm512_castsi256_si512(x), y, 1);
}
#endif

// What `read` gives for each place, side by side.
template <class Read>
GB_INLINE auto side_by_side(Places places, Read read) {
#if GB_LANES == 16
  return joined(read(places.each[0]), read(places.each[1]));
#else
  return read(places.each[0]);
#endif
}

// Each band has the 16 bytes at its place twice.
GB_INLINE Words in_both_halves(Places places) {
  return Words(side_by_side(
      places, [](const char* at) { return _mm256_broadcastsi128_si256(load<__m128i>(at)); }));
}

// Each band has the 16 bytes at its place, and those kDistance bytes later.
template <int kDistance>
GB_INLINE Words in_halves(Places places) {
  return Words(side_by_side(places, [](const char* at) {
    return _mm256_blend_epi32(load<__m256i>(at), load<__m256i>(at + kDistance - 16), 0xf0);
  }));
}

// Each band has the float16 at its place in one half, and the one kDistance bytes later in the
// other.
template <int kDistance>
GB_INLINE Floats two_scales(Places places) {
  const auto halves = side_by_side(places, [](const char* at) {
    const __m128i both = _mm_blend_epi32(load<__m128i>(at), load<__m128i>(at + kDistance - 8), 4);
    return _mm_shuffle_epi8(both, _mm_setr_epi8(0, 1, 0, 1, 0, 1, 0, 1, 8, 9, 8, 9, 8, 9, 8, 9));
  });
  return load_halves(&halves);
}

// Each band is filled with the float16 at its place.
GB_INLINE Floats one_scale(Places places) {
  const auto halves =
      side_by_side(places, [](const char* at) { return _mm_set1_epi16(load<uint16_t>(at)); });
  return load_halves(&halves);
}

// Each band has the 16 numbers of `a` and then those of `b`, which fit int8.
GB_INLINE Words to_chars(Ints (&a)[16 / kLanes], Ints (&b)[16 / kLanes]) {
#if GB_LANES == 16
  const __m256i band = joined(__m128i(low_bytes(a[0])), __m128i(low_bytes(b[0])));
  return Words(joined(band, band));
#else
  const __m256i mixed = _mm256_packs_epi16(_mm256_packs_epi32(__m256i(a[0]), __m256i(a[1])),
                                           _mm256_packs_epi32(__m256i(b[0]), __m256i(b[1])));
  return Words(_mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#endif
}

// Each lane of `places` names one in the same band of `x`.
GB_INLINE Floats pick_lanes(Floats x, Words places) {
#if GB_LANES == 16
  return _mm512_permutexvar_ps(__m512i(places + Words(lane_numbers() & 8)), x);
#else
  return _mm256_permutevar8x32_ps(x, __m256i(places));
#endif
}

// Each byte of `places` names one in the same half of a band of `x`.
GB_INLINE Words pick_bytes(Words x, Words places) {
#if GB_LANES == 16
  return Words(_mm512_shuffle_epi8(__m512i(x), __m512i(places)));
#else
  return Words(_mm256_shuffle_epi8(__m256i(x), __m256i(places)));
#endif
}

// The sum of the lanes of one band.
GB_INLINE float sum_of_band(Floats x, int band) {
  return sum_of<4>(band ? alternate<kLanes / 2, true>(x, x) : x);
}

}  // namespace graphbuilder::GB_SET
