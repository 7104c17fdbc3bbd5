// Versions 2 and 3, in float32, with as many heads of keys as of queries. They take the arguments
// of common/'s attention, which is version 4.
//
// The method is from Dao and others, "FlashAttention" (2022).
#pragma once

#include <cfloat>
#include <cmath>

#include "ladder/attention.h"

namespace tiled_attention {

using Index = std::int64_t;
using ladder::Attention;
using ladder::AttentionBackward;

// [skip]
LADDER_INLINE bool sees(const Attention& c, Index query, Index key) {
  return query < c.queries && key < c.keys && (!c.is_causal || key <= query);
}

// Where the loop over the keys ends, for the queries before `end`. Version 3 `skips` the tiles in
// which the mask hides everything.
LADDER_INLINE Index end_of_keys(const Attention& c, Index end, bool skips) {
  return skips && c.is_causal && end < c.keys ? end : c.keys;
}
// [/skip]

// [running]
// One query's online softmax: its largest score so far, and the sum of exp(score - row_max).
struct Running {
  float row_max = -FLT_MAX;  // the paper's m
  float row_sum = 0;         // and its l

  // Takes in a tile's largest score. Returns the factor by which earlier weights have shrunk.
  LADDER_INLINE float raise(float score) {
    const float new_max = fmaxf(row_max, score);
    const float rescale = expf(row_max - new_max);
    row_max = new_max;
    row_sum *= rescale;
    return rescale;
  }
  // A query with no keys gets zeros.
  [[nodiscard]] LADDER_INLINE float normaliser() const { return row_sum == 0 ? 0 : 1 / row_sum; }
  [[nodiscard]] LADDER_INLINE float log_sum_exp() const {
    return row_sum == 0 ? INFINITY : row_max + logf(row_sum);
  }
};
// [/running]

// [pair]
// What backward recomputes for one query and one key. `delta` is the query's grad · out.
struct Pair {
  float weight = 0, grad_score = 0;  // as they stay where the mask hides the key

  Pair() = default;
  LADDER_INLINE Pair(float q_dot_k, float grad_dot_v, float scale, float log_sum_exp, float delta)
      : weight(expf(scale * q_dot_k - log_sum_exp)),
        grad_score(weight * (grad_dot_v - delta) * scale) {}
};
// [/pair]

// One of the batch x heads problems, which have nothing to do with each other.
struct Head {
  Index batch, head, first_query;  // the last counts through all heads, as log_sum_exp does

  LADDER_INLINE Head(const Attention& c, Index number)
      : batch(number / c.heads), head(number % c.heads), first_query(number * c.queries) {}
  [[nodiscard]] LADDER_INLINE float* row(const ladder::Heads& x, Index token) const {
    return x.at<float>(batch, head, token);
  }
  [[nodiscard]] LADDER_INLINE float& of_query(void* numbers, Index query) const {
    return static_cast<float*>(numbers)[first_query + query];
  }
};

void run_cpu(const Attention& call, bool skips, const ladder::ParallelFor& parallel_for);
void run_cpu(const AttentionBackward& call, bool skips, const ladder::ParallelFor& parallel_for);
void run_gpu(const Attention& call, bool skips, void* stream);
void run_gpu(const AttentionBackward& call, bool skips, void* stream);

}  // namespace tiled_attention
