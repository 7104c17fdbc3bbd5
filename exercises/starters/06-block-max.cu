// Find the largest of a block's 256 numbers with shuffles, for warps of 32 and of 64 lanes.
#include "ladder/gpu.h"

namespace ladder::LADDER_TARGET {

__device__ float larger(float a, float b) { return a > b ? a : b; }

__global__ void max_kernel(const float* in, float* out) {
  float own = in[threadIdx.x];
  // Your turn: this compares two numbers. Fold the whole warp, then bring the warps together.
  own = larger(own, shuffle_down(own, 1));
  if (threadIdx.x == 0) *out = own;
}

}  // namespace ladder::LADDER_TARGET
