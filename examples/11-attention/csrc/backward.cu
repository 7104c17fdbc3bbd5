// The backward pass of versions 2 and 3 on a GPU. A query's gradient sums over the keys, and a
// key's over the queries. With a kernel for each, every sum has one owner, and no atomics are
// needed.
#include "gpu_tiles.h"

namespace tiled_attention {
namespace {

// A warp for each query. It also leaves each query's delta in the workspace.
template <bool kSkips>
__global__ void grad_q_kernel(const AttentionBackward b) {
  __shared__ Tile<kWarps> q, grad;
  __shared__ Tile<kWarp> k, v;
  const Attention& c = b.forward;
  const auto [h, first, query] = Share(c, c.queries);
  const int lane = threadIdx.x, warp = threadIdx.y, width = c.width;
  q.load(c.q, h, first, c.queries, width);
  grad.load(b.grad, h, first, c.queries, width);
  const float delta = query < c.queries ? dot(h.row(b.grad, query), h.row(c.out, query), width) : 0;
  WarpVector grad_q;

  for (Index key = 0; key < end_of_keys(c, first + kWarps, kSkips); key += kWarp) {
    __syncthreads();  // all are done with the last tiles
    k.load(c.k, h, key, c.keys, width);
    v.load(c.v, h, key, c.keys, width);
    __syncthreads();  // the new ones are complete
    Pair pair;
    if (sees(c, query, key + lane)) {
      pair = Pair(dot(q.at[warp], k.at[lane], width), dot(grad.at[warp], v.at[lane], width),
                  c.scale, h.of_query(c.log_sum_exp, query), delta);
    }
    grad_q.add(pair.grad_score, k, width);
  }
  if (query >= c.queries) return;
  grad_q.store(h.row(b.grad_q, query), width);
  if (lane == 0) h.of_query(b.workspace, query) = delta;
}

// [kernel]
// A warp for each key. Under a causal mask, no query before it sees it.
template <bool kSkips>
__global__ void grad_kv_kernel(const AttentionBackward b) {
  __shared__ Tile<kWarps> k, v;
  __shared__ Tile<kWarp> q, grad;
  const Attention& c = b.forward;
  const auto [h, first, key] = Share(c, c.keys);
  const int lane = threadIdx.x, warp = threadIdx.y, width = c.width;
  k.load(c.k, h, first, c.keys, width);
  v.load(c.v, h, first, c.keys, width);
  WarpVector grad_k, grad_v;

  for (Index start = kSkips && c.is_causal ? first : 0; start < c.queries; start += kWarp) {
    __syncthreads();  // all are done with the last tiles
    q.load(c.q, h, start, c.queries, width);
    grad.load(b.grad, h, start, c.queries, width);
    __syncthreads();  // the new ones are complete
    Pair pair;
    if (const Index query = start + lane; sees(c, query, key)) {
      pair = Pair(dot(q.at[lane], k.at[warp], width), dot(grad.at[lane], v.at[warp], width),
                  c.scale, h.of_query(c.log_sum_exp, query), h.of_query(b.workspace, query));
    }
    grad_k.add(pair.grad_score, q, width);
    grad_v.add(pair.weight, grad, width);
  }
  if (key >= c.keys) return;
  grad_k.store(h.row(b.grad_k, key), width);
  grad_v.store(h.row(b.grad_v, key), width);
}
// [/kernel]

}  // namespace

void run_gpu(const AttentionBackward& call, bool skips, void* stream) {
  const Attention& c = call.forward;
  launch(skips ? grad_q_kernel<true> : grad_q_kernel<false>, call, c, c.queries, stream);
  launch(skips ? grad_kv_kernel<true> : grad_kv_kernel<false>, call, c, c.keys, stream);
}

}  // namespace tiled_attention
