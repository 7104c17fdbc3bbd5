// Version 6: every access moves four floats. For that, A's tile is stored transposed: a thread's 8
// numbers of a column then lie side by side.
#include "../kernels.h"
#include "outer_product.h"

namespace gpu_matmul {

// [kernel]
__global__ void __launch_bounds__(256)
    vector_loads_kernel(Matrix<const float> a, Matrix<const float> b, Matrix<float> c) {
  alignas(16) __shared__ float a_tile[8][128];  // [k][row]
  alignas(16) __shared__ float b_tile[8][128];  // [k][column]
  const auto [top, left] = tile_of_block(c, 128);
  const int t = threadIdx.x, y = t / 16 * 8, x = t % 16 * 8;
  const int a_row = t / 2, a_k = t % 2 * 4, b_k = t / 32, b_column = t % 32 * 4;  // what it fetches
  float sums[8][8] = {};
  for (int start = 0; start < a.columns; start += 8) {
    const auto of_a = load_vector<float4>(a, top + a_row, start + a_k);
    a_tile[a_k + 0][a_row] = of_a.x;
    a_tile[a_k + 1][a_row] = of_a.y;
    a_tile[a_k + 2][a_row] = of_a.z;
    a_tile[a_k + 3][a_row] = of_a.w;
    four_at(b_tile[b_k][b_column]) = load_vector<float4>(b, start + b_k, left + b_column);
    __syncthreads();  // the tiles are complete
    for (int k = 0; k < 8; ++k) {
      const float4 a0 = four_at(a_tile[k][y]), a1 = four_at(a_tile[k][y + 4]);
      const float4 b0 = four_at(b_tile[k][x]), b1 = four_at(b_tile[k][x + 4]);
      add_outer_product(sums, a0, a1, b0, b1);
    }
    __syncthreads();  // everybody has finished with them
  }
  store_sums(c, sums, {top + y, left + x}, 4, 4);
}
// [/kernel]

void vector_loads(Matrix<const float> a, Matrix<const float> b, Matrix<float> c,
                  cudaStream_t stream) {
  vector_loads_kernel<<<count_tiles(c, 128), 256, 0, stream>>>(a, b, c);
}

}  // namespace gpu_matmul
