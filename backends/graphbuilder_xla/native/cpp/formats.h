// The formats in which weights can be stored, and how each is widened to float32.
//
// A format reads one row, in groups of kGroup weights. To add one, write its struct and list it in
// `reader_of` in weights.h, and in ../products.py.
#pragma once

#include "simd.h"

namespace graphbuilder::GB_SET {

constexpr int kGroup = 32, kParts = kGroup / kLanes;

// A matrix as it is stored.
struct Stored {
  const char* data;
  // From one row to the next, in bytes.
  Index stride;
  // For formats that keep these apart, `[rows, blocks]` with blocks of `1 << block_shift` weights.
  View scales = {}, zeros = {};
  int block_shift = 0;

  const char* row(Index i) const { return data + i * stride; }
};

// `widen(w, i, k, part)` is vector number `part` of the group that begins at weight `k` of row `i`.

// Each weight takes kBytes by itself, so a row may end anywhere.
template <class Self, int kBytes>
struct Plain {
  static constexpr bool kPlain = true;
  static constexpr int kGroupBytes = kBytes * kGroup;

  static GB_INLINE Floats widen(const Stored& w, Index i, Index k, int part) {
    return Self::read(w.row(i) + (k + part * kLanes) * kBytes);
  }

  // The vector that begins at weight `k`, with zeros from weight `end` on.
  static GB_INLINE Floats widen_some(const Stored& w, Index i, Index k, Index end) {
    const Floats bytes =
        load_some(w.row(i) + k * kBytes, std::min<Index>(end - k, kLanes) * kBytes);
    return Self::read(&bytes);
  }
};

struct Float32 : Plain<Float32, 4> {
  static GB_INLINE Floats read(const void* source) { return load(source); }
};

struct Float16 : Plain<Float16, 2> {
  static GB_INLINE Floats read(const void* source) { return load_halves(source); }
};

struct BFloat16 : Plain<BFloat16, 2> {
  static GB_INLINE Floats read(const void* source) {
    return Floats(Words(load_ints<uint16_t>(source)) << 16);
  }
};

template <class T>
struct Codes : Plain<Codes<T>, 1> {
  static GB_INLINE Floats read(const void* source) { return to_floats(load_ints<T>(source)); }
};

// Two codes in each byte, the earlier in its low half.
struct Nibbles {
  static constexpr int kGroupBytes = kGroup / 2;

  static GB_INLINE Ints codes(const Stored& w, Index i, Index k, int part) {
    const char* source = w.row(i) + k / 2 + part * kLanes / 2;
    Ints words = Ints{} + load<std::conditional_t<kLanes == 4, uint16_t, int32_t>>(source);
    if constexpr (kLanes == 16) words = lane_numbers() < 8 ? words : load<int32_t>(source + 4);
    return words >> (lane_numbers() & 7) * 4 & 15;
  }

  static GB_INLINE Floats widen(const Stored& w, Index i, Index k, int part) {
    return to_floats(codes(w, i, k, part));
  }
};

// The same codes, where each stands for one of bitsandbytes' levels.
template <const float* kLevels>
struct Levels : Nibbles {
  static GB_INLINE Floats widen(const Stored& w, Index i, Index k, int part) {
    return look_up(kLevels, codes(w, i, k, part));
  }
};

inline constexpr float kFp4[] = {0,     1 / 192.f,  2 / 3.f,  1,  1 / 3.f,  0.5,  1 / 6.f,  0.25,
                                 -0.0f, -1 / 192.f, -2 / 3.f, -1, -1 / 3.f, -0.5, -1 / 6.f, -0.25};
inline constexpr float kNf4[] = {
    -1,        -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0,
    0.0795803, 0.1609302,  0.2461123,   0.33791524, 0.44070983,  0.562617,    0.72295684,   1};

// Codes whose blocks each have a float32 scale and a zero point of type Zero, in arrays apart.
template <class Inner, class Zero>
struct Scaled {
  static constexpr bool kPlain = false;
  static constexpr int kGroupBytes = Inner::kGroupBytes;

  static GB_INLINE Floats widen(const Stored& w, Index i, Index k, int part) {
    const Index block = (k + part * kLanes / 16 * 16) >> w.block_shift;
    const float scale = w.scales.as<float>()[i * w.scales.strides[0] + block * w.scales.strides[1]];
    const Zero zero = w.zeros.as<Zero>()[i * w.zeros.strides[0] + block * w.zeros.strides[1]];
    return (Inner::widen(w, i, k, part) - to_floats(Ints{} + zero)) * scale;
  }
};

// GGUF's: a float16 scale, and then 32 int8 codes.
struct Q8_0 {
  static constexpr bool kPlain = false;
  static constexpr int kGroupBytes = 34;

