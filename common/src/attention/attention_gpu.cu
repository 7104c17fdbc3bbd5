// Flash attention on a GPU (Dao, "FlashAttention-2", 2023). A block owns a tile of queries, or for
// the gradients of k and v a tile of keys, and walks through the other side in steps. Every result
// is summed by one thread, so there are no atomics, and the bits are the same in every run.
#include <cfloat>

#include "gpu_products.h"

namespace ladder::gpu {
namespace {

// The tokens that a block owns, in strips of 16 to a warp, and that it takes in a step. Its tiles
// fit in the 64 KB of shared memory that every card gives a block.
template <class T, int kWidth, int kWarpStrips = 1>
struct Shape {
  using Row = Token<T, kWidth>;
  static constexpr int kBytes = kWidth * sizeof(T), kStrips = kWarpStrips;
  static constexpr int kThreads = kBytes > 256 ? 64 : 128;
  static constexpr int kOwn = kThreads / 2 * kStrips, kStep = 8192 / kBytes;
};

// Tensor cores multiply faster than shared memory can feed them. With two strips, a warp uses each
// key and value that it reads twice. The backward kernels have no registers to spare for that.
template <class T, int kWidth>
using ForwardShape = Shape<T, kWidth, sizeof(T) == 2 ? 2 : 1>;

// What a block works on.
template <class T>
struct Place {
  const Attention& call;
  Index batch, head;
  int first;

