/// @file
/// gpu-sim: CUDA's built-in names for the C++ compiler, so that a kernel runs on the host.
/// Kernel sources include `ladder/gpu.h`, which picks this file when no GPU compiler is at work.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <stdexcept>

namespace ladder::sim {

/// CUDA's `dim3`: the shape of a grid or block, or a place in one.
struct Dim3 {
  /// Converts from a number, as CUDA's does.
  constexpr Dim3(unsigned nx = 1, unsigned ny = 1, unsigned nz = 1) noexcept
      : x(nx), y(ny), z(nz) {}
  unsigned x;  ///< Varies fastest.
  unsigned y;  ///< Second.
  unsigned z;  ///< Slowest.
};

/// What a GPU would answer with a fault, a hang or an undefined result.
class Fault : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Calls `thread` once for each thread of the grid, one block after another.
/// @throws Fault for a shape that a GPU refuses, a misaligned packet or a divergent barrier.
void run_grid(Dim3 grid, Dim3 block, const std::function<void()>& thread);

/// Sets `warpSize` for later launches: 32 (the default) or 64.
void set_warp_size(int lanes);

/// `memcpy`, if both addresses are multiples of `bytes`.
/// @throws Fault otherwise.
void copy_aligned(void* to, const void* from, std::size_t bytes);

namespace runtime {

void sync_block(int line);
std::uint64_t exchange(unsigned mask, std::uint64_t value, int source_lane);
int lane();

template <class T>
T shuffle(unsigned mask, T value, int source_lane) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t), "a shuffle moves at most 64 bits");
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = exchange(mask, bits, source_lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace runtime
}  // namespace ladder::sim

/// @cond
// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's
#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static  // one block runs at a time, so one copy serves them all

using dim3 = ladder::sim::Dim3;
inline thread_local dim3 threadIdx;
inline dim3 blockIdx;
inline dim3 blockDim;
inline dim3 gridDim;
inline int warpSize = 32;

inline void __syncthreads(int line = __builtin_LINE()) { ladder::sim::runtime::sync_block(line); }
inline void __syncwarp(unsigned mask = ~0U) { ladder::sim::runtime::exchange(mask, 0, 0); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source_lane) {
  return ladder::sim::runtime::shuffle(mask, value, source_lane & (warpSize - 1));
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned distance) {
  return ladder::sim::runtime::shuffle(mask, value,
                                       ladder::sim::runtime::lane() + static_cast<int>(distance));
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lane_bits) {
  return ladder::sim::runtime::shuffle(mask, value, ladder::sim::runtime::lane() ^ lane_bits);
}

// Relaxed, like CUDA's: an atomic orders nothing else, and so hides no race from ThreadSanitizer.
template <class T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return std::atomic_ref<T>(*address).fetch_add(value, std::memory_order_relaxed);
}

template <class T>
T atomicExch(T* address, std::type_identity_t<T> value) {
  return std::atomic_ref<T>(*address).exchange(value, std::memory_order_relaxed);
}

template <class T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  std::atomic_ref<T>(*address).compare_exchange_strong(expected, value, std::memory_order_relaxed);
  return expected;
}
// NOLINTEND(bugprone-reserved-identifier)
/// @endcond
