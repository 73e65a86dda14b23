// Widens part of the weights into a panel, and finds the functions for a format by its name.
#pragma once

#include "block_dots.h"

namespace graphbuilder::GB_SET {

// Up to kPanel outputs from `first` on, and the depth from `start` to `end`.
struct Block {
  Index first, count, start, end;
};

// Makes `[depth, kPanel]` of `[outputs, depth]`. `start` is a multiple of kGroup, and the panel
// needs room up to the next one after `end`. Spare columns of a vector repeat the last.
template <class Format>
void panel_of_rows(const Stored& stored, Block block, float* panel) {
  const Stored w = stored;
  for (Index j = 0; j < block.count; j += kLanes) {
    const Index first = block.first + j, last = std::min<Index>(block.count - j, kLanes) - 1;
    for (Index k = block.start; k < block.end; k += kGroup) {
      for (int p = 0; p < kParts; ++p) {
        Floats square[kLanes];
        if (k + kGroup <= block.end || !Format::kPlain) {
          GB_UNROLLED(i, kLanes) {
            square[i] = Format::widen(w, first + std::min<Index>(i, last), k, p);
          }
        } else if constexpr (Format::kPlain) {
          GB_UNROLLED(i, kLanes) {
            const Index row = first + std::min<Index>(i, last);
            square[i] = Format::widen_some(w, row, k + p * kLanes, block.end);
          }
        }
        transpose(square);
        float* target = panel + (k - block.start + p * kLanes) * kPanel + j;
        GB_UNROLLED(i, kLanes) store(target + i * kPanel, square[i]);
      }
    }
  }
}

// Makes `[depth, kPanel]` of `[depth, outputs]`. Spare columns are zeros.
template <class Format>
void panel_of_columns(const Stored& stored, Block block, float* panel) {
  if constexpr (Format::kPlain) {
    const Stored w = stored;
    for (Index k = block.start; k < block.end; ++k, panel += kPanel) {
      __builtin_prefetch(w.row(k + 16) + block.first * Format::kGroupBytes / kGroup);
      GB_UNROLLED(v, kTileVectors) {
        const Index j = v * kLanes;
        store(panel + j, Format::widen_some(w, k, block.first + j, block.first + block.count));
      }
    }
  }
}

struct Reader {
  void (*dots)(const Stored&, Dots, Index rows);
  void (*dots_of_columns)(const Stored&, Dots, Index rows);
  void (*panel_of_rows)(const Stored&, Block, float* panel);
  void (*panel_of_columns)(const Stored&, Block, float* panel);
  // The bytes of kGroup weights.
  Index group_bytes;
};

template <class Format>
constexpr Reader kReader{dots_of_rows<Format>, dots_of_columns<Format>, panel_of_rows<Format>,
                         panel_of_columns<Format>, Format::kGroupBytes};

inline const Reader& reader_of(std::string_view format) {
  static constexpr std::pair<std::string_view, Reader> kFormats[] = {
      {"bfloat16", kReader<BFloat16>},
      {"float32", kReader<Float32>},
      {"float16", kReader<Float16>},
      {"int8", kReader<Codes<int8_t>>},
      {"uint8", kReader<Codes<uint8_t>>},
      {"scaled_int8", kReader<Scaled<Codes<int8_t>, int8_t>>},
      {"scaled_uint8", kReader<Scaled<Codes<uint8_t>, uint8_t>>},
      {"uint4", kReader<Scaled<Nibbles, uint8_t>>},
      {"fp4", kReader<Scaled<Levels<kFp4>, uint8_t>>},
      {"nf4", kReader<Scaled<Levels<kNf4>, uint8_t>>},
      {"q8_0", kReader<Q8_0>},
      {"q4_0", kReader<Q4_0>},
      {"q5_0", kReader<Q5_0>},
      {"q4_k", kReader<WithMinima<false>>},
      {"q5_k", kReader<WithMinima<true>>},
      {"q6_k", kReader<Q6_K>},
  };
  for (const auto& [name, reader] : kFormats) {
    if (name == format) return reader;
  }
  throw std::invalid_argument("there is no format named " + std::string(format));
}

// The weights of a call, whose strides are `[stack, rows, 1]`. They may begin at a computed row.
inline Stored stored_weights(const Call& call) {
  const View w = call.view("w");
  Stored stored{w.data, w.strides[1] * call.integer("item_bytes")};
  if (const View first = call.view("first_row")) stored.data = stored.row(*first.as<int64_t>());
  if ((stored.scales = call.view("scales"))) {
    stored.zeros = call.view("zeros");
    stored.block_shift = __builtin_ctzll(call.integer("block"));
  }
  return stored;
}

}  // namespace graphbuilder::GB_SET
