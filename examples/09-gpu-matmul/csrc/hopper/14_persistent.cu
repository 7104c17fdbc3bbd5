// Version 14: one block for each SM, which takes tile after tile. The ring never stops, so the next
// tile's first stages are on their way while this one's results are stored.
#include <algorithm>

#include "../kernels.h"
#include "ring.h"
#include "tiling.h"

namespace gpu_matmul {

// [kernel]
template <class T>
__global__ void __launch_bounds__(kThreads, 1)
    persistent_kernel(const __grid_constant__ Factors factors, Matrix<T> c) {
  Ring& ring = ring_of_block();
  ring.make_barriers(kConsumers / 32);
  __syncthreads();  // the barriers are made
  const Tiling<128> tiling(c);
  unsigned turn = 0;  // goes on counting from one tile to the next
  for (unsigned number = blockIdx.x; number < tiling.count(); number += gridDim.x) {
    const Corner tile = tiling.corner(number);
    if (threadIdx.x < kConsumers) {
      ring.consume(turn, factors.steps, c, tile, release_in_block);
    } else if (threadIdx.x == kConsumers) {
      for (int step = 0; step < factors.steps; ++step) {
        const unsigned i = ring.claim(turn++);
        ring.stages[i].fill(factors, tile, step, ring.full[i]);
      }
    }
  }
}
// [/kernel]

template <class T>
void persistent(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, cudaStream_t stream) {
  prepare(persistent_kernel<T>, "persistent", kRingBytes);
  const unsigned sms = device_attribute(cudaDevAttrMultiProcessorCount);
  persistent_kernel<<<std::min(sms, Tiling<128>(c).count()), kThreads, kRingBytes, stream>>>(
      factors_of(a, b), c);
}
template Matmul<__half> persistent<__half>;
template Matmul<__nv_bfloat16> persistent<__nv_bfloat16>;

}  // namespace gpu_matmul
