// Version 2: the maximum and the sum in one pass, so a row is read twice and not three times.
// Milakov and Gimelshein, "Online normalizer calculation for softmax" (2018).
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "ladder/inline.h"

namespace softmax_norm {

// [running]
// Of some numbers: the largest, and the sum of exp(number - row_max).
struct Running {
  float row_max = -FLT_MAX;  // not -inf, because -inf less -inf is NaN
  float row_sum = 0;

  // Each sum is rescaled from its own maximum to the new one.
  LADDER_INLINE void merge(Running other) {
    const float new_max = fmaxf(row_max, other.row_max);
    row_sum = row_sum * expf(row_max - new_max) + other.row_sum * expf(other.row_max - new_max);
    row_max = new_max;
  }
  LADDER_INLINE void add(float number) { merge({number, 1}); }
  [[nodiscard]] LADDER_INLINE float probability(float number) const {
    return expf(number - row_max) / row_sum;
  }
};

LADDER_INLINE void online(const float* x, float* out, std::int64_t width) {
  Running row;
  for (std::int64_t i = 0; i < width; ++i) row.add(x[i]);
  for (std::int64_t i = 0; i < width; ++i) out[i] = row.probability(x[i]);
}
// [/running]

}  // namespace softmax_norm
