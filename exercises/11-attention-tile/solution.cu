// The running sum and the running output are both relative to the largest score so far. When a tile
// raises that, both shrink by the same factor. Taking a tile's maximum first costs one rescaling
// for the tile, and not one for each key. A key past the end scores minus infinity, whose weight is
// exactly 0.
#include <cfloat>

constexpr int kThreads = 64, kWidth = 16, kTile = 16;

__global__ void attention_kernel(const float* q, const float* k, const float* v, float* out,
                                 int queries, int keys) {
  __shared__ float k_tile[kTile][kWidth], v_tile[kTile][kWidth];
  const int query = blockIdx.x * kThreads + threadIdx.x;
  float own_q[kWidth], weighted[kWidth] = {};
  for (int d = 0; d < kWidth; ++d) own_q[d] = query < queries ? q[query * kWidth + d] / 4 : 0;
  float row_max = -INFINITY, row_sum = 0;

  for (int first = 0; first < keys; first += kTile) {
    for (int p = threadIdx.x; p < kTile * kWidth; p += kThreads) {
      const bool exists = first + p / kWidth < keys;
      k_tile[p / kWidth][p % kWidth] = exists ? k[first * kWidth + p] : 0;
      v_tile[p / kWidth][p % kWidth] = exists ? v[first * kWidth + p] : 0;
    }
    __syncthreads();  // both tiles are complete
    float scores[kTile] = {};
    for (int j = 0; j < kTile; ++j) {
      for (int d = 0; d < kWidth; ++d) scores[j] += own_q[d] * k_tile[j][d];
      if (first + j >= keys) scores[j] = -INFINITY;
    }
    float new_max = row_max;
    for (const float score : scores) new_max = fmaxf(new_max, score);
    const float rescale = expf(row_max - new_max);
    row_max = new_max;
    row_sum *= rescale;
    for (float& sum : weighted) sum *= rescale;
    for (int j = 0; j < kTile; ++j) {
      const float weight = expf(scores[j] - row_max);
      row_sum += weight;
      for (int d = 0; d < kWidth; ++d) weighted[d] += weight * v_tile[j][d];
    }
    __syncthreads();  // all have done with the tiles
  }
  if (query >= queries) return;
  for (int d = 0; d < kWidth; ++d) out[query * kWidth + d] = weighted[d] / row_sum;
}

void launch(const float* q, const float* k, const float* v, float* out, int queries, int keys) {
  attention_kernel<<<(queries + kThreads - 1) / kThreads, kThreads>>>(q, k, v, out, queries, keys);
}
