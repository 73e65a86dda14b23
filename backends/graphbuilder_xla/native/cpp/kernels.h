// Every kernel, by name. Each set of instructions includes this once, with its own GB_SET.
#pragma once

#include "attention.h"
#include "moves.h"
#include "pooling.h"
#include "product.h"
#include "rowwise.h"
#include "thin_product.h"

namespace graphbuilder::GB_SET {

inline void run_kernel(const Call& call, bool vnni) {
  const std::string_view kernel = call.text("kernel");
  if (kernel == "thin_product" || turns_thin(call)) return thin_product(call, vnni);
  if (kernel == "product") return Product<FloatArithmetic>(call).run();
  if (kernel == "integer_product") return integer_product(call, vnni);
  if (kernel == "attention") return Attention(call).run();
  if (kernel == "layer_norm") return normalize(call, /*centred=*/true);
  if (kernel == "rms_norm") return normalize(call, /*centred=*/false);
  if (kernel == "softmax") return softmax(call);
  if (kernel == "map") return map(call);
  if (kernel == "extremes") return extremes(call);
  if (kernel == "depthwise") return Pooling<Weighted>(call).run(call);
  if (kernel == "window_sum") return Pooling<Summed>(call).run(call);
  if (kernel == "window_max") return Pooling<Largest>(call).run(call);
  if (kernel == "rotate") return rotate(call);
  if (kernel == "update") return update(call);
  throw std::invalid_argument("there is no kernel named " + std::string(kernel));
}

inline void run(const Call& call, bool vnni) {
  run_kernel(call, vnni);
  repeat_last_row(call);
}

}  // namespace graphbuilder::GB_SET
