// Version 1: the definition, made safe. One CPU or GPU thread does a whole row.
#pragma once

#include <cmath>
#include <cstdint>

#include "ladder/inline.h"

namespace softmax_norm {

// [kernel]
LADDER_INLINE void three_passes(const float* x, float* out, std::int64_t width) {
  float row_max = -INFINITY, row_sum = 0;
  for (std::int64_t i = 0; i < width; ++i) row_max = fmaxf(row_max, x[i]);
  for (std::int64_t i = 0; i < width; ++i) row_sum += expf(x[i] - row_max);
  for (std::int64_t i = 0; i < width; ++i) out[i] = expf(x[i] - row_max) / row_sum;
}
// [/kernel]

}  // namespace softmax_norm
