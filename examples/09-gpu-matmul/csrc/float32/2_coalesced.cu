// Version 2: x and y change places, so that the lanes of a warp run along a row of B and of C.
#include "../kernels.h"

namespace gpu_matmul {

// [kernel]
__global__ void coalesced_kernel(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  const auto [top, left] = tile_of_block(c, 32);
  const int row = top + threadIdx.y, column = left + threadIdx.x;
  if (!c.has(row, column)) return;
  float sum = 0;
  for (int k = 0; k < a.columns; ++k) {
    const float of_a = a(row, k);
    const float of_b = b(k, column);
    sum += of_a * of_b;
  }
  c(row, column) = sum;
}
// [/kernel]

void coalesced(Matrix<const float> a, Matrix<const float> b, Matrix<float> c, cudaStream_t stream) {
  coalesced_kernel<<<count_tiles(c, 32), dim3(32, 32), 0, stream>>>(a, b, c);
}

}  // namespace gpu_matmul
