// What the versions that share a row among threads have in common.
#pragma once

#include "2_online.h"

namespace softmax_norm {

inline constexpr int kWarp = 32;

// [merge]
// Gives every lane the result for the whole warp. In each round, lanes swap with a partner.
__device__ inline Running merge_warp(Running own) {
  for (int bit = kWarp / 2; bit > 0; bit /= 2) {
    own.merge({__shfl_xor_sync(~0U, own.row_max, bit), __shfl_xor_sync(~0U, own.row_sum, bit)});
  }
  return own;
}
// [/merge]

}  // namespace softmax_norm
