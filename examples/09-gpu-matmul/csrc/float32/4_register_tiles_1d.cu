// Version 4: each thread computes 8 elements of a column of C. It reads a number of B from shared
// memory once, and uses it 8 times.
#include "../kernels.h"

namespace gpu_matmul {

// [kernel]
// A block of 512 threads computes 64 x 64 elements, and goes along K in steps of 8.
__global__ void __launch_bounds__(512)
    register_tiles_1d_kernel(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  __shared__ float a_tile[64][8], b_tile[8][64];
  const auto [top, left] = tile_of_block(c, 64);
  const int t = threadIdx.x;
  const int y = t / 64 * 8, x = t % 64;  // its first element, within the block's
  float sums[8] = {};                    // registers, since every index is a constant once unrolled
  for (int start = 0; start < a.columns; start += 8) {
    a_tile[t / 8][t % 8] = a.or_zero(top + t / 8, start + t % 8);
    b_tile[t / 64][t % 64] = b.or_zero(start + t / 64, left + t % 64);
    __syncthreads();  // the tiles are complete
    for (int k = 0; k < 8; ++k) {
      const float of_b = b_tile[k][x];
      for (int i = 0; i < 8; ++i) sums[i] += a_tile[y + i][k] * of_b;
    }
    __syncthreads();  // everybody has finished with them
  }
  for (int i = 0; i < 8; ++i) {
    if (c.has(top + y + i, left + x)) c(top + y + i, left + x) = sums[i];
  }
}
// [/kernel]

void register_tiles_1d(Matrix<const float> a, Matrix<const float> b, Matrix<float> c,
                       cudaStream_t stream) {
  register_tiles_1d_kernel<<<count_tiles(c, 64), 512, 0, stream>>>(a, b, c);
}

}  // namespace gpu_matmul
