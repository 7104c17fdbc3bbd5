// Flash attention for one block of queries, on the matmul's register tiles.
//
// The scores are held transposed: a row for each key, and a lane for each query. So the softmax
// runs down the rows, a vector of queries at a time, and never has to combine the lanes of a
// vector.
#include "cpu_kernel.h"
#include "dropout.h"
#include "ladder/exp.h"
#include "ladder/simd.h"

namespace ladder::detail {
namespace {

using simd::Vec;
constexpr Backend kIsa = simd::kBackend;

// Some keys, of which the queries before `lane` see none.
struct Keys {
  Index first, count, lane;
  bool has_holes;  // whether the mask hides some of them from some of the queries
};

// What the forward and the backward kernel share: a block's queries, and the tiles of their scores.
template <class T>
struct Block {
  using V = Vec<T>;
  static constexpr Dtype kDtype = sizeof(T) == 8 ? Dtype::kFloat64 : Dtype::kFloat32;

  const Attention& call;
  const QueryBlock place;
  const Workspace<T>& work;
  const Index count = least(kQueries, call.queries - place.first);
  const Index lanes = (count + V::kLanes - 1) / V::kLanes * V::kLanes;
  const Index width = call.width, stride = work.k.stride;
  const Dense<T> queries = tile(0, kQueries), scores = tile(1, kQueries);
  const Dense<T> kept = tile(7, kQueries);  // what dropout multiplies each weight by
  // Only products of two inputs can take bfloat16 as it is. The others would have to round a
  // factor.
  const bool in_pairs = simd::kHasPairs && call.in_pairs;

  Dense<T> tile(Index number, Index row_stride) const {
    return {work.tiles + number * kQueries * (stride > kKeys ? stride : kKeys), row_stride};
  }
  Operand rows(const Heads& x) const {
    return rows_of(x, call.dtype, place.batch, place.head, place.first);
  }
  T* log_sum_exp() const {
    const Index head = place.batch * call.heads + place.head;
    return static_cast<T*>(call.log_sum_exp) + head * call.queries + place.first;
  }

  void clear(Dense<T> x) const { __builtin_memset(x.data, 0, kQueries * stride * sizeof(T)); }
  void load_transposed(const Heads& from, Dense<T> to) const {
    if (count < lanes) clear(to);
    pack<kIsa>(rows(from).transposed(), width, count, to);
  }
  // For the right side of multiply_across.
  void load_factor(const Heads& from, Dense<T> to) const {
    if (!in_pairs) return load_transposed(from, to);
    if (count < lanes) clear(to);
    pack<kIsa>({rows(from).data, kDtype, 1, from.token_stride / 2}, width / 2, count, to);
  }
  void load_queries() const {
    load_factor(call.q, queries);
    if (!in_pairs) scale(queries);
  }
  void load_rows(const Heads& from, Dense<T> to) const {
    if (width < stride) clear(to);
    pack<kIsa>(rows(from), count, width, to);
  }
  void store_transposed(Dense<T> from, const Heads& to) const {
    const Dense<T> turned{scores.data, stride};
    pack<kIsa>({from.data, kDtype, 1, kQueries}, count, width, turned);
    unpack<kIsa>(turned, count, width, const_cast<void*>(rows(to).data), to.token_stride,
                 call.dtype);
  }
  // Multiplies each of a transposed tile's columns by its own factor.
  void scale(Dense<T> x, const T* factors, Index lane = 0) const {
    for (Index i = lane; i < lanes; i += V::kLanes) {
      const V factor = V::load(factors + i);
      for (Index d = 0; d < width; ++d) (V::load(x.at(d, i)) * factor).store(x.at(d, i));
    }
  }
  void scale(Dense<T> x) const {
    T factors[kQueries];
    for (T& factor : factors) factor = static_cast<T>(call.scale);
    scale(x, factors);
  }

  const unsigned char* mask(Index query, Index key) const {
    return call.mask.at<unsigned char>(place.batch, place.head, place.first + query) + key;
  }
  Index count_seen(Index first_key, Index keys) const {
    if (call.mask.data == nullptr) return keys * count;
    unsigned char queries_of[kKeys] = {};
    for (Index i = 0; i < count; ++i) {
      const unsigned char* row = mask(i, first_key);
      for (Index j = 0; j < keys; ++j) queries_of[j] += row[j] != 0;
    }
    Index seen = 0;
    for (const unsigned char some : queries_of) seen += some;
    return seen;
  }

  // Calls `f` on the keys that the block sees. On the diagonal, the steps are half as long, and
  // the later one leaves out the earlier queries.
  template <class F>
  void for_keys(const F& f) const {
    const Index end = call.is_causal ? least(call.keys, place.first + count) : call.keys;
    for (Index first = 0; first < end;) {
      const bool is_diagonal = call.is_causal && first >= place.first;
      const Index step = least(is_diagonal ? kKeys / 2 : kKeys, end - first);
      const Index seen = count_seen(first, step);
      if (seen > 0)
        f(Keys{first, step, is_diagonal ? first - place.first : 0, seen < step * count});
      first += step;
    }
  }

