// Takes a kernel's values through the elementwise ops that follow it, and writes the result.
//
// The ops are a short program, interpreted on as many vectors at once as the registers hold. So a
// bias, an activation, a residual or a requantisation costs no pass over memory.
#pragma once

#include "functions.h"
#include "steps.h"

namespace graphbuilder::GB_SET {

class Epilogue {
  static constexpr int kVectors = kLanes == 16 ? 4 : 2, kWidth = kVectors * kLanes;

 public:
  // It is quickest on a multiple of this many rows.
  static constexpr int kRows = 12 / kVectors;

  // The result is a matrix with this many columns.
  Epilogue(const Call& call, Index columns)
      : result_(static_cast<char*>(call.result().data)),
        dtype_(call.result().dtype),
        columns_(columns) {
    is_large_ = call.result_bytes() >= kCachedBytes;
    if (!call.has("steps")) return;
    // Each has its kind and then a view of a matrix, whose position is -1 for the first number.
    const List<Index> steps = call.list("steps");
    const List<float> numbers = call.list<float>("numbers");
    for (; count_ < std::min<Index>(steps.size / 5, kMaxSteps); ++count_) {
      const Index* fields = &steps[5 * count_];
      const float* own = &numbers[2 * count_];
      const View constant{reinterpret_cast<const char*>(own), XLA_FFI_DataType_F32};
      const View view = fields[1] < 0 ? constant : call.view(fields + 1);
      program_[count_] = {Step(fields[0]), view.data, view.dtype, fields[3],
                          fields[4] != 0,  own[0],    own[1]};
      if (fields[3] && fields[4]) residual_ = &program_[count_];
    }
  }

  // A rough count of operations for each vector.
  Index cost() const { return 2 + 4 * count_; }
  bool gives_int32() const { return dtype_ == XLA_FFI_DataType_S32; }

  // Begins to fetch the memory that `finish` will need for these, while their values are computed.
  void prepare(const Index* rows, Index count, Index column, Index width) const {
    if (!is_large_) return;
    fetch<1>(result_, dtype_, columns_, rows, count, column, width);
    if (residual_) {
      fetch<0>(residual_->data, residual_->dtype, residual_->row_stride, rows, count, column,
               width);
    }
  }

  // Finishes `width` columns from `column` on, in `count` of the result's rows. The values of each
  // row are `stride` after those of the last. There are none if the program loads its own.
  void finish(const float* values, Index stride, const Index* rows, Index count, Index column,
              Index width) const {
    Index i = 0;
    for (; i + kRows <= count; i += kRows) {
      finish_rows<kRows>(values ? values + i * stride : values, stride, rows + i, column, width);
    }
    for (; i < count; ++i) {
      finish_rows<1>(values ? values + i * stride : values, stride, rows + i, column, width);
    }
  }

 private:
  // A smaller result is likely to be in the cache.
  static constexpr Index kCachedBytes = 3 << 18;

  struct Instruction {
    Step step;
    const char* data;
    DType dtype;
    Index row_stride;
    bool varies_along_row;
    // An operand of 8-bit codes stands for `(code - first) * second`. `saturate` has its bounds.
    float first, second;
  };

  template <int kWrites>
  static GB_INLINE void fetch(const char* matrix, DType dtype, Index stride, const Index* rows,
                              Index count, Index column, Index width) {
    const Index size = item_bytes(dtype);
    for (Index byte = column * size; byte < (column + width) * size; byte += 64) {
      for (Index r = 0; r < count; ++r) {
        __builtin_prefetch(matrix + rows[r] * stride * size + byte, kWrites);
      }
    }
  }

  template <int R>
  void finish_rows(const float* values, Index stride, const Index* rows, Index column,
                   Index width) const {
    Index j = 0;
    for (; j + kWidth <= width; j += kWidth) {
      finish_block<R, true>(values ? values + j : values, stride, rows, column + j, kWidth);
    }
    if (j < width) {
      finish_block<R, false>(values ? values + j : values, stride, rows, column + j, width - j);
    }
  }

  template <class Value, bool kWhole>
  static GB_INLINE Value read(const void* source, Index bytes) {
    return kWhole ? load<Value>(source) : load_some<Value>(source, bytes);
  }

  template <bool kWhole, class Value>
  static GB_INLINE void write(void* target, Value value, Index bytes) {
    kWhole ? store(target, value) : store_some(target, value, bytes);
  }

  template <Step kStep>
  static GB_INLINE Floats combine(Floats x, Floats y) {
    if constexpr (kStep == Step::add) return x + y;
    if constexpr (kStep == Step::subtract) return x - y;
    if constexpr (kStep == Step::subtract_from) return y - x;
    if constexpr (kStep == Step::multiply) return x * y;
    if constexpr (kStep == Step::divide) return x / y;
    if constexpr (kStep == Step::maximum) return maximum(x, y);
    if constexpr (kStep == Step::minimum) return minimum(x, y);
    return y;
  }

// Each vector `v` of each row `r` of a block.
#define GB_EACH(r, v) \
  GB_UNROLLED(r, R)   \
    GB_UNROLLED(v, kVectors)

