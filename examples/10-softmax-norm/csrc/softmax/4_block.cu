// Version 4 on a GPU: a block for each row. With few and long rows, such as a vocabulary's logits,
// a warp for each would leave most of the GPU idle.
#include "kernels.h"
#include "ladder/gpu.h"
#include "merge_warp.h"

namespace softmax_norm {
namespace {

constexpr int kThreads = 1024, kWarps = kThreads / kWarp;

// [kernel]
__global__ void block_kernel(SoftmaxRows c) {
  __shared__ float maxima[kWarps], sums[kWarps];
  const float* x = c.x + blockIdx.x * c.width;
  float* out = c.out + blockIdx.x * c.width;
  const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  Running own;
  for (std::int64_t i = threadIdx.x; i < c.width; i += kThreads) own.add(x[i]);
  own = merge_warp(own);
  if (lane == 0) {
    maxima[warp] = own.row_max;
    sums[warp] = own.row_sum;
  }
  __syncthreads();  // every warp has written its result
  const Running all = merge_warp(lane < kWarps ? Running{maxima[lane], sums[lane]} : Running{});
  // Backwards: the end of the row was read last, so it is the likeliest to be in the cache still.
  for (std::int64_t i = (c.width - 1) / kThreads * kThreads + threadIdx.x; i >= 0; i -= kThreads) {
    if (i < c.width) out[i] = all.probability(x[i]);
  }
}
// [/kernel]

}  // namespace

void launch_block(const SoftmaxRows& call, void* stream) {
  ladder::gpu::launch(block_kernel, call.rows, kThreads, stream, call);
}

}  // namespace softmax_norm
