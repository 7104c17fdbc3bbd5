// The GPU's reduction driver: one launch sums the blocks of many tensors, and one adds those up.
#include <cstdint>

#include "../gpu_plan.h"
#include "ladder/gpu.h"
#include "ladder/vec/scalar.h"
#include "order.h"

namespace ladder::gpu {
namespace {

using detail::kBlockThreads;
using detail::kColumns;
using detail::kLanes;
using detail::kRunElements;
using detail::kRuns;
using Table = detail::Table<Factors, detail::kDotBlock>;

// Thread 0 gets the sum. `shared` has room for every column of every run.
template <class T>
__device__ double sum_products(const T* a, const T* b, std::int64_t size, Math<T>* shared) {
  using V = scalar::Vec<Math<T>>;
  constexpr int kEach = Packet<T>::kSize, kTeam = kColumns / kEach;  // a team sums a run
  const int thread = static_cast<int>(threadIdx.x), column = thread % kTeam * kEach;
  const bool is_aligned =
      (reinterpret_cast<std::uintptr_t>(a) | reinterpret_cast<std::uintptr_t>(b)) % kPacketBytes ==
      0;

  for (int run = thread / kTeam; run < kRuns; run += kBlockThreads / kTeam) {
    const std::int64_t first = run * kRunElements + column;
    V sum[kEach];
    for (V& s : sum) s = Math<T>{0};
    if (is_aligned && (run + 1) * kRunElements <= size) {
      for (int row = 0; row < detail::kRows; ++row) {  // unrolled: many loads are under way at once
        const Packet<T> x = load_packet(a + first + row * kColumns);
        const Packet<T> y = load_packet(b + first + row * kColumns);
        for (int e = 0; e < kEach; ++e) {
          sum[e] = fma(V::load(&x.element[e]), V::load(&y.element[e]), sum[e]);
        }
      }
    } else {
      for (std::int64_t at = first; at < first + kRunElements && at < size; at += kColumns) {
        for (int e = 0; e < kEach; ++e) {
          if (at + e < size) sum[e] = fma(V::load(a + at + e), V::load(b + at + e), sum[e]);
        }
      }
    }
    for (int e = 0; e < kEach; ++e) shared[run * kColumns + column + e] = sum[e].v;
  }
  __syncthreads();  // the first warp goes on to read every thread's sums

  if (thread >= kWarpLanes) return 0;
  Math<T> low = 0, high = 0;
  for (int run = 0; run < kRuns; ++run) {
    low += shared[run * kColumns + thread];
    high += shared[run * kColumns + thread + kWarpLanes];
  }
  Math<T> total = low + high;
  for (unsigned half = kWarpLanes / 2; half > 0; half /= 2) total += shuffle_down(total, half);
  return total;
}

__global__ void __launch_bounds__(kBlockThreads)
    dot_kernel(const LADDER_GRID_CONSTANT Table table, double* sums) {
  __shared__ union {
    float narrow[kRuns * kColumns];
    double wide[kRuns * kColumns];
  } shared;
  const detail::Share share = table.share_of(static_cast<int>(blockIdx.x));
  const Factors f = table.items[share.item];
  const auto sum_as = [&]<class T>(T, Math<T>* scratch) {
    const double sum =
        sum_products(static_cast<const T*>(f.a) + share.begin,
                     static_cast<const T*>(f.b) + share.begin, share.end - share.begin, scratch);
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
  };
  if (f.dtype == Dtype::kFloat32) sum_as(float{}, shared.narrow);
  if (f.dtype == Dtype::kBFloat16) sum_as(BFloat16{}, shared.narrow);
  if (f.dtype == Dtype::kFloat16) sum_as(Float16{}, shared.narrow);
  if (f.dtype == Dtype::kFloat64) sum_as(double{}, shared.wide);
}

// A launch of its own: that is the one barrier that all blocks of a grid have in common.
__global__ void total_kernel(const double* sums, std::int64_t count, double* total) {
  __shared__ double lanes[kLanes];
  double own = 0;
  for (std::int64_t n = threadIdx.x; n < count; n += kLanes) own += sums[n];
  lanes[threadIdx.x] = own;
  for (unsigned half = kLanes / 2; half > 0; half /= 2) {
    __syncthreads();  // the round before has ended
    if (threadIdx.x < half) lanes[threadIdx.x] += lanes[threadIdx.x + half];
  }
  if (threadIdx.x == 0) *total = lanes[0];
}

}  // namespace

void dot(std::span<const Factors> factors, double* workspace, void* stream) {
  const std::int64_t blocks = dot_workspace(factors) - 1;
  if (workspace == nullptr) throw std::invalid_argument("dot: workspace is null");
  double* sums = workspace + 1;
  for (const Table& table : detail::plan_launches<Table>(factors)) {
    if (table.blocks() > 0) launch(dot_kernel, table.blocks(), kBlockThreads, stream, table, sums);
    sums += table.blocks();
  }
  launch(total_kernel, 1, kLanes, stream, workspace + 1, blocks, workspace);
}

}  // namespace ladder::gpu
