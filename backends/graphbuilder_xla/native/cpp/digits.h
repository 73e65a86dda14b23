// A row of float32 as whole numbers of 23 bits, in digits that can be multiplied as bytes.
//
// Each group of kGroup numbers has its own unit, a power of two. So a number is off by at most
// 2^-22 of its group's largest. A band's halves serve a pair of groups, and all bands are alike.
#pragma once

#include "bands.h"
#include "formats.h"

namespace graphbuilder::GB_SET {

// A byte for each number of two groups. `early` has the first half of each.
struct PairOfBytes {
  Words early, late;
};

// Each number is `units * (low + 256 * middle + 32768 * high)`.
struct Digits {
  PairOfBytes low, middle, high;
  Floats units;

  // Each lane has the sum of eight products, in units, with codes of up to 6 bits.
  template <bool kVnni>
  GB_INLINE Words times(PairOfBytes codes, Words start) const {
    if constexpr (kVnni) {
      const auto add = [&](Words sums, const PairOfBytes& digits) {
        sums = add_byte_products<true>(sums, codes.early, digits.early);
        return add_byte_products<true>(sums, codes.late, digits.late);
      };
      return add(start, low) + (add(add(Words{}, high) << 7, middle) << 8);
    }
    const auto place = [&](const PairOfBytes& digits, int16_t value) {
      const Shorts sums = multiply_byte_pairs(codes.early, digits.early) +
                          multiply_byte_pairs(codes.late, digits.late);
      return multiply_pairs(sums, Shorts{} + value);
    };
    return start + place(low, 1) + place(middle, 256) - place(high, -32768);
  }
};

// Makes a group into `whole` numbers, and gives their unit. That is 0 if they would be too coarse,
// since most are dwarfed by a few, and if they are not finite or are near the limits of float32.
GB_INLINE float in_units(const float* x, Ints* whole) {
  Floats most = {};
  GB_UNROLLED(p, kParts) most = larger(abs(load(x + p * kLanes)), most);
  const float largest = largest_of(most);
  Floats dwarfed = {};
  GB_UNROLLED(p, kParts) {
    const Floats size = abs(load(x + p * kLanes));
    dwarfed += size * 1024 < largest ? (size > 0 ? splat(1) : Floats{}) : size - size;
  }
  const bool is_in_range = largest == 0 || (largest > 0x1p-64f && largest < 0x1p64f);
  if (!(is_in_range && sum_of(dwarfed) <= kGroup * 3 / 4)) return 0;
  const Floats bound = splat(largest == 0 ? 1 : largest * (1 + 0x1p-7f));
  const Floats unit = Floats(Ints(bound) & 0x7f800000) * 0x1p-21f, inverse = 1 / unit;
  GB_UNROLLED(p, kParts) whole[p] = to_ints(round(load(x + p * kLanes) * inverse));
  return unit[0];
}

// Gives whether both groups of `x` could be written so.
inline bool to_digits(const float* x, Digits& digits) {
  Ints whole[2][kParts] = {};
  const float first = in_units(x, whole[0]), second = in_units(x + kGroup, whole[1]);
  if (first == 0 || second == 0) return false;
  const auto bytes = [&](auto digit) {
    constexpr int kHalf = kParts / 2;
    Ints each[2][2][kHalf];
    GB_UNROLLED(group, 2)
      GB_UNROLLED(p, kParts) each[p / kHalf][group][p % kHalf] = digit(whole[group][p]);
    return PairOfBytes{to_chars(each[0][0], each[0][1]), to_chars(each[1][0], each[1][1])};
  };
  digits.low = bytes([](Ints n) { return ((n + 128) & 255) - 128; });
  digits.middle = bytes([](Ints n) { return (n + 128) >> 8 & 127; });
  digits.high = bytes([](Ints n) { return (n + 128) >> 15; });
  digits.units = lane_numbers() & 4 ? splat(second) : splat(first);
  return true;
}

}  // namespace graphbuilder::GB_SET
