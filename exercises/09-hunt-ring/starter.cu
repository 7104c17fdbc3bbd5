// Find two bugs in a ring of stages. One hangs at some sizes, and one is only sometimes wrong.
// This adds up each group of 32 rows, column by column. It runs on an H100, and the first functions
// are Hopper's instructions, which are right.
#include <cstdint>

__device__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

__device__ void make(std::uint64_t& barrier, unsigned arrivals) {
  asm volatile(
      "mbarrier.init.shared.b64 [%0], %1; fence.proxy.async;" ::"r"(shared_address(&barrier)),
      "r"(arrivals)
      : "memory");
}

// With 0 bytes, this is a plain arrival.
__device__ void arrive_and_expect(std::uint64_t& barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)),
               "r"(bytes)
               : "memory");
}

// Both addresses, and the number of bytes, are multiples of 16.
__device__ void start_copy(void* to, const void* from, unsigned bytes, std::uint64_t& barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(__cvta_generic_to_global(from)), "r"(bytes), "r"(shared_address(&barrier))
      : "memory");
}

__device__ bool has_ended(std::uint64_t& barrier, unsigned phase) {
  unsigned answer = 0;
  asm volatile(
      "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
      : "=r"(answer)
      : "r"(shared_address(&barrier)), "r"(phase % 2)
      : "memory");
  return answer != 0;
}

// Until the phase with this number has ended. They count from 0.
__device__ void wait(std::uint64_t& barrier, unsigned phase) {
  while (!has_ended(barrier, phase)) {
  }
}

constexpr int kWidth = 128, kGroup = 32;  // floats in a row, and rows for a block
constexpr int kRows = 4, kStages = 2;     // rows in a stage

__global__ void sum_kernel(const float* in, float* out, int rows) {
  alignas(16) __shared__ float stages[kStages][kRows][kWidth];
  __shared__ std::uint64_t full[kStages], empty[kStages];
  const int t = threadIdx.x, first = blockIdx.x * kGroup, count = min(kGroup, rows - first);
  if (t < kStages) {
    make(full[t], 1);
    make(empty[t], kWidth);
  }
  __syncthreads();
  float sum = 0;
  for (int turn = 0; turn * kRows < count; ++turn) {
    const int i = turn % kStages, here = min(kRows, count - turn * kRows);
    if (t == kWidth) {  // the producer
      const unsigned bytes = here * kWidth * sizeof(float);
      if (turn >= kStages) wait(empty[i], turn / kStages - 1);
      arrive_and_expect(full[i], sizeof stages[i]);
      start_copy(stages[i], in + std::int64_t{first + turn * kRows} * kWidth, bytes, full[i]);
    } else if (t < kWidth) {  // the consumers
      wait(full[i], turn / kStages);
      arrive_and_expect(empty[i], 0);
      for (int row = 0; row < here; ++row) sum += stages[i][row][t];
    }
  }
  if (t < kWidth) out[blockIdx.x * kWidth + t] = sum;
}

void launch(const float* in, float* out, int rows) {
  sum_kernel<<<(rows + kGroup - 1) / kGroup, kWidth + 32>>>(in, out, rows);
}
