// A few rows times weights as they are stored, as when a language model decodes.
#pragma once

#include "epilogue.h"
#include "weights.h"
#include "windows.h"
#include "work.h"

namespace graphbuilder::GB_SET {

// Whether so much of a `Product` is padding that this kernel is the quicker one.
inline bool turns_thin(const Call& call) {
  return call.has("few") && RealRows(call, Windows(call, 4).count()).count() <= call.integer("few");
}

// Its arguments are those of a `Product` whose windows are the rows of a matrix.
inline void thin_product(const Call& call, bool vnni) {
  constexpr Index kMaxRows = 16, kMaxOutputs = 1024, kCachedBytes = 1 << 15;
  const List<Index> sizes = call.list("sizes");
  const Index stack = sizes[0], x_stack_bytes = sizes[1], depth = sizes[3], outputs = sizes[4];
  const Index all = Windows(call, 4).count();
  const RealRows real(call, all);
  const Index rows = std::min(real.count(), kMaxRows);
  if (rows == 0) return;
  const View x = call.view("x");
  const Stored stored = stored_weights(call);
  const Index w_stack_bytes = call.view("w").strides[0] * call.integer("item_bytes");
  const Reader& reader = reader_of(call.text("format"));
  const bool in_rows = call.text("layout") == "rows";
  const Epilogue epilogue(call, outputs);

  // Weights that must be read for several sets of rows should stay in the cache between them.
  const Index cached = std::max<Index>(kCachedBytes * kGroup / (depth * reader.group_bytes), 16);
  const Index most = in_rows && rows > kDotRows ? std::min(4 * cached, kMaxOutputs) : kMaxOutputs;
  const Index vectors = ceil_div(outputs, kLanes);
  const int threads = threads_for(call, stack * (rows + 4) * depth * vectors);
  const Index sharers = ceil_div(threads, stack);
  const Index spans =
      std::min(ceil_div(ceil_div(vectors, most / kLanes), sharers) * sharers, vectors);

  struct Scratch {
    alignas(64) float sums[kMaxRows * kMaxOutputs];
  };
  parallel(threads, stack * spans, [&](Index task) {
    const Index which = task / spans, span = task % spans;
    const Index first = cut(vectors, spans, span) * kLanes;
    const Index count = std::min(cut(vectors, spans, span + 1) * kLanes, outputs) - first;
    Index places[kMaxRows];
    const float* inputs[kMaxRows];
    for (Index r = 0; r < rows; ++r) {
      places[r] = which * all + real[r];
      inputs[r] = x.as<float>() + which * x_stack_bytes / 4 + real[r] * x.strides[2];
    }
    Stored w = stored;
    w.data += which * w_stack_bytes;
    float* sums = scratch<Scratch>().sums;
    const Dots job{inputs, first, count, depth, sums, count, false, vnni};
    (in_rows ? reader.dots : reader.dots_of_columns)(w, job, rows);
    epilogue.finish(sums, count, places, rows, first, count);
  });
}

}  // namespace graphbuilder::GB_SET
