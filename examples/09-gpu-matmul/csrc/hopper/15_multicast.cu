// Version 15: two blocks form a cluster, and take one tile above the other. Those need the same
// part of B, so each block fetches half of it, into the shared memory of both.
#include <algorithm>

#include "../kernels.h"
#include "ring.h"
#include "tiling.h"

namespace gpu_matmul {

// [kernel]
// The box lands at the same place in both blocks, and tells the barrier at the same place in both.
__device__ inline void start_box_for_both(void* to, const CUtensorMap& map, int row, int column,
                                          Mbarrier& full) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::"
      "cluster "
      "[%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(to)),
      "l"(&map), "r"(column), "r"(row), "r"(shared_address(&full)), "h"(std::uint16_t{0b11})
      : "memory");
}

// Lane 0 tells the first block's producer, and lane 1 the second's.
__device__ inline void release_in_both(Mbarrier& empty) {
  if (threadIdx.x % 32 >= 2) return;
  asm volatile(
      "{ .reg .b32 there;\n"
      "  mapa.shared::cluster.u32 there, %0, %1;\n"
      "  mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(shared_address(&empty)),
      "r"(threadIdx.x % 32)
      : "memory");
}

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

template <class T>
__global__ void __cluster_dims__(2) __launch_bounds__(kThreads, 1)
    multicast_kernel(const __grid_constant__ Factors factors, Matrix<T> c) {
  Ring& ring = ring_of_block();
  // A stage is refilled in both blocks at once, so the consumers of both must have left it.
  ring.make_barriers(2 * kConsumers / 32);
  sync_cluster();
  const int rank = blockIdx.x % 2;
  const Tiling<256> tiling(c);
  unsigned turn = 0;
  for (unsigned number = blockIdx.x / 2; number < tiling.count(); number += gridDim.x / 2) {
    Corner tile = tiling.corner(number);
    tile.top += 128 * rank;
    if (threadIdx.x < kConsumers) {
      ring.consume(turn, factors.steps, c, tile, release_in_both);
    } else if (threadIdx.x == kConsumers) {
      for (int step = 0; step < factors.steps; ++step) {
        const unsigned i = ring.claim(turn++);
        Stage<256>& stage = ring.stages[i];
        ring.full[i].arrive_and_expect(sizeof stage);  // the other block's half too
        start_box(stage.of_a, factors.a, tile.top, 64 * step, ring.full[i]);
        for (int box = 2 * rank; box < 2 * rank + 2; ++box)
          start_box_for_both(stage.of_b[box], factors.b, 64 * step, tile.left + 64 * box,
                             ring.full[i]);
      }
    }
  }
  sync_cluster();  // a block's shared memory must last for as long as the other one signals to it
}
// [/kernel]

template <class T>
void multicast(Matrix<const T> a, Matrix<const T> b, Matrix<T> c, cudaStream_t stream) {
  prepare(multicast_kernel<T>, "multicast", kRingBytes);
  cudaLaunchConfig_t one_cluster{};
  one_cluster.gridDim = 2;
  one_cluster.blockDim = kThreads;
  one_cluster.dynamicSmemBytes = kRingBytes;
  int fit = 0;
  check(cudaOccupancyMaxActiveClusters(&fit, multicast_kernel<T>, &one_cluster));
  const unsigned clusters = std::min<unsigned>(fit, Tiling<256>(c).count());
  multicast_kernel<<<2 * clusters, kThreads, kRingBytes, stream>>>(factors_of(a, b), c);
}
template Matmul<__half> multicast<__half>;
template Matmul<__nv_bfloat16> multicast<__nv_bfloat16>;

}  // namespace gpu_matmul
