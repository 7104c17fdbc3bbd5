// Find the largest of a block's 256 numbers with shuffles, for warps of 32 and of 64 lanes.
#include "ladder/gpu.h"

namespace ladder::LADDER_TARGET {

__device__ float larger(float a, float b) { return a > b ? a : b; }

__global__ void max_kernel(const float* in, float* out) {
  float own = in[threadIdx.x];
  __shared__ float of_warp[256 / 32];
  const unsigned lanes = warpSize;
  for (unsigned half = lanes / 2; half > 0; half /= 2) own = larger(own, shuffle_down(own, half));
  if (threadIdx.x % lanes == 0) of_warp[threadIdx.x / lanes] = own;
  __syncthreads();
  for (unsigned w = 0; w < 256 / lanes; ++w) own = larger(own, of_warp[w]);
  if (threadIdx.x == 0) *out = own;
}

}  // namespace ladder::LADDER_TARGET
