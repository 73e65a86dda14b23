// One row times GGUF's blocks, where a vector holds a group's codes as bytes.
//
// Widening each weight takes longer than reading it. So codes are put together while they are still
// bytes, and a scale multiplies the sum of a group.
#pragma once

#include "dots.h"

namespace graphbuilder::GB_SET {

template <class Format>
constexpr bool kHasGroups = false;

#if GB_LANES == 8

// The weights are `codes * scale - minimum`. Each half of `scale` is for that half of the codes.
struct Group {
  Chars codes;
  Floats scale, minimum;
};

// The low halves of 16 bytes, and then their high halves.
GB_INLINE Chars nibbles(const char* bytes) {
  return Chars(in_both_halves(bytes) >> Words{0, 0, 0, 0, 4, 4, 4, 4}) & 15;
}

GB_INLINE Group group_of(Q8_0, const char* row, size_t number) {
  const char* block = row + number * Q8_0::kGroupBytes;
  return {load<Chars>(block + 2), splat_half(load<uint16_t>(block)), Floats{}};
}

GB_INLINE Group group_of(Q4_0, const char* row, size_t number) {
  const char* block = row + number * Q4_0::kGroupBytes;
  return {nibbles(block + 2) - 8, splat_half(load<uint16_t>(block)), Floats{}};
}

GB_INLINE Group group_of(Q5_0, const char* row, size_t number) {
  const char* block = row + number * Q5_0::kGroupBytes;
  const Words owners = Words{0, 0, 1, 1, 2, 2, 3, 3} * 0x01010101;
  const Words own = Words{1, 16, 1, 16, 1, 16, 1, 16} * 0x08040201;
  const Chars is_low = Chars(pick_bytes(Words{} + load<uint32_t>(block + 2), owners) & own) == 0;
  return {nibbles(block + 6) | (is_low & -16), splat_half(load<uint16_t>(block)), Floats{}};
}

template <bool kFifthBits>
GB_INLINE Group group_of(WithMinima<kFifthBits>, const char* row, size_t number) {
  using Format = WithMinima<kFifthBits>;
  const char* block = row + number / 8 * (8 * Format::kGroupBytes);
  const int group = number % 8;
  const Words bytes = load<Words>(block + 16 + (kFifthBits + group / 2) * kGroup);
  Chars codes = Chars(bytes >> group % 2 * 4) & 15;
  if constexpr (kFifthBits) codes |= Chars(load<Words>(block + 16) >> group << 4) & 16;
  const auto [scale, minimum] = Format::factors(block, group);
  return {codes, scale, minimum};
}

GB_INLINE Group group_of(Q6_K, const char* row, size_t number) {
  const char* block = row + number / 8 * Q6_K::kBlockBytes;
  const int group = number % 8, half = group / 4;
  const Words low = load<Words>(block + (2 * half + group % 2) * kGroup) >> (group & 2) * 2;
  const Words high = load<Words>(block + (4 + half) * kGroup) >> group % 4 * 2 << 4;
  const Words pair = Words{} + load<uint16_t>(block + 192 + 2 * group);
  const Ints scales = Ints(pair << Words{24, 24, 24, 24, 16, 16, 16, 16}) >> 24;
  return {((Chars(low) & 15) | (Chars(high) & 48)) - 32,
          to_floats(scales) * splat_half(load<uint16_t>(block + 208)), Floats{}};
}

template <class Format>
constexpr bool kHasMinima = false;
template <bool kFifthBits>
constexpr bool kHasMinima<WithMinima<kFifthBits>> = true;

template <>
inline constexpr bool kHasGroups<Q8_0> = true;
template <>
inline constexpr bool kHasGroups<Q4_0> = true;
template <>
inline constexpr bool kHasGroups<Q5_0> = true;
template <>
inline constexpr bool kHasGroups<Q6_K> = true;
template <bool kFifthBits>
constexpr bool kHasGroups<WithMinima<kFifthBits>> = true;

// A code is read as the top byte of a lane, which keeps its sign and makes it 2^24 times too large.
// So a sum can overflow where the true one would not. Gives whether all are finite.
template <class Format>
bool group_dots(const Stored& stored, const Dots& job) {
  constexpr int kStreams = 4;
  constexpr float kExcess = 0x1p24f;
  const Stored w = stored;
  const Index apart = ceil_div(job.count, kStreams);
  const size_t groups = job.depth / kGroup;
  const float* const x = job.x[0];
  bool is_finite = true;
  for (Index i = 0; i < apart; ++i) {
    const char* rows[kStreams];
    GB_UNROLLED(s, kStreams) rows[s] = w.row(job.first + std::min(i + s * apart, job.count - 1));
    Floats sums[kStreams] = {};
    for (size_t g = 0; g < groups; ++g) {
      Floats parts[kParts];
      GB_UNROLLED(p, kParts) parts[p] = load_apart(x + g * kGroup + 4 * p, kGroup / 2);
      const Floats total = (parts[0] + parts[1] + parts[2] + parts[3]) * kExcess;
      GB_UNROLLED(s, kStreams) {
        fetch_soon<Format::kGroupBytes, true>(rows[s] + g * Format::kGroupBytes);
        const Group group = group_of(Format(), rows[s], g);
        Floats sum;
        GB_UNROLLED(p, kParts) {
          const Words tops = (Words(lane_numbers() % 4) + 4 * p) << 24 | 0x808080;
          const Floats term = to_floats(Ints(pick_bytes(Words(group.codes), tops))) * parts[p];
          sum = p ? sum + term : term;
        }
        sums[s] += sum * group.scale;
        if constexpr (kHasMinima<Format>) sums[s] -= total * group.minimum;
      }
    }
    for (int s = 0; s < kStreams && i + s * apart < job.count; ++s) {
      const float sum = job.sums[i + s * apart] = sum_of(sums[s]) / kExcess;
      is_finite &= std::abs(sum) < kInfinity;
    }
  }
  return is_finite;
}

#endif

template <class Format>
bool group_dots(const Stored& stored, const Dots& job);

template <class Format>
void dots_of_rows(const Stored& w, Dots job, Index rows) {
  if constexpr (kHasGroups<Format>) {
    if (rows == 1 && !job.adds && group_dots<Format>(w, job)) return;
  }
  dots_of_any<Format>(w, job, rows);
}

}  // namespace graphbuilder::GB_SET
