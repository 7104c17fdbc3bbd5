// Version 9: the instructions behind WMMA, ldmatrix and mma.sync. They let us choose where each row
// lies in shared memory, and so remove the bank conflicts.
#include "../kernels.h"
#include "architecture.h"
#include "warp_product.h"

namespace gpu_matmul {

// [kernel]
template <class T>
__global__ void __launch_bounds__(256)
    mma_kernel(Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
#if __CUDA_ARCH__ >= 800
  __shared__ Tiles tiles;
  const auto [top, left] = tile_of_block(c, 128);
  WarpProduct<T> product;
  for (int start = 0; start < a.columns; start += 32) {
    for (int t = threadIdx.x; t < 512; t += 256) {
      tiles.a(t / 4, t % 4) = load_vector<uint4>(a, top + t / 4, start + t % 4 * 8);
      tiles.b(t / 16, t % 16) = load_vector<uint4>(b, start + t / 16, left + t % 16 * 8);
    }
    __syncthreads();  // the tiles are complete
    product.add(tiles);
    __syncthreads();  // everybody has finished with them
  }
  product.store(c, {top, left});
#endif
}
// [/kernel]

template <class T>
void mma(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, cudaStream_t stream) {
  require_architecture(mma_kernel<T>, 80, "mma");
  mma_kernel<<<count_tiles(c, 128), 256, 0, stream>>>(a, b, c);
}
template Matmul<__half> mma<__half>;
template Matmul<__nv_bfloat16> mma<__nv_bfloat16>;

}  // namespace gpu_matmul