  // out[key, query] = the sum over the width of of_keys[key, :] * of_queries[:, query]
  void multiply_across(Keys keys, const Heads& of_keys, Dense<T> widened, Dense<T> of_queries,
                       Dense<T> out) const {
    if constexpr (simd::kHasPairs) {
      if (in_pairs) {
        const Index head = place.head / (call.heads / call.kv_heads);
        const void* first = rows_of(of_keys, call.dtype, place.batch, head, keys.first).data;
        return multiply_pairs<kIsa>({static_cast<const T*>(first), of_keys.token_stride / 2, 1},
                                    of_queries.from(0, keys.lane), out.from(0, keys.lane),
                                    keys.count, lanes - keys.lane, width / 2);
      }
    }
    multiply_block<kIsa, T>({widened.at(keys.first), stride, 1}, of_queries.from(0, keys.lane),
                            out.from(0, keys.lane), keys.count, lanes - keys.lane, width, false);
  }
  // sums[:, query] += the sum over the keys of of_keys[key, :] * weights[key, query]
  void add_over_keys(Keys keys, Dense<T> of_keys, Dense<T> weights, Dense<T> sums) const {
    multiply_block<kIsa, T>({of_keys.at(keys.first), 1, stride}, weights.from(0, keys.lane),
                            sums.from(0, keys.lane), width, lanes - keys.lane, keys.count, true);
  }
  // sums[key, :] += the sum over the queries of weights[key, query] * of_queries[query, :]
  void add_over_queries(Keys keys, Dense<T> weights, Dense<T> of_queries, Dense<T> sums) const {
    multiply_block<kIsa, T>({weights.at(0, keys.lane), kQueries, 1}, of_queries.from(keys.lane, 0),
                            sums.from(keys.first, 0), keys.count, stride, count - keys.lane, true);
  }

  void draw_dropout(Keys keys) const {
    const Index first = (place.batch * call.heads + place.head) * call.queries + place.first;
    std::uint32_t query_bits[kQueries];
    for (Index i = 0; i < kQueries; ++i) query_bits[i] = bits_for(call.seed, first + i);
    const auto threshold = static_cast<std::int32_t>(call.dropout * INT32_MAX);
    const T growth = call.dropout < 1 ? T(1 / (1 - call.dropout)) : 0;
    for (Index j = 0; j < keys.count; ++j) {
      const std::uint32_t key_bits = bits_for(~call.seed, keys.first + j);
      T* row = kept.at(j);
      for (Index i = 0; i < kQueries; ++i) {
        row[i] = bits_for_pair(query_bits[i], key_bits) >= threshold ? growth : 0;
      }
    }
  }
  void apply_dropout(Keys keys, Dense<T> x) const {
    for (Index j = 0; j < keys.count; ++j) {
      for (Index i = keys.lane; i < lanes; i += V::kLanes) {
        (V::load(x.at(j, i)) * V::load(kept.at(j, i))).store(x.at(j, i));
      }
    }
  }

