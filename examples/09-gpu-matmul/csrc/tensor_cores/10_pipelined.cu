// Version 10: cp.async copies from global to shared memory in the background, past the registers.
// While one pair of tiles is multiplied, the next two are on their way. The threads
// then have registers to spare, so 4 warps do the work of 8.
#include <cuda_pipeline.h>

#include "../kernels.h"
#include "architecture.h"
#include "warp_product.h"

namespace gpu_matmul {

// [kernel]
template <bool kIsInside, class T>
__device__ void start_copy(uint4& to, Matrix<const T> from, int row, int column) {
  if (kIsInside || is_whole<uint4>(from, row, column)) {
    __pipeline_memcpy_async(&to, &from(row, column), sizeof to);  // cp.async
  } else {
    to = load_vector<uint4>(from, row, column);
  }
}

template <bool kIsInside, class T>
__device__ void start_tiles(Tiles& tiles, Matrix<const T> a, Matrix<const T> b, Corner block,
                            int k) {
#pragma unroll
  for (int turn = 0; turn < 4; ++turn) {  // each tile is 512 chunks
    const unsigned t = threadIdx.x + 128 * turn;
    start_copy<kIsInside>(tiles.a(t / 4, t % 4), a, block.top + t / 4, k + t % 4 * 8);
    start_copy<kIsInside>(tiles.b(t / 16, t % 16), b, k + t / 16, block.left + t % 16 * 8);
  }
}

template <class T>
__global__ void __launch_bounds__(128, 2)
    pipelined_kernel(Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
#if __CUDA_ARCH__ >= 800
  __shared__ Tiles stages[3];
  const Corner block = tile_of_block(c, 128);
  const int steps = (a.columns + 31) / 32;
  const bool is_inside = is_whole_tile<uint4>(a, block.top + 128, a.columns) &&
                         is_whole_tile<uint4>(b, b.rows, block.left + 128);
  const auto fetch = [&](int step) {
    if (is_inside && step < a.columns / 32) {  // as in version 7, with no test for each chunk
      start_tiles<true>(stages[step % 3], a, b, block, 32 * step);
    } else if (step < steps) {
      start_tiles<false>(stages[step % 3], a, b, block, 32 * step);
    }
    __pipeline_commit();  // closes a group of copies, even an empty one, so that the count holds
  };

  WarpProduct<T, 64> product;
  fetch(0);
  fetch(1);
  for (int step = 0; step < steps; ++step) {
    __pipeline_wait_prior(1);  // this thread's copies are in, except the newest group
    __syncthreads();           // so are everybody's, and nobody still reads the last step's stage
    fetch(step + 2);           // which is the one that this fills
    product.add(stages[step % 3]);
  }
  product.store(c, block);
#endif
}
// [/kernel]

template <class T>
void pipelined(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, cudaStream_t stream) {
  require_architecture(pipelined_kernel<T>, 80, "pipelined");
  pipelined_kernel<<<count_tiles(c, 128), 128, 0, stream>>>(a, b, c);
}
template Matmul<__half> pipelined<__half>;
template Matmul<__nv_bfloat16> pipelined<__nv_bfloat16>;

}  // namespace gpu_matmul