  static GB_INLINE Floats widen(const Stored& w, Index i, Index k, int part) {
    const char* block = w.row(i) + size_t(k) / kGroup * kGroupBytes;
    return Codes<int8_t>::read(block + 2 + part * kLanes) * splat_half(load<uint16_t>(block));
  }
};

// GGUF's: a float16 scale, and then 16 bytes. Their low halves come first, and 8 stands for 0.
struct Q4_0 {
  static constexpr bool kPlain = false;
  static constexpr int kGroupBytes = 18;

  static GB_INLINE Floats widen(const Stored& w, Index i, Index k, int part) {
    const char* block = w.row(i) + size_t(k) / kGroup * kGroupBytes;
    const Ints bytes = load_ints<uint8_t>(block + 2 + part * kLanes % 16);
    const Ints codes = part * kLanes < 16 ? bytes & 15 : bytes >> 4;
    return to_floats(codes - 8) * splat_half(load<uint16_t>(block));
  }
};

// GGUF's: the same, with four bytes of fifth bits after the scale. 16 stands for 0.
struct Q5_0 {
  static constexpr bool kPlain = false;
  static constexpr int kGroupBytes = 22;

  static GB_INLINE Floats widen(const Stored& w, Index i, Index k, int part) {
    const char* block = w.row(i) + size_t(k) / kGroup * kGroupBytes;
    const Ints bytes = load_ints<uint8_t>(block + 6 + part * kLanes % 16);
    const Ints codes = part * kLanes < 16 ? bytes & 15 : bytes >> 4;
    const Words own = (Words{} + 1) << Words(lane_numbers() + part * kLanes);
    const Ints is_low = (own & load<uint32_t>(block + 2)) == 0;
    return to_floats(codes | (is_low & -16)) * splat_half(load<uint16_t>(block));
  }
};

// GGUF's Q4_K and Q5_K, with eight groups in a block: the float16 units of scales and of minima,
// 6 bits of each for each group, any fifth bits, and then the low halves of bytes for an even group
// and their high halves for the next.
template <bool kFifthBits>
struct WithMinima {
  static constexpr bool kPlain = false;
  static constexpr int kGroupBytes = kFifthBits ? 22 : 18;

  static GB_INLINE std::array<Floats, 2> factors(const char* block, int group) {
    const uint8_t* bits = reinterpret_cast<const uint8_t*>(block) + 4 + group % 4;
    const int scale = group < 4 ? bits[0] & 63 : (bits[8] & 15) | bits[0] >> 6 << 4;
    const int minimum = group < 4 ? bits[4] & 63 : bits[8] >> 4 | bits[4] >> 6 << 4;
    return {splat_half(load<uint16_t>(block)) * float(scale),
            splat_half(load<uint16_t>(block + 2)) * float(minimum)};
  }

  static GB_INLINE Floats widen(const Stored& w, Index i, Index k, int part) {
    const char* block = w.row(i) + size_t(k) / (8 * kGroup) * (8 * kGroupBytes);
    const int group = size_t(k) / kGroup % 8;
    const auto [scale, minimum] = factors(block, group);
    const char* bytes = block + 16 + part * kLanes;
    Ints codes =
        load_ints<uint8_t>(bytes + (kFifthBits + group / 2) * kGroup) >> group % 2 * 4 & 15;
    if constexpr (kFifthBits) codes |= load_ints<uint8_t>(bytes) << 4 >> group & 16;
    return to_floats(codes) * scale - minimum;
  }
};

// GGUF's, with eight groups in a block: 128 bytes of low bits, 64 of high ones, an int8 scale for
// each 16 codes, and the float16 unit of those. 32 stands for 0.
struct Q6_K {
  static constexpr bool kPlain = false;
  static constexpr int kBlockBytes = 210, kGroupBytes = kBlockBytes / 8;

  static GB_INLINE Floats widen(const Stored& w, Index i, Index k, int part) {
    const char* block = w.row(i) + size_t(k) / (8 * kGroup) * kBlockBytes;
    const int group = size_t(k) / kGroup % 8, half = group / 4;
    const char* bytes = block + part * kLanes;
    const Ints low = load_ints<uint8_t>(bytes + (2 * half + group % 2) * kGroup) >> (group & 2) * 2;
    const Ints high = load_ints<uint8_t>(bytes + (4 + half) * kGroup) << 4 >> group % 4 * 2;
    const float scale = load<int8_t>(block + 192 + 2 * group + part * kLanes / 16);
    return to_floats(((low & 15) | (high & 48)) - 32) *
           (splat_half(load<uint16_t>(block + 208)) * scale);
  }
};

}  // namespace graphbuilder::GB_SET