  void compute_scores(Keys keys) const {
    multiply_across(keys, call.k, work.k, queries, scores);
    for (Index j = 0; in_pairs && j < keys.count; ++j) {
      for (Index i = keys.lane; i < lanes; i += V::kLanes)
        (V::load(scores.at(j, i)) * V(static_cast<T>(call.scale))).store(scores.at(j, i));
    }
    for (Index i = keys.lane; keys.has_holes && i < count; ++i) {
      const unsigned char* row = mask(i, keys.first);
      for (Index j = 0; j < keys.count; ++j) {
        if (row[j] == 0) *scores.at(j, i) = -INFINITY;
      }
    }
    if (!call.is_causal || keys.first < place.first) return;
    for (Index j = 1; j < keys.count; ++j) {
      for (Index i = keys.lane; i < keys.lane + j; ++i) *scores.at(j, i) = -INFINITY;
    }
  }
};

// The lowest finite number stands for "no score yet": -inf less -inf would be NaN.
template <class T>
constexpr T kLowest = sizeof(T) == 8 ? T(-__DBL_MAX__) : T(-__FLT_MAX__);

}  // namespace

template <Backend, class T>
void attend(const Attention& call, QueryBlock place, const Workspace<T>& work) {
  using V = Vec<T>;
  const Block<T> block{call, place, work};
  const Dense<T> scores = block.scores, sums = block.tile(2, kQueries);
  block.load_queries();
  block.clear(sums);
  T row_max[kQueries], row_sum[kQueries] = {}, rescale[kQueries];
  for (T& x : row_max) x = kLowest<T>;

  block.for_keys([&](Keys keys) {
    block.compute_scores(keys);
    for (Index i = keys.lane; i < block.lanes; i += V::kLanes) {  // the online softmax
      const V old_max = V::load(row_max + i);
      V new_max = old_max, other = old_max, tile_sum = T(0);  // two maxima, so that neither waits
      for (Index j = 0; j < (keys.count + 1) / 2; ++j) {
        new_max = max_second_if_nan(V::load(scores.at(j, i)), new_max);
        other = max_second_if_nan(V::load(scores.at(keys.count - 1 - j, i)), other);
      }
      new_max = max_second_if_nan(new_max, other);
#pragma GCC unroll 4
      for (Index j = 0; j < keys.count; ++j) {
        const V weight = exp(V::load(scores.at(j, i)) - new_max);
        weight.store(scores.at(j, i));
        tile_sum = tile_sum + weight;
      }
      const V shrink = exp(old_max - new_max);
      fma(V::load(row_sum + i), shrink, tile_sum).store(row_sum + i);
      new_max.store(row_max + i);
      shrink.store(rescale + i);
    }
    if (call.dropout > 0) {
      block.draw_dropout(keys);
      block.apply_dropout(keys, scores);
    }
    if (keys.first > 0) block.scale(sums, rescale, keys.lane);
    block.add_over_keys(keys, work.v, scores, sums);
  });

  for (Index i = 0; i < block.lanes; ++i) rescale[i] = row_sum[i] == 0 ? 0 : 1 / row_sum[i];
  for (Index i = 0; i < block.count; ++i) {
    block.log_sum_exp()[i] = row_sum[i] == 0 ? INFINITY : row_max[i] + T(::log(double{row_sum[i]}));
  }
  block.scale(sums, rescale);
  block.store_transposed(sums, call.out);
}

// With P the weights, G the output's gradient and delta each query's G · out, the scores' gradient
// is dS = P * (G Vᵀ - delta). Then grad_v = Pᵀ G, grad_k = scale dSᵀ Q and grad_q = scale dS K.
// Dropout multiplies G Vᵀ there, and the P in grad_v.
template <Backend, class T>
void attend_backward(const AttentionBackward& call, QueryBlock place, const Workspace<T>& work,
                     Dense<T> grad_k, Dense<T> grad_v) {
  using V = Vec<T>;
  const Block<T> block{call.forward, place, work};
  const Dense<T> scores = block.scores, grad_scores = block.tile(2, kQueries);
  const Dense<T> grad = block.tile(3, kQueries), grad_q = block.tile(4, kQueries);
  const Dense<T> grad_rows = block.tile(5, block.stride), q_rows = block.tile(6, block.stride);
  const bool needs_q = call.grad_q.data != nullptr, needs_k = grad_k.data != nullptr;
  block.load_queries();
  block.load_transposed(call.grad, grad);
  block.load_rows(call.grad, grad_rows);
  if (needs_k) block.load_rows(call.forward.q, q_rows);
  block.clear(grad_q);

  T log_sum_exp[kQueries] = {}, deltas[kQueries];
  for (Index i = 0; i < block.count; ++i) log_sum_exp[i] = block.log_sum_exp()[i];
  block.load_transposed(call.forward.out, scores);
  for (Index i = 0; i < block.lanes; i += V::kLanes) {
    V delta = T(0);
    for (Index d = 0; d < block.width; ++d) {
      delta = fma(V::load(grad.at(d, i)), V::load(scores.at(d, i)), delta);
    }
    delta.store(deltas + i);
  }
  if (block.in_pairs) block.load_factor(call.grad, grad);

  block.for_keys([&](Keys keys) {
    block.compute_scores(keys);
    block.multiply_across(keys, call.forward.v, work.v, grad, grad_scores);
    const bool drops = call.forward.dropout > 0;
    if (drops) {
      block.draw_dropout(keys);
      block.apply_dropout(keys, grad_scores);
    }
    for (Index i = keys.lane; i < block.lanes; i += V::kLanes) {
      const V shift = V::load(log_sum_exp + i), delta = V::load(deltas + i);
      const V scale = static_cast<T>(call.forward.scale);
#pragma GCC unroll 4
      for (Index j = 0; j < keys.count; ++j) {
        const V weight = exp(V::load(scores.at(j, i)) - shift);
        weight.store(scores.at(j, i));
        (weight * (V::load(grad_scores.at(j, i)) - delta) * scale).store(grad_scores.at(j, i));
      }
    }
    if (drops) block.apply_dropout(keys, scores);
    if (grad_v.data != nullptr) block.add_over_queries(keys, scores, grad_rows, grad_v);
    if (needs_k) block.add_over_queries(keys, grad_scores, q_rows, grad_k);
    if (needs_q) block.add_over_keys(keys, work.k, grad_scores, grad_q);
  });
  if (needs_q) block.store_transposed(grad_q, call.grad_q);
}

template void attend<kIsa>(const Attention&, QueryBlock, const Workspace<float>&);
template void attend_backward<kIsa>(const AttentionBackward&, QueryBlock, const Workspace<float>&,
                                    Dense<float>, Dense<float>);
#if defined(LADDER_ISA_scalar)
template void attend<kIsa>(const Attention&, QueryBlock, const Workspace<double>&);
template void attend_backward<kIsa>(const AttentionBackward&, QueryBlock, const Workspace<double>&,
                                    Dense<double>, Dense<double>);
#endif

}  // namespace ladder::detail
