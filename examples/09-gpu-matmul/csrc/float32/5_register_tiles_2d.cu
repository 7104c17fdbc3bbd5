// Version 5: each thread computes 8 x 8 elements of C, so 16 reads feed 64 multiply-adds.
#include "../kernels.h"

namespace gpu_matmul {

// [kernel]
// A block of 256 threads computes 128 x 128 elements.
__global__ void __launch_bounds__(256)
    register_tiles_2d_kernel(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  __shared__ float a_tile[128][8], b_tile[8][128];
  const auto [top, left] = tile_of_block(c, 128);
  const int y = threadIdx.x / 16 * 8, x = threadIdx.x % 16 * 8;
  float sums[8][8] = {};
  for (int start = 0; start < a.columns; start += 8) {
    for (int t = threadIdx.x; t < 128 * 8; t += 256) {
      a_tile[t / 8][t % 8] = a.or_zero(top + t / 8, start + t % 8);
      b_tile[t / 128][t % 128] = b.or_zero(start + t / 128, left + t % 128);
    }
    __syncthreads();  // the tiles are complete
    for (int k = 0; k < 8; ++k) {
      float of_a[8], of_b[8];
      for (int i = 0; i < 8; ++i) of_a[i] = a_tile[y + i][k];
      for (int j = 0; j < 8; ++j) of_b[j] = b_tile[k][x + j];
      for (int i = 0; i < 8; ++i) {
        for (int j = 0; j < 8; ++j) sums[i][j] += of_a[i] * of_b[j];
      }
    }
    __syncthreads();  // everybody has finished with them
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      if (c.has(top + y + i, left + x + j)) c(top + y + i, left + x + j) = sums[i][j];
    }
  }
}
// [/kernel]

void register_tiles_2d(Matrix<const float> a, Matrix<const float> b, Matrix<float> c,
                       cudaStream_t stream) {
  register_tiles_2d_kernel<<<count_tiles(c, 128), 256, 0, stream>>>(a, b, c);
}

}  // namespace gpu_matmul
