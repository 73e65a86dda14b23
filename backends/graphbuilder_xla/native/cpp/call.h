// One custom call, as XLA's foreign function interface presents it. ../calls.py writes these.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "xla/ffi/api/c_api.h"

namespace graphbuilder {

using Index = int64_t;
using DType = XLA_FFI_DataType;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

// For the dtypes that kernels write, or read in their epilogues.
constexpr Index item_bytes(DType dtype) {
  return dtype == XLA_FFI_DataType_F32 || dtype == XLA_FFI_DataType_S32 ? 4 : 1;
}

// The items of an attribute.
template <class T>
struct List {
  const T* items;
  Index size;

  const T& operator[](Index i) const { return items[i]; }
};

// Part of an operand: its first element, and the stride of each axis in elements.
struct View {
  const char* data = nullptr;
  DType dtype = XLA_FFI_DataType_INVALID;
  const Index* strides = nullptr;

  explicit operator bool() const { return data != nullptr; }

  template <class T>
  const T* as() const {
    return reinterpret_cast<const T*>(data);
  }
};

class Call {
 public:
  explicit Call(const XLA_FFI_CallFrame& frame) : frame_(frame) {}

  bool has(std::string_view name) const { return find(name) != nullptr; }
  Index integer(std::string_view name) const { return scalar<Index>(name); }
  float number(std::string_view name) const { return scalar<float>(name); }

  std::string_view text(std::string_view name) const {
    const auto& span = attribute<XLA_FFI_ByteSpan>(name);
    return {span.ptr, span.len};
  }

  template <class T = Index>
  List<T> list(std::string_view name) const {
    const auto& array = attribute<XLA_FFI_Array>(name);
    return {static_cast<const T*>(array.data), static_cast<Index>(array.size)};
  }

  // The view with this name, which is false if the call has none.
  View view(std::string_view name) const { return has(name) ? view(list(name).items) : View{}; }

  // From the position of an operand, an offset in bytes, and then the strides.
  View view(const Index* fields) const {
    const auto& buffer = *static_cast<const XLA_FFI_Buffer*>(frame_.args.args[fields[0]]);
    return {static_cast<const char*>(buffer.data) + fields[1], buffer.dtype, fields + 2};
  }

  const XLA_FFI_Buffer& result() const {
    return *static_cast<const XLA_FFI_Buffer*>(frame_.rets.rets[0]);
  }

  Index result_bytes() const {
    Index bytes = item_bytes(result().dtype);
    for (Index i = 0; i < result().rank; ++i) bytes *= result().dims[i];
    return bytes;
  }

 private:
  const void* find(std::string_view name) const {
    for (Index i = 0; i < frame_.attrs.size; ++i) {
      const XLA_FFI_ByteSpan& key = *frame_.attrs.names[i];
      if (std::string_view(key.ptr, key.len) == name) return frame_.attrs.attrs[i];
    }
    return nullptr;
  }

  template <class T>
  const T& attribute(std::string_view name) const {
    const void* found = find(name);
    if (!found) throw std::invalid_argument("a kernel needs the attribute " + std::string(name));
    return *static_cast<const T*>(found);
  }

  template <class T>
  T scalar(std::string_view name) const {
    return *static_cast<const T*>(attribute<XLA_FFI_Scalar>(name).value);
  }

  const XLA_FFI_CallFrame& frame_;
};

}  // namespace graphbuilder
