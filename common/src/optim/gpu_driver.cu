// The GPU driver: one launch updates hundreds of tensors, 128 bits at a time.
#include <cstdint>
#include <vector>

#include "../gpu_plan.h"
#include "dispatch.h"
#include "gpu_io.h"

namespace ladder::gpu {
namespace {

using detail::kBlockThreads;
using Table = detail::Table<Slot, 8192>;

struct Counters {
  float* steps[Table::kItems];
};

__device__ bool is_aligned(const Slot& slot) {
  auto bits = reinterpret_cast<std::uintptr_t>(slot.param);
  bits |= reinterpret_cast<std::uintptr_t>(slot.grad);
  bits |= reinterpret_cast<std::uintptr_t>(slot.low_bits);
  for (void* state : slot.state) bits |= reinterpret_cast<std::uintptr_t>(state);
  return bits % kPacketBytes == 0;
}

// A launch of its own, because every block of a tensor must see the same count.
__global__ void count_step_kernel(const LADDER_GRID_CONSTANT Counters counters,
                                  const LADDER_GRID_CONSTANT Options options) {
  float* step = counters.steps[threadIdx.x];
  if (!detail::is_skipped(options)) *step = detail::next_step(*step);
}

// How many blocks must fit a multiprocessor, which limits their registers. Left to guess, nvcc
// spills to fit more.
template <class R>
constexpr bool kSpillsAtThree = requires { requires R::kNeedsManyRegisters; };
template <class R, class Storage>
constexpr int kFewestBlocks =
    kSpillsAtThree<R> || Storage::kIsPacked || sizeof(typename Storage::Param) == 8 ? 2 : 3;

// In HIP, __launch_bounds__ is a macro, so the parentheses hide a comma from it.
template <class R, class Storage>
__global__ void __launch_bounds__(kBlockThreads, (kFewestBlocks<R, Storage>))
    update_kernel(const LADDER_GRID_CONSTANT Table table,
                  const LADDER_GRID_CONSTANT Options options, const detail::Format format) {
  if (detail::is_skipped(options)) return;
  const detail::Share share = table.share_of(static_cast<int>(blockIdx.x));
  const Slot slot = table.items[share.item];
  const float step = slot.step == nullptr ? 0 : *slot.step;

  // The coefficients need double precision, which most cards are slow at: one thread does it.
  __shared__ R shared_rule;
  if (threadIdx.x == 0) shared_rule = R::make(options, step);
  __syncthreads();  // and the others wait for it
  const R rule = shared_rule;
  const Storage storage = Storage::make(format, step);
  const detail::Switches on = detail::switches_of(rule, storage, slot);

  // Neighbouring threads take neighbouring tiles, so a warp reads one unbroken run of memory.
  if constexpr (Storage::kIsPacked) {
    // Threads exchange their blocks' peaks, so all go round together, with work or without.
    constexpr std::int64_t kWidth = Quarter::kWidth;
    constexpr std::int64_t kRound = kBlockThreads * kWidth;
    std::int64_t first = share.begin;
    if constexpr (std::is_same_v<typename Storage::Param, BFloat16>) {
      // With nothing left to decide, a thread starts all its loads before it waits for any.
      constexpr detail::Switches kKnown = detail::kUsual<R> | detail::kCoarseState;
      const bool is_usual = storage.is_lean() && (on & ~detail::kMultiply) == kKnown;
      for (; is_usual && is_aligned(slot) && first + kRound <= share.end; first += kRound) {
        detail::update_tile(Quarter{kWidth, true}, rule, storage.as_lean(),
                            kKnown | (on & detail::kMultiply), slot, first + threadIdx.x * kWidth);
      }
    }
    for (; first < share.end; first += kRound) {
      const std::int64_t at = first + threadIdx.x * kWidth, count = share.end - at;
      const Quarter io{count, count >= kWidth && is_aligned(slot)};
      detail::update_tile(io, rule, storage, on, slot, count > 0 ? at : 0);
    }
  } else {
    using P = typename Storage::Param;
    using Io = Packets<Math<P>, Packet<P>::kSize>;
    const std::int64_t tiles = is_aligned(slot) ? (share.end - share.begin) / Io::kWidth : 0;
    for (std::int64_t tile = threadIdx.x; tile < tiles; tile += kBlockThreads) {
      detail::update_tile(Io{}, rule, storage, on, slot, share.begin + tile * Io::kWidth);
    }
    const std::int64_t tail = share.begin + tiles * Io::kWidth;
    for (std::int64_t at = tail + threadIdx.x; at < share.end; at += kBlockThreads) {
      detail::update_tile(detail::OneElement<P>{}, rule, storage, on, slot, at);
    }
  }
}

struct Launcher {
  const Table& table;
  const Batch& batch;
  void* stream;

  template <class R, class Storage>
  void operator()() const {
    Counters counters{};
    unsigned count = 0;
    for (int i = 0; i < table.count; ++i) {
      if (table.items[i].step != nullptr) counters.steps[count++] = table.items[i].step;
    }
    if (count > 0) launch(count_step_kernel, 1, count, stream, counters, batch.options);
    if (table.blocks() > 0) {
      launch(update_kernel<R, Storage>, table.blocks(), kBlockThreads, stream, table, batch.options,
             detail::format_of(batch));
    }
  }
};

}  // namespace

void step(std::span<const Batch> batches, void* stream) {
  detail::validate(batches);
  std::vector<std::vector<Table>> plans;  // all of them first: planning can refuse a tensor
  plans.reserve(batches.size());
  for (const Batch& batch : batches) plans.push_back(detail::plan_launches<Table>(batch.slots));
  for (std::size_t b = 0; b < batches.size(); ++b) {
    for (const Table& table : plans[b]) {
      detail::with_kernel(batches[b], Launcher{table, batches[b], stream});
    }
  }
}

const char* why_step_cannot_run() {
  const auto* kernel = reinterpret_cast<const void*>(count_step_kernel);
#if defined(__HIP__)
  hipFuncAttributes attributes;
  const hipError_t error = hipFuncGetAttributes(&attributes, kernel);
  if (error == hipSuccess) return nullptr;
  static_cast<void>(hipGetLastError());  // or the next launch would report it
  return hipGetErrorString(error);
#else
  cudaFuncAttributes attributes;
  const cudaError_t error = cudaFuncGetAttributes(&attributes, kernel);
  if (error == cudaSuccess) return nullptr;
  static_cast<void>(cudaGetLastError());  // or the next launch would report it
  return cudaGetErrorString(error);
#endif
}

}  // namespace ladder::gpu