  template <Step kStep, int R, bool kWhole>
  static GB_INLINE void apply(Floats (&x)[R][kVectors], const Instruction& with, const Index* rows,
                              Index column, Index width) {
    const float* floats = reinterpret_cast<const float*>(with.data);
    if (!with.varies_along_row && !with.row_stride) {
      GB_EACH(r, v) x[r][v] = combine<kStep>(x[r][v], splat(*floats));
    } else if (!with.varies_along_row) {
      GB_EACH(r, v) x[r][v] = combine<kStep>(x[r][v], splat(floats[rows[r] * with.row_stride]));
    } else if (with.dtype == XLA_FFI_DataType_F32 && !with.row_stride) {
      GB_EACH(r, v) {
        const float* source = floats + column + v * kLanes;
        x[r][v] = combine<kStep>(x[r][v], read<Floats, kWhole>(source, 4 * (width - v * kLanes)));
      }
    } else if (with.dtype == XLA_FFI_DataType_F32) {
      GB_EACH(r, v) {
        const float* source = floats + rows[r] * with.row_stride + column + v * kLanes;
        x[r][v] = combine<kStep>(x[r][v], read<Floats, kWhole>(source, 4 * (width - v * kLanes)));
      }
    } else if constexpr (kStep == Step::add) {
      const int32_t sign = with.dtype == XLA_FFI_DataType_S8 ? 128 : 0;
      GB_EACH(r, v) {
        const char* source = with.data + rows[r] * with.row_stride + column + v * kLanes;
        const Bytes codes = read<Bytes, kWhole>(source, width - v * kLanes);
        x[r][v] +=
            (to_floats(load_ints<uint8_t>(&codes) ^ sign) - (with.first + sign)) * with.second;
      }
    }
  }

  // These need many registers. Apart, they cannot push the simple steps' values out of theirs.
  template <int kCount>
  __attribute__((noinline)) static void activate(Step step, Floats (&all)[kCount]) {
    constexpr int kAtOnce = std::min(kCount, 4);
    for (Floats* x = all; x != all + kCount; x += kAtOnce) {
#define GB_UNARY(name)                         \
  case Step::name:                             \
    GB_UNROLLED(v, kAtOnce) x[v] = name(x[v]); \
    break;
      switch (step) {
        GB_UNARY(sigmoid)
        GB_UNARY(silu)
        GB_UNARY(gelu)
        GB_UNARY(gelu_tanh)
        default: break;
      }
    }
  }

  template <int R, bool kWhole>
  __attribute__((noinline)) void finish_block(const float* values, Index stride, const Index* rows,
                                              Index column, Index width) const {
    Floats x[R][kVectors];
    if (values) {
      GB_EACH(r, v) {
        x[r][v] = read<Floats, kWhole>(values + r * stride + v * kLanes, 4 * (width - v * kLanes));
      }
    } else {
      GB_EACH(r, v) x[r][v] = Floats{};
    }
    for (const Instruction* next = program_; next != program_ + count_; ++next) {
#define GB_BINARY(name) \
  case Step::name: apply<Step::name, R, kWhole>(x, *next, rows, column, width); break;
      switch (next->step) {
        GB_BINARY(load)
        GB_BINARY(add)
        GB_BINARY(subtract)
        GB_BINARY(subtract_from)
        GB_BINARY(multiply)
        GB_BINARY(divide)
        GB_BINARY(maximum)
        GB_BINARY(minimum)
        case Step::round:
          GB_EACH(r, v) x[r][v] = round(x[r][v]);
          break;
        case Step::saturate:  // NaN becomes 0
          if (next->first != 0)
            GB_EACH(r, v) x[r][v] = x[r][v] == x[r][v] ? x[r][v] : Floats{};
          GB_EACH(r, v) x[r][v] = smaller(larger(x[r][v], splat(next->first)), splat(next->second));
          break;
        default:
          Floats copy[R * kVectors];
          GB_EACH(r, v) copy[r * kVectors + v] = x[r][v];
          activate(next->step, copy);
          GB_EACH(r, v) x[r][v] = copy[r * kVectors + v];
      }
    }
    char* const result = result_;  // for all the compiler knows, a store could change these
    Index places[R];
    GB_UNROLLED(r, R) places[r] = rows[r] * columns_ + column;
    if (item_bytes(dtype_) == 4) {
      GB_EACH(r, v) {
        char* target = result + 4 * (places[r] + v * kLanes);
        write<kWhole>(target, x[r][v], 4 * (width - v * kLanes));
      }
    } else {
      GB_EACH(r, v) {
        char* target = result + places[r] + v * kLanes;
        write<kWhole>(target, low_bytes(to_ints(x[r][v])), width - v * kLanes);
      }
    }
  }

  char* result_;
  DType dtype_;
  Index columns_;
  bool is_large_;
  int count_ = 0;
  Instruction program_[kMaxSteps];
  // The last step whose operand is as large as the result.
  const Instruction* residual_ = nullptr;
};

}  // namespace graphbuilder::GB_SET
