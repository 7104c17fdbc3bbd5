// Take a tile of keys into a running softmax.
// q and out are queries x 16, and k and v are keys x 16. out = softmax(q k^T / 4) v, with no mask.
// Scores can be in the hundreds. A thread has one query, and the scores never go to memory.
#include <cfloat>

constexpr int kThreads = 64, kWidth = 16, kTile = 16;

__global__ void attention_kernel(const float* q, const float* k, const float* v, float* out,
                                 int queries, int keys) {
  __shared__ float k_tile[kTile][kWidth], v_tile[kTile][kWidth];
  const int query = blockIdx.x * kThreads + threadIdx.x;
  float own_q[kWidth], weighted[kWidth] = {};
  for (int d = 0; d < kWidth; ++d) own_q[d] = query < queries ? q[query * kWidth + d] / 4 : 0;
  float row_sum = 0;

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
    }
    // Your turn: these weights overflow, and keys past the end get one too.
    for (int j = 0; j < kTile; ++j) {
      const float weight = expf(scores[j]);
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
