// What all kernels share in dividing their work: threads, their memory, and the rows to skip.
#pragma once

#include "simd.h"

namespace graphbuilder::GB_SET {

// How many threads are worth using for about this many operations on vectors.
inline int threads_for(const Call& call, Index operations) {
  constexpr Index kLeastPerThread = 8192;
  const Index most = std::min<Index>(call.integer("threads"), kMaxThreads);
  return int(std::clamp<Index>(operations / kLeastPerThread, 1, most));
}

// Where part `i` begins, when `count` things are cut into `parts` that are as equal as can be.
constexpr Index cut(Index count, Index parts, Index i) { return count * i / parts; }

// Runs `range(begin, end)` over `count` things, each of about this many operations on vectors.
template <class Range>
void parallel_ranges(const Call& call, Index count, Index operations, const Range& range) {
  const int threads = threads_for(call, count * operations);
  const Index parts = std::min<Index>(count, threads > 1 ? 4 * threads : 1);
  parallel(threads, parts, [&](Index i) { range(cut(count, parts, i), cut(count, parts, i + 1)); });
}

// This thread's own T, for memory that is too large for a stack. It holds whatever was left in it.
template <class T>
T& scratch() {
  thread_local const std::unique_ptr<T> memory(new T);
  return *memory;
}

// The rows of a result that are no padding: the first `run` in each of the first few `pitch`.
class RealRows {
 public:
  RealRows(const Call& call, Index all) : count_(all), run_(all), pitch_(all) {
    if (const View real = call.view("real")) {
      pitch_ = call.integer("pitch");
      run_ = std::clamp<Index>(real.as<Index>()[1], 0, pitch_);
      count_ = run_ * std::clamp<Index>(real.as<Index>()[0], 0, all / pitch_);
    }
  }

  Index count() const { return count_; }
  Index operator[](Index i) const { return i < run_ ? i : i / run_ * pitch_ + i % run_; }

 private:
  Index count_, run_, pitch_;
};

// Fills the rows that a kernel skipped with copies of the last that it wrote, if the call asks.
inline void repeat_last_row(const Call& call) {
  if (!call.has("repeats") || !call.integer("repeats")) return;
  const Index rows = call.integer("pitch"), real = RealRows(call, rows).count();
  const Index bytes = call.result_bytes() / rows;
  char* const result = static_cast<char*>(call.result().data);
  for (Index row = real; 0 < row && row < rows; ++row) {
    std::memcpy(result + row * bytes, result + (real - 1) * bytes, bytes);
  }
}

}  // namespace graphbuilder::GB_SET
