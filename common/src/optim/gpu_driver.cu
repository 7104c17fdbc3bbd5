// The GPU driver: one launch updates many tensors, 128 bits at a time.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "dispatch.h"
#include "gpu_plan.h"
#include "ladder/gpu.h"
#include "tile.h"

namespace ladder::LADDER_TARGET {
namespace {

using detail::kBlockThreads;
using detail::Table;

// A thread's tile is one packet of the parameter. Wider state takes two packets.
template <class P>
struct Packets {
  using V = scalar::Vec<Math<P>>;
  static constexpr int kVectors = Packet<P>::kSize;
  static constexpr int kWidth = kVectors;

  template <class T>
  LADDER_INLINE static void load(const T* from, V* tile) {
    for (int n = 0; n < kWidth; n += Packet<T>::kSize) {
      const Packet<T> packet = load_packet(from + n);
      for (int e = 0; e < Packet<T>::kSize; ++e) tile[n + e] = V::load(&packet.element[e]);
    }
  }
  template <class T>
  LADDER_INLINE static void store(T* to, const V* tile) {
    for (int n = 0; n < kWidth; n += Packet<T>::kSize) {
      Packet<T> packet;
      for (int e = 0; e < Packet<T>::kSize; ++e) tile[n + e].store(&packet.element[e]);
      store_packet(to + n, packet);
    }
  }
};

__device__ bool is_aligned(const Slot& slot) {
  auto bits = reinterpret_cast<std::uintptr_t>(slot.param);
  bits |= reinterpret_cast<std::uintptr_t>(slot.grad);
  for (void* state : slot.state) bits |= reinterpret_cast<std::uintptr_t>(state);
  return bits % kPacketBytes == 0;
}

// A launch of its own, because every block of a tensor must see the same count.
__global__ void count_step_kernel(const LADDER_GRID_CONSTANT Table table, const Number found_inf) {
  float* step = table.slots[threadIdx.x].step;
  if (step != nullptr && detail::read(found_inf) == 0) *step += 1;
}

// [kernel]
template <class R, class P, class S>
__global__ void __launch_bounds__(kBlockThreads)
    update_kernel(const LADDER_GRID_CONSTANT Table table,
                  const LADDER_GRID_CONSTANT Options options) {
  if (detail::read(options.found_inf) != 0) return;
  const detail::Share share = detail::share_of(table, static_cast<int>(blockIdx.x));
  const Slot slot = table.slots[share.slot];

  // The coefficients need double precision, which most cards are slow at: one thread does it.
  __shared__ R shared_rule;
  if (threadIdx.x == 0) shared_rule = R::make(options, slot.step == nullptr ? 0 : *slot.step);
  __syncthreads();
  const R rule = shared_rule;
  const detail::Switches on = detail::switches_of(rule, slot);

  // Neighbouring threads take neighbouring tiles, so a warp reads one unbroken run of memory.
  constexpr std::int64_t kWidth = Packets<P>::kWidth;
  const std::int64_t tiles = is_aligned(slot) ? (share.end - share.begin) / kWidth : 0;
  for (std::int64_t tile = threadIdx.x; tile < tiles; tile += kBlockThreads) {
    detail::update_tile<Packets<P>, P, S>(rule, on, slot, share.begin + tile * kWidth);
  }
  const std::int64_t tail = share.begin + tiles * kWidth;
  for (std::int64_t at = tail + threadIdx.x; at < share.end; at += kBlockThreads) {
    detail::update_tile<detail::OneElement<P>, P, S>(rule, on, slot, at);
  }
}
// [/kernel]

struct Launcher {
  const Table& table;
  const Options& options;
  void* stream;

  template <class R, class P, class S>
  void operator()() const {
    const auto counts_steps = [](const Slot& slot) { return slot.step != nullptr; };
    if (std::any_of(table.slots, table.slots + table.count, counts_steps)) {
      launch(count_step_kernel, 1, table.count, stream, table, options.found_inf);
    }
    if (const int blocks = table.first_block[table.count]; blocks > 0) {
      launch(update_kernel<R, P, S>, blocks, kBlockThreads, stream, table, options);
    }
  }
};

}  // namespace

void step(std::span<const Batch> batches, void* stream) {
  detail::validate(batches);
  std::vector<std::vector<Table>> plans;  // all of them first: planning can refuse a tensor
  plans.reserve(batches.size());
  for (const Batch& batch : batches) plans.push_back(detail::plan_launches(batch.slots));
  for (std::size_t b = 0; b < batches.size(); ++b) {
    for (const Table& table : plans[b]) {
      detail::with_kernel(batches[b], Launcher{table, batches[b].options, stream});
    }
  }
}

}  // namespace ladder::LADDER_TARGET
