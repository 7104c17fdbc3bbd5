// The simulator itself: indices, barriers, shuffles, atomics, and what it refuses.
#include <gtest/gtest.h>

#include <vector>

#include "ladder/gpu.h"

namespace ladder::sim {
namespace {

__global__ void mark_kernel(int* visits) {
  const unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  ++visits[block * blockDim.x * blockDim.y * blockDim.z + thread];
}

// Shuffles within each warp, shared memory between warps, an atomic between blocks.
__global__ void sum_kernel(float* total) {
  __shared__ float of_warp[32];
  auto sum = static_cast<float>(blockIdx.x * blockDim.x + threadIdx.x);
  for (int distance = warpSize / 2; distance > 0; distance /= 2) sum += shuffle_down(sum, distance);
  if (threadIdx.x % warpSize == 0) of_warp[threadIdx.x / warpSize] = sum;
  __syncthreads();
  if (threadIdx.x < blockDim.x / warpSize) atomicAdd(total, of_warp[threadIdx.x]);
}

__global__ void shuffle_kernel(unsigned* out) {
  unsigned* own = &out[std::size_t{3} * threadIdx.x];
  own[0] = __shfl_sync(~0U, threadIdx.x, 5);
  own[1] = __shfl_xor_sync(~0U, threadIdx.x, 1);
  own[2] = __shfl_down_sync(~0U, threadIdx.x, 2);
}

__global__ void elect_kernel(int* leader, int* winners, int* last) {
  if (atomicCAS(leader, 0, 1) == 0) atomicAdd(winners, 1);
  atomicExch(last, 7);
}

// Thread 0 waits at a barrier. The others: 0 return, 1 wait at another one, 2 shuffle.
__global__ void divergent_kernel(int others) {
  if (threadIdx.x == 0) {
    __syncthreads();
    return;
  }
  if (others == 1) __syncthreads();
  if (others == 2) shuffle_down(1, 1);
}

__global__ void store_kernel(float* out) { store_packet(out, Packet<float>{}); }

TEST(Sim, RunsEachThreadOfAThreeDimensionalGridOnce) {
  std::vector<int> visits(std::size_t{12} * 24);
  launch(mark_kernel, {2, 3, 2}, {4, 3, 2}, nullptr, visits.data());
  EXPECT_EQ(visits, std::vector<int>(visits.size(), 1));
}

TEST(Sim, ThreadsCooperateAtBothWarpSizes) {
  for (const unsigned lanes : {64, 32}) {
    set_warp_size(static_cast<int>(lanes));
    float total = 0;
    launch(sum_kernel, 3, 128, nullptr, &total);
    EXPECT_EQ(total, 383.0F * 384 / 2);

    unsigned out[128][3];
    launch(shuffle_kernel, 1, 128, nullptr, &out[0][0]);
    for (unsigned t = 0; t < 128; ++t) {
      EXPECT_EQ(out[t][0], t / lanes * lanes + 5);
      EXPECT_EQ(out[t][1], t ^ 1);
      EXPECT_EQ(out[t][2], t % lanes + 2 < lanes ? t + 2 : t);
    }
  }
}

TEST(Sim, AtomicsElectOneWinner) {
  int leader = 0, winners = 0, last = 0;
  launch(elect_kernel, 2, 64, nullptr, &leader, &winners, &last);
  EXPECT_EQ(winners, 1);
  EXPECT_EQ(last, 7);
}

TEST(Sim, RefusesWhatAGpuRefuses) {
  alignas(16) float out[8];
  EXPECT_THROW(launch(store_kernel, 0, 1, nullptr, &out[0]), Fault);
  EXPECT_THROW(launch(store_kernel, 1, 1025, nullptr, &out[0]), Fault);
  EXPECT_THROW(launch(store_kernel, 1, {32, 33}, nullptr, &out[0]), Fault);
  EXPECT_THROW(launch(store_kernel, 1, 1, nullptr, &out[1]), Fault);
  EXPECT_NO_THROW(launch(store_kernel, 1, 1, nullptr, &out[4]));
  EXPECT_THROW(set_warp_size(16), std::invalid_argument);
}

TEST(SimFibers, ADivergentBarrierIsAnErrorNotAHang) {
  for (const int others : {0, 1, 2}) {
    EXPECT_THROW(launch(divergent_kernel, 1, 64, nullptr, others), Fault) << others;
  }
  float total = 0;
  launch(sum_kernel, 1, 1024, nullptr, &total);  // and the simulator still works
  EXPECT_EQ(total, 1023.0F * 1024 / 2);
}

}  // namespace
}  // namespace ladder::sim
