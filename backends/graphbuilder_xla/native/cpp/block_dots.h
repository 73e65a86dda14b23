// One row times GGUF's blocks, with AVX2 or AVX-512.
//
// Widening each weight takes longer than reading it. So codes stay bytes, and are multiplied by the
// digits of the row. Only the sums of a group become float32.
#pragma once

#include "dots.h"
#include "work.h"
#if GB_LANES >= 8
#include "digits.h"
#endif

namespace graphbuilder::GB_SET {

// The code that stands for 0, in a format that `byte_dots` reads.
template <class Format>
constexpr int kZeroCode = -1;

#if GB_LANES >= 8

template <>
inline constexpr int kZeroCode<Q4_0> = 8;
template <>
inline constexpr int kZeroCode<Q5_0> = 16;
template <>
inline constexpr int kZeroCode<Q6_K> = 32;
template <bool kFifthBits>
constexpr int kZeroCode<WithMinima<kFifthBits>> = 0;

// The pairs of groups that are read together, and their bytes.
template <class Format>
constexpr int kPairs = std::is_same_v<Format, Q4_0> || std::is_same_v<Format, Q5_0> ? 1 : 4;
template <class Format>
constexpr int kBytes = 2 * kPairs<Format> * Format::kGroupBytes;
template <>
inline constexpr int kBytes<Q6_K> = Q6_K::kBlockBytes;

// The weights of two groups in each band are `(codes - kZeroCode) * scales - minima`.
struct Pair {
  PairOfBytes codes;
  Floats scales, minima;
};

// Q6_K has a scale for half a group, so a lane must not mix the halves.
template <class Format>
GB_INLINE PairOfBytes arranged(PairOfBytes x) {
  if constexpr (!std::is_same_v<Format, Q6_K>) return x;
  const Floats early = Floats(x.early), late = Floats(x.late);
  return {Words(alternate<2, false>(early, late)), Words(alternate<2, true>(early, late))};
}

GB_INLINE Words bits(Words x, uint8_t mask) { return x & mask * 0x01010101u; }

// Of blocks of one group, which begin with a scale and end with 16 bytes of nibbles.
template <int kSize>
GB_INLINE Pair pair_of_blocks(Places blocks) {
  const Words nibbles = in_halves<kSize>(blocks + (kSize - 16));
  return {{bits(nibbles, 15), bits(nibbles >> 4, 15)}, two_scales<kSize>(blocks), Floats{}};
}

GB_INLINE Pair pair_of(Q4_0, Places blocks, int) {
  return pair_of_blocks<Q4_0::kGroupBytes>(blocks);
}

GB_INLINE Pair pair_of(Q5_0, Places blocks, int) {
  constexpr int kSize = Q5_0::kGroupBytes;
  Pair pair = pair_of_blocks<kSize>(blocks);
  const Words fifths = in_halves<kSize>(blocks + 2), lanes = Words(lane_numbers());
  const Words own = (Words{} + 0x08040201) << lanes % 2 * 4;
  const auto sixteens = [&](int first) {
    const Words owners = (lanes / 2 % 2 + first) * 0x01010101;
    return bits(Words(Chars(pick_bytes(fifths, owners) & own) == Chars(own)), 16);
  };
  pair.codes.early |= sixteens(0), pair.codes.late |= sixteens(2);
  return pair;
}

template <bool kFifthBits>
GB_INLINE Pair pair_of(WithMinima<kFifthBits>, Places block, int number) {
  const auto codes = [&](int at) {
    const Places bytes = block + (16 + at);
    const Words low = in_both_halves(bytes + (kFifthBits + number) * kGroup) >> by_half(0, 4);
    if constexpr (!kFifthBits) return bits(low, 15);
    const Words high = in_both_halves(bytes) >> by_half(2 * number, 2 * number + 1) << 4;
    return bits(low, 15) | bits(high, 16);
  };
  const auto factors = [&](int which) {
    const auto all = side_by_side(block, [which](const char* at) {
      const auto early = load<uint32_t>(at + 4 + 4 * which), rest = load<uint32_t>(at + 12);
      const uint64_t late = (rest >> 4 * which & 0x0f0f0f0f) | (early >> 2 & 0x30303030);
      return (early & 0x3f3f3f3f) | late << 32;
    });
    const Floats each = Codes<uint8_t>::read(&all) * one_scale(block + 2 * which);
    return pick_lanes(each, by_half(2 * number, 2 * number + 1));
  };
  return {{codes(0), codes(16)}, factors(0), factors(1)};
}

GB_INLINE Pair pair_of(Q6_K, Places block, int number) {
  const int half = number / 2, later = number % 2;
  const auto codes = [&](int at) {
    const Words low = in_halves<kGroup>(block + (2 * half * kGroup + at));
    const Words high = in_both_halves(block + ((4 + half) * kGroup + at));
    return bits(low >> 4 * later, 15) |
           bits(later ? high >> by_half(0, 2) : high << by_half(4, 2), 48);
  };
  const auto all =
      side_by_side(block + (192 + 8 * half), [](const char* at) { return load<uint64_t>(at); });
  const Floats scales = Codes<int8_t>::read(&all) * one_scale(block + 208);
  return {arranged<Q6_K>({codes(0), codes(16)}),
          pick_lanes(scales, Words(lane_numbers()) % 8 / 2 + 4 * later), Floats{}};
}

// A pair of groups of the row, and each lane's sum of them: for the code of 0, and for a minimum.
struct Inputs {
  Digits digits;
  Words offsets;
  Floats totals;
};

// The row as `Format` needs it, or null if it has no such form.
template <class Format>
const Inputs* inputs_of(const float* x, Index depth) {
  constexpr Index kMaxPairs = 1024;
  const Index pairs = depth / (2 * kGroup);
  if (depth % (2 * kGroup) || pairs > kMaxPairs) return nullptr;
  auto& all = scratch<std::array<Inputs, kMaxPairs>>();
  for (Index i = 0; i < pairs; ++i) {
    Digits& digits = all[i].digits;
    if (!to_digits(x + i * 2 * kGroup, digits)) return nullptr;
    for (auto* each : {&digits.low, &digits.middle, &digits.high}) *each = arranged<Format>(*each);
    const Words ones = Words{} + 0x01010101, sums = digits.times<false>({ones, ones}, Words{});
    all[i].offsets = -(sums * kZeroCode<Format>);
    all[i].totals = to_floats(Ints(sums)) * digits.units;
  }
  return all.data();
}

// Gives whether it did the job.
template <class Format, bool kVnni, bool kOnce>
bool byte_dots(const Stored& stored, const Dots& job) {
  constexpr int kStreams = 4, kVectors = kStreams / kBands;
  const Inputs* const inputs = inputs_of<Format>(job.x[0], job.depth);
  if (!inputs) return false;
  const Stored w = stored;
  const Index apart = ceil_div(job.count, kStreams);
  const Inputs* const end = inputs + job.depth / (2 * kGroup);
  for (Index i = 0; i < apart; ++i) {
    Places rows[kVectors];
    GB_UNROLLED(s, kStreams) {
      rows[s / kBands].each[s % kBands] = w.row(job.first + std::min(i + s * apart, job.count - 1));
    }
    Floats sums[kVectors] = {};
    size_t at = 0;
    for (const Inputs* x = inputs; x < end; x += kPairs<Format>, at += kBytes<Format>) {
      GB_UNROLLED(v, kVectors) {
        GB_UNROLLED(band, kBands) fetch_soon<kBytes<Format>, kOnce>(rows[v].each[band] + at);
        GB_UNROLLED(p, kPairs<Format>) {
          const Pair pair = pair_of(Format(), rows[v] + at, p);
          const Words whole =
              x[p].digits.times<kVnni>(pair.codes, kZeroCode<Format> ? x[p].offsets : Words{});
          sums[v] += to_floats(Ints(whole)) * (x[p].digits.units * pair.scales);
          if constexpr (!kZeroCode<Format>) sums[v] -= x[p].totals * pair.minima;
          settle(sums[v]);
        }
      }
    }
    GB_UNROLLED(s, kStreams) {
      const Index output = i + s * apart;
      if (output < job.count) job.sums[output] = sum_of_band(sums[s / kBands], s % kBands);
    }
  }
  return true;
}

#endif

template <class Format, bool kVnni, bool kOnce>
bool byte_dots(const Stored& stored, const Dots& job);

template <class Format>
void dots_of_rows(const Stored& w, Dots job, Index rows) {
  if constexpr (kZeroCode<Format> >= 0) {
    constexpr bool kVnni = kLanes == 16;
    constexpr bool (*kWays[2][2])(const Stored&, const Dots&) = {
        {byte_dots<Format, false, false>, byte_dots<Format, false, true>},
        {byte_dots<Format, kVnni, false>, byte_dots<Format, kVnni, true>}};
    if (rows == 1 && !job.adds && kWays[job.vnni][fetches_once()](w, job)) return;
  }
  dots_of_any<Format>(w, job, rows);
}

}  // namespace graphbuilder::GB_SET
