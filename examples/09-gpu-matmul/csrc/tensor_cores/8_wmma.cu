// Version 8: tensor cores through WMMA, CUDA's C++ interface to them. A whole warp multiplies tiles
// of 16 x 16, whose elements are spread over its lanes' registers in a way that WMMA does not tell.
#include <mma.h>

#include "../kernels.h"
#include "../vectors.h"
#include "architecture.h"

namespace gpu_matmul {

// [kernel]
// A block computes 128 x 128 elements, and each of its 8 warps 64 x 32: that is 4 x 2 tiles.
template <class T>
__device__ void wmma_block(Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
  using namespace nvcuda::wmma;
  alignas(32) __shared__ T a_tile[128][32];
  alignas(32) __shared__ T b_tile[32][128];
  const auto [top, left] = tile_of_block(c, 128);
  const int warp = threadIdx.x / 32, y = warp / 4 * 64, x = warp % 4 * 32;

  fragment<accumulator, 16, 16, 16, float> sums[4][2];
  for (auto& row : sums) {
    for (auto& sum : row) fill_fragment(sum, 0.0F);
  }
  for (int start = 0; start < a.columns; start += 32) {
    for (int t = threadIdx.x; t < 512; t += 256) {  // each tile is 512 vectors of 8 elements
      reinterpret_cast<uint4*>(a_tile)[t] = load_vector<uint4>(a, top + t / 4, start + t % 4 * 8);
      reinterpret_cast<uint4*>(b_tile)[t] =
          load_vector<uint4>(b, start + t / 16, left + t % 16 * 8);
    }
    __syncthreads();  // the tiles are complete
    for (int k = 0; k < 32; k += 16) {
      fragment<matrix_a, 16, 16, 16, T, row_major> of_a[4];
      fragment<matrix_b, 16, 16, 16, T, row_major> of_b[2];
      for (int i = 0; i < 4; ++i) load_matrix_sync(of_a[i], &a_tile[y + 16 * i][k], 32);
      for (int j = 0; j < 2; ++j) load_matrix_sync(of_b[j], &b_tile[k][x + 16 * j], 128);
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 2; ++j) mma_sync(sums[i][j], of_a[i], of_b[j], sums[i][j]);
      }
    }
    __syncthreads();  // everybody has finished with them
  }
  // [/kernel]

  // A fragment can only be stored whole, and as floats. So it goes through shared memory.
  alignas(32) __shared__ float scratch[8][16][16];
#pragma unroll
  for (int n = 0; n < 8; ++n) {
    store_matrix_sync(&scratch[warp][0][0], sums[n / 2][n % 2], 16, mem_row_major);
    __syncwarp();
    for (int t = threadIdx.x % 32; t < 256; t += 32) {
      const int row = top + y + n / 2 * 16 + t / 16, column = left + x + n % 2 * 16 + t % 16;
      if (c.has(row, column)) c(row, column) = T(scratch[warp][t / 16][t % 16]);
    }
    __syncwarp();
  }
}

template <class T>
inline constexpr int kLeastForWmma = std::is_same_v<T, __half> ? 70 : 80;

template <class T>
__global__ void __launch_bounds__(256)
    wmma_kernel(Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
#if defined(__CUDA_ARCH__)
  if constexpr (__CUDA_ARCH__ >= 10 * kLeastForWmma<T>) wmma_block(a, b, c);
#endif
}

template <class T>
void wmma(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, cudaStream_t stream) {
  require_architecture(wmma_kernel<T>, kLeastForWmma<T>, "wmma in this dtype");
  wmma_kernel<<<count_tiles(c, 128), 256, 0, stream>>>(a, b, c);
}
template Matmul<__half> wmma<__half>;
template Matmul<__nv_bfloat16> wmma<__nv_bfloat16>;

}  // namespace gpu_matmul