  // Among `heads` heads of `length` tokens. Blocks start in order, and `last_first` starts with
  // the last tile, which has the most keys under a causal mask.
  __device__ Place(const Attention& of, Index heads, Index length, int tile, bool last_first)
      : call(of) {
    const auto tiles = static_cast<unsigned>((length + tile - 1) / tile), turn = blockIdx.x % tiles;
    batch = blockIdx.x / tiles / heads;
    head = blockIdx.x / tiles % heads;
    first = static_cast<int>(last_first ? tiles - 1 - turn : turn) * tile;
  }
  __device__ Head<T> queries(const Heads& x, Index number) const {
    return {x.at<T>(batch, number, 0), x.token_stride, int(call.queries), int(call.width)};
  }
  __device__ Head<T> keys(const Heads& x, Index number) const {
    return {x.at<T>(batch, number, 0), x.token_stride, int(call.keys), int(call.width)};
  }
  __device__ float* per_query(void* array, Index number) const {
    return static_cast<float*>(array) + (batch * call.heads + number) * call.queries;
  }
  __device__ int keys_seen(int queries) const {
    return call.is_causal ? min(int(call.keys), first + queries) : int(call.keys);
  }
  __device__ bool sees(int query, int key) const {
    return query < int(call.queries) && key < int(call.keys) && (key <= query || !call.is_causal);
  }
};

template <class Row>
__device__ Row* shared_rows() {
  extern __shared__ Words shared[];
  return reinterpret_cast<Row*>(shared);
}

// Writes a block's sums by way of a tile that it has done with, so that the stores are coalesced.
template <class T, int kWidth, int kStrips>
__device__ void store(Fragment<kWidth, kStrips>& sums, Token<T, kWidth>* tile, Head<T> out,
                      int first) {
  wait_for_tiles();
  sums.each(
      [&](float sum, int r, int column) { tile[sums.row_of(r)].at[column] = narrow<T>(sum); });
  __syncthreads();  // the tile is complete
  store_tile(tile, Shape<T, kWidth, kStrips>::kOwn, out, first);
}

template <class T, int kWidth, class S = ForwardShape<T, kWidth>>
__global__ void __launch_bounds__(S::kThreads, 1)  // left to guess, nvcc spills to fit more blocks
    forward_kernel(const LADDER_GRID_CONSTANT Attention call) {
  constexpr int kOwn = S::kOwn, kStep = S::kStep, kThreads = S::kThreads, kRows = 2 * S::kStrips;
  auto *queries = shared_rows<typename S::Row>(), *keys = queries + kOwn, *values = keys + kStep;
  const Place<T> at(call, call.heads, call.queries, kOwn, true);
  const Index kv_head = at.head / (call.heads / call.kv_heads);
  const Head<T> k = at.keys(call.k, kv_head), v = at.keys(call.v, kv_head);
  const auto scale = static_cast<float>(call.scale);
  start_loading<kOwn, kThreads>(queries, at.queries(call.q, at.head), at.first);
  start_loading<kStep, kThreads>(keys, k, 0);

  Fragment<kWidth, S::kStrips> sums;
  float row_max[kRows], row_sum[kRows] = {};
  for (float& x : row_max) x = -FLT_MAX;  // not -inf, which less -inf would be NaN
  for (int first = 0, end = at.keys_seen(kOwn); first < end; first += kStep) {
    wait_for_tiles();
    start_loading<kStep, kThreads>(values, v, first);  // they travel while the scores are computed
    auto scores = dot_products<kStep, S::kStrips>(queries, keys);
    wait_for_tiles();
    if (first + kStep < end) start_loading<kStep, kThreads>(keys, k, first + kStep);

    scores.each([&](float& score, int, int) { score *= scale; });
    if (!at.sees(at.first, first + kStep - 1)) {  // only the last tiles need a mask
      scores.each([&](float& score, int r, int column) {
        if (!at.sees(at.first + scores.row_of(r), first + column)) score = -INFINITY;
      });
    }
    float rescale[kRows];
    for (int r = 0; r < kRows; ++r) rescale[r] = row_max[r];
    scores.each([&](float score, int r, int) { row_max[r] = fmaxf(row_max[r], score); });
    for (int r = 0; r < kRows; ++r) {
      for (int bit = 1; bit < 4; bit *= 2)
        row_max[r] = fmaxf(row_max[r], shuffle_xor(row_max[r], bit));
      rescale[r] = exp_for<T>(rescale[r] - row_max[r]);
      row_sum[r] *= rescale[r];
    }
    scores.each([&](float& x, int r, int) { row_sum[r] += x = exp_for<T>(x - row_max[r]); });
    sums.each([&](float& sum, int r, int) { sum *= rescale[r]; });
    add_weighted(sums, scores, values);
  }

#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    for (int bit = 1; bit < 4; bit *= 2) row_sum[r] += shuffle_xor(row_sum[r], bit);
    if (const int query = at.first + sums.row_of(r); threadIdx.x % 4 == 0 && query < call.queries) {
      at.per_query(call.log_sum_exp, at.head)[query] =
          row_sum[r] == 0 ? INFINITY : row_max[r] + logf(row_sum[r]);
    }
    row_sum[r] = row_sum[r] == 0 ? 0 : 1 / row_sum[r];
  }
  sums.each([&](float& sum, int r, int) { sum *= row_sum[r]; });
  store(sums, queries, at.queries(call.out, at.head), at.first);
}

// With P the weights, G the output's gradient and delta each query's G · out, the scores' gradient
// is dS = P * (G Vᵀ - delta). This kernel finds delta, and then grad_q = scale dS K.
template <class T, int kWidth, class S = Shape<T, kWidth>>
__global__ void __launch_bounds__(S::kThreads)
    grad_q_kernel(const LADDER_GRID_CONSTANT AttentionBackward back) {
  const Attention& call = back.forward;
  auto *queries = shared_rows<typename S::Row>(), *grads = queries + S::kOwn;
  auto *keys = grads + S::kOwn, *values = keys + S::kStep;
  const Place<T> at(call, call.heads, call.queries, S::kOwn, true);
  const Index kv_head = at.head / (call.heads / call.kv_heads);
  const auto scale = static_cast<float>(call.scale);
  start_loading<S::kOwn, S::kThreads>(grads, at.queries(back.grad, at.head), at.first);
  start_loading<S::kOwn, S::kThreads>(queries, at.queries(call.out, at.head), at.first);
  wait_for_tiles();

  Fragment<kWidth> sums;
  float delta[2] = {}, log_sum_exp[2] = {};
  for (int r = 0; r < 2; ++r) {
    const int row = sums.row_of(r), query = at.first + row;
    for (int d = threadIdx.x % 4; d < kWidth; d += 4) {
      delta[r] = fmaf(widen(grads[row].at[d]), widen(queries[row].at[d]), delta[r]);
    }
    for (int bit = 1; bit < 4; bit *= 2) delta[r] += shuffle_xor(delta[r], bit);
    if (query < call.queries) {
      log_sum_exp[r] = at.per_query(call.log_sum_exp, at.head)[query];
      if (threadIdx.x % 4 == 0) at.per_query(back.workspace, at.head)[query] = delta[r];
    }
  }
  if (back.grad_q.data == nullptr) return;
  __syncthreads();  // all have read the tile that the queries now replace
  start_loading<S::kOwn, S::kThreads>(queries, at.queries(call.q, at.head), at.first);

  const Head<T> k = at.keys(call.k, kv_head), v = at.keys(call.v, kv_head);
  start_loading<S::kStep, S::kThreads>(values, v, 0);

  // As in the forward kernel, one tile travels while the other is multiplied.
  for (int first = 0, end = at.keys_seen(S::kOwn); first < end; first += S::kStep) {
    wait_for_tiles();
    start_loading<S::kStep, S::kThreads>(keys, k, first);
    auto grad_scores = dot_products<S::kStep>(grads, values);
    wait_for_tiles();
    if (first + S::kStep < end) start_loading<S::kStep, S::kThreads>(values, v, first + S::kStep);
    auto weights = dot_products<S::kStep>(queries, keys);
    weights.each([&](float& x, int r, int) { x = exp_for<T>(x * scale - log_sum_exp[r]); });
    if (!at.sees(at.first, first + S::kStep - 1)) {
      weights.each([&](float& x, int r, int column) {
        if (!at.sees(at.first + weights.row_of(r), first + column)) x = 0;
      });
    }
    grad_scores.each([&](float& x, int r, int) { x -= delta[r]; });
    grad_scores *= weights;
    add_weighted(sums, grad_scores, keys);
  }
  sums.each([&](float& sum, int, int) { sum *= scale; });
  store(sums, queries, at.queries(back.grad_q, at.head), at.first);
}

// grad_k = scale dSᵀ Q and grad_v = Pᵀ G, summed over the heads that share these keys.
template <class T, int kWidth, class S = Shape<T, kWidth>>
__global__ void __launch_bounds__(S::kThreads, 1)
    grad_kv_kernel(const LADDER_GRID_CONSTANT AttentionBackward back) {
  const Attention& call = back.forward;
  constexpr int kStep = S::kStep > 32 ? 32 : S::kStep;  // two sets of sums need the registers
  auto *keys = shared_rows<typename S::Row>(), *values = keys + S::kOwn;
  auto *queries = values + S::kOwn, *grads = queries + kStep;
  __shared__ float log_sum_exp[kStep], delta[kStep];
  const Place<T> at(call, call.kv_heads, call.keys, S::kOwn, false);
  const Index group = call.heads / call.kv_heads;
  const auto scale = static_cast<float>(call.scale);
  start_loading<S::kOwn, S::kThreads>(keys, at.keys(call.k, at.head), at.first);
  start_loading<S::kOwn, S::kThreads>(values, at.keys(call.v, at.head), at.first);

  // Each tile travels while the other is multiplied: the queries are needed second and last in a
  // step, and the gradients first and third.
  Fragment<kWidth> grad_k, grad_v;
  const int begin = call.is_causal ? at.first : 0;
  const Index end_head = (at.head + 1) * group;
  Index head = begin < call.queries ? at.head * group : end_head;
  if (head < end_head) start_loading<kStep, S::kThreads>(grads, at.queries(back.grad, head), begin);
  for (int first = begin; head < end_head;) {
    wait_for_tiles();
    start_loading<kStep, S::kThreads>(queries, at.queries(call.q, head), first);
    const int query = first + static_cast<int>(threadIdx.x);
    const bool is_query = threadIdx.x < kStep && query < call.queries;
    const float own_log_sum_exp = is_query ? at.per_query(call.log_sum_exp, head)[query] : 0;
    const float own_delta = is_query ? at.per_query(back.workspace, head)[query] : 0;
    Fragment<kStep> grad_scores;
    if (back.grad_k.data != nullptr) grad_scores = dot_products<kStep>(values, grads);
    if (threadIdx.x < kStep) {
      log_sum_exp[threadIdx.x] = own_log_sum_exp;
      delta[threadIdx.x] = own_delta;
    }
    wait_for_tiles();

    auto weights = dot_products<kStep>(keys, queries);
    weights.each(
        [&](float& x, int, int column) { x = exp_for<T>(x * scale - log_sum_exp[column]); });
    if (first + kStep > call.queries || !at.sees(first, at.first + S::kOwn - 1)) {
      weights.each([&](float& x, int r, int column) {
        if (!at.sees(first + column, at.first + weights.row_of(r))) x = 0;
      });
    }
    grad_scores.each([&](float& x, int, int column) { x -= delta[column]; });
    grad_scores *= weights;
    if (back.grad_v.data != nullptr) add_weighted(grad_v, weights, grads);

    __syncthreads();  // all have done with the gradients
    first += kStep;
    if (first >= call.queries) first = begin, ++head;
    if (head < end_head)
      start_loading<kStep, S::kThreads>(grads, at.queries(back.grad, head), first);
    if (back.grad_k.data != nullptr) add_weighted(grad_k, grad_scores, queries);
  }
  grad_k.each([&](float& sum, int, int) { sum *= scale; });
  if (back.grad_k.data != nullptr) store(grad_k, keys, at.keys(back.grad_k, at.head), at.first);
  if (back.grad_v.data != nullptr) store(grad_v, values, at.keys(back.grad_v, at.head), at.first);
}

// One block for each tile of each of `heads` heads.
template <class S, class Call>
void launch_tiles(void (*kernel)(Call), const Call& call, Index heads, Index length, int own_tiles,
                  void* stream) {
  const Index blocks = heads * ((length + S::kOwn - 1) / S::kOwn);
  if (blocks >= Index{1} << 24)
    throw std::invalid_argument("attention: the batch is too large for a launch; split it");
  const int bytes = (own_tiles * S::kOwn + 2 * S::kStep) * sizeof(typename S::Row);
  if (blocks > 0) launch_with_shared(kernel, dim3(blocks), dim3(S::kThreads), bytes, stream, call);
}

// Calls f.operator()<T, kWidth>() with the narrowest kernel width that holds a head.
template <class F>
void with_kernel(const Attention& call, const F& f) {
  if (call.kv_heads < 1 || call.heads < 1 || call.heads % call.kv_heads != 0) {
    throw std::invalid_argument("heads must be a positive multiple of kv_heads");
  }
  if (call.dtype == Dtype::kFloat64 || call.width > kWidestHead || call.queries >= 1 << 30 ||
      call.keys >= 1 << 30) {
    throw std::invalid_argument(
        "on a GPU, attention takes no float64, no head wider than 128 and no length from 2^30");
  }
  if (call.mask.data != nullptr || call.dropout != 0) {
    throw std::invalid_argument("on a GPU, attention takes no mask and no dropout");
  }
  with_type(call.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) < 8) {
      call.width <= 64 ? f.template operator()<T, 64>() : f.template operator()<T, kWidestHead>();
    }
  });
}

}  // namespace

void attention(const Attention& call, void* stream) {
  with_kernel(call, [&]<class T, int kWidth>() {
    launch_tiles<ForwardShape<T, kWidth>>(forward_kernel<T, kWidth>, call, call.batch * call.heads,
                                          call.queries, 1, stream);
  });
}

void attention(const AttentionBackward& back, void* stream) {
  const Attention& call = back.forward;
  with_kernel(call, [&]<class T, int kWidth>() {
    using S = Shape<T, kWidth>;
    launch_tiles<S>(grad_q_kernel<T, kWidth>, back, call.batch * call.heads, call.queries, 2,
                    stream);
    if (back.grad_k.data == nullptr && back.grad_v.data == nullptr) return;
    launch_tiles<S>(grad_kv_kernel<T, kWidth>, back, call.batch * call.kv_heads, call.keys, 2,
                    stream);
  });
}

}  // namespace ladder::gpu
