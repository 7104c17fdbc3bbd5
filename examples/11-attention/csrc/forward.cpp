// Versions 2 and 3 on a CPU: a thread takes a tile of queries through the keys, a tile at a time.
#include <algorithm>

#include "cpu_tiles.h"

namespace tiled_attention {
namespace {

// [kernel]
void attend(const Attention& c, Head h, Index first, bool skips) {
  const Index queries = std::min(kTile, c.queries - first), width = c.width;
  const auto scale = static_cast<float>(c.scale);
  float* out = h.row(c.out, first);  // the weighted sum of the values grows here
  std::fill_n(out, queries * width, 0.0F);
  Running running[kTile];
  float scores[kTile * kTile];

  for (Index key = 0; key < end_of_keys(c, first + queries, skips); key += kTile) {
    const Index keys = std::min(kTile, c.keys - key);
    multiply(matrix(h.row(c.q, first), width), matrix(h.row(c.k, key), width).transposed(), scores,
             queries, keys, width);
    for (Index i = 0; i < queries; ++i) {
      float* row = scores + i * keys;
      for (Index j = 0; j < keys; ++j) {
        row[j] = sees(c, first + i, key + j) ? scale * row[j] : -INFINITY;
      }
      const float rescale = running[i].raise(*std::max_element(row, row + keys));
      for (Index d = 0; d < width; ++d) out[i * width + d] *= rescale;
      for (Index j = 0; j < keys; ++j) {
        row[j] = expf(row[j] - running[i].row_max);
        running[i].row_sum += row[j];
      }
    }
    multiply(matrix(scores, keys), matrix(h.row(c.v, key), width), out, queries, width, keys, true);
  }

  for (Index i = 0; i < queries; ++i) {
    for (Index d = 0; d < width; ++d) out[i * width + d] *= running[i].normaliser();
    h.of_query(c.log_sum_exp, first + i) = running[i].log_sum_exp();
  }
}
// [/kernel]

}  // namespace

void run_cpu(const Attention& call, bool skips, const ladder::ParallelFor& parallel_for) {
  const Index tiles = (call.queries + kTile - 1) / kTile;
  parallel_for(call.batch * call.heads * tiles, 1, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      attend(call, Head(call, task / tiles), task % tiles * kTile, skips);
    }
  });
}

}  // namespace tiled_attention
