// Version 12: four warps multiply as one, with wgmma. It reads the tiles straight from shared
// memory, so they never pass through the registers.
#include "../kernels.h"
#include "group_product.h"

namespace gpu_matmul {

// [kernel]
template <class T>
__global__ void __launch_bounds__(256, 2)
    wgmma_kernel(const __grid_constant__ Factors factors, Matrix<T> c) {
  __shared__ Stage<128> stage;
  __shared__ Mbarrier full;
  if (threadIdx.x == 0) full.make(1);
  const Corner tile = tile_of_block(c, 128);
  GroupProduct<T, 128> product;
  for (int step = 0; step < factors.steps; ++step) {
    __syncthreads();  // the barrier is made, and nobody still reads the stage
    if (threadIdx.x == 0) stage.fill(factors, tile, step, full);
    full.wait(step);
    product.start(stage);
    product.template wait<0>();  // __syncthreads() waits for threads, and not for their products
  }
  product.store(c, tile);
}
// [/kernel]

template <class T>
void wgmma(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, cudaStream_t stream) {
  prepare(wgmma_kernel<T>, "wgmma");
  wgmma_kernel<<<count_tiles(c, 128), 256, 0, stream>>>(factors_of(a, b), c);
}
template Matmul<__half> wgmma<__half>;
template Matmul<__nv_bfloat16> wgmma<__nv_bfloat16>;

}  // namespace gpu_matmul
