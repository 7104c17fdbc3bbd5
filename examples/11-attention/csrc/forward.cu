// Versions 2 and 3 on a GPU: a warp for each query, and tiles of keys and values in shared memory.
#include "gpu_tiles.h"

namespace tiled_attention {
namespace {

__device__ float warp_max(float value) {
  for (int bit = kWarp / 2; bit > 0; bit /= 2)
    value = fmaxf(value, __shfl_xor_sync(~0U, value, bit));
  return value;
}

__device__ float warp_sum(float value) {
  for (int bit = kWarp / 2; bit > 0; bit /= 2) value += __shfl_xor_sync(~0U, value, bit);
  return value;
}

// [kernel]
__device__ void attend(const Attention& c, bool skips) {
  __shared__ Tile<kWarps> q;
  __shared__ Tile<kWarp> k, v;
  const auto [h, first, query] = Share(c, c.queries);
  const int lane = threadIdx.x, width = c.width;
  q.load(c.q, h, first, c.queries, width);
  Running running;
  WarpVector out;

  for (Index key = 0; key < end_of_keys(c, first + kWarps, skips); key += kWarp) {
    __syncthreads();  // all are done with the last tiles
    k.load(c.k, h, key, c.keys, width);
    v.load(c.v, h, key, c.keys, width);
    __syncthreads();  // the new ones are complete
    float score = static_cast<float>(c.scale) * dot(q.at[threadIdx.y], k.at[lane], width);
    if (!sees(c, query, key + lane)) score = -INFINITY;
    out.scale(running.raise(warp_max(score)));
    const float weight = expf(score - running.row_max);
    running.row_sum += warp_sum(weight);
    out.add(weight, v, width);
  }

  if (query >= c.queries) return;
  out.scale(running.normaliser());
  out.store(h.row(c.out, query), width);
  if (lane == 0) h.of_query(c.log_sum_exp, query) = running.log_sum_exp();
}
// [/kernel]

__global__ void tiles_kernel(const Attention c) { attend(c, false); }
__global__ void skip_masked_kernel(const Attention c) { attend(c, true); }

}  // namespace

void run_gpu(const Attention& call, bool skips, void* stream) {
  launch(skips ? skip_masked_kernel : tiles_kernel, call, call, call.queries, stream);
}

}  // namespace tiled_attention
