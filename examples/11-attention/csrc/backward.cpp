// The backward pass of versions 2 and 3 on a CPU. A thread takes a whole head, because every tile
// of queries adds to the same gradients of the keys and values.
#include <algorithm>
#include <numeric>

#include "cpu_tiles.h"

namespace tiled_attention {
namespace {

void attend_backward(const AttentionBackward& b, Head h, Index first, bool skips) {
  const Attention& c = b.forward;
  const Index queries = std::min(kTile, c.queries - first), width = c.width;
  const auto q = matrix(h.row(c.q, first), width), grad = matrix(h.row(b.grad, first), width);
  float weights[kTile * kTile], grad_scores[kTile * kTile], deltas[kTile];
  for (Index i = 0; i < queries; ++i) {
    const float* out = h.row(c.out, first + i);
    deltas[i] = std::inner_product(out, out + width, h.row(b.grad, first + i), 0.0F);
  }

  for (Index key = 0; key < end_of_keys(c, first + queries, skips); key += kTile) {
    const Index keys = std::min(kTile, c.keys - key);
    const auto k = matrix(h.row(c.k, key), width), v = matrix(h.row(c.v, key), width);
    multiply(q, k.transposed(), weights, queries, keys, width);
    multiply(grad, v.transposed(), grad_scores, queries, keys, width);
    for (Index i = 0, n = 0; i < queries; ++i) {
      for (Index j = 0; j < keys; ++j, ++n) {
        Pair pair;
        if (sees(c, first + i, key + j)) {
          pair = {weights[n], grad_scores[n], static_cast<float>(c.scale),
                  h.of_query(c.log_sum_exp, first + i), deltas[i]};
        }
        weights[n] = pair.weight;
        grad_scores[n] = pair.grad_score;
      }
    }
    const auto p = matrix(weights, keys), ds = matrix(grad_scores, keys);
    multiply(p.transposed(), grad, h.row(b.grad_v, key), keys, width, queries, true);
    multiply(ds.transposed(), q, h.row(b.grad_k, key), keys, width, queries, true);
    multiply(ds, k, h.row(b.grad_q, first), queries, width, keys, true);
  }
}

}  // namespace

void run_cpu(const AttentionBackward& call, bool skips, const ladder::ParallelFor& parallel_for) {
  const Attention& c = call.forward;
  parallel_for(c.batch * c.heads, 1, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const Head h(c, task);
      std::fill_n(h.row(call.grad_q, 0), c.queries * c.width, 0.0F);
      std::fill_n(h.row(call.grad_k, 0), c.keys * c.width, 0.0F);
      std::fill_n(h.row(call.grad_v, 0), c.keys * c.width, 0.0F);
      for (Index i = 0; i < c.queries; i += kTile) attend_backward(call, h, i, skips);
    }
  });
}

}  // namespace tiled_attention
