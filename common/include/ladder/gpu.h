/// @file
/// What a kernel source needs to compile with both nvcc and hipcc. A C++ compiler cannot read it.
#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#else
#include <cuda_runtime.h>
#endif

#include "ladder/inline.h"

/// Lets a kernel index a large argument in place, where CUDA would first copy it for each thread.
#if defined(__HIP__)
#define LADDER_GRID_CONSTANT
#else
#define LADDER_GRID_CONSTANT __grid_constant__
#endif

namespace ladder::gpu {

/// A launch returns nothing. Whether it was refused has to be asked.
inline void check_launch() {
#if defined(__HIP__)
  if (const hipError_t error = hipGetLastError(); error != hipSuccess) {
    throw std::runtime_error(std::string("kernel launch failed: ") + hipGetErrorString(error));
  }
#else
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
    throw std::runtime_error(std::string("kernel launch failed: ") + cudaGetErrorString(error));
  }
#endif
}

/// `kernel<<<grid, block, 0, stream>>>(args...)`, with the error check that is easy to forget.
template <class... Params, class... Args>
void launch(void (*kernel)(Params...), dim3 grid, dim3 block, void* stream, const Args&... args) {
#if defined(__HIP__)
  kernel<<<grid, block, 0, static_cast<hipStream_t>(stream)>>>(args...);
#else
  kernel<<<grid, block, 0, static_cast<cudaStream_t>(stream)>>>(args...);
#endif
  check_launch();
}

/// The same, with `bytes` of dynamic shared memory.
template <class... Params, class... Args>
void launch_with_shared(void (*kernel)(Params...), dim3 grid, dim3 block, int bytes, void* stream,
                        const Args&... args) {
#if defined(__HIP__)
  kernel<<<grid, block, bytes, static_cast<hipStream_t>(stream)>>>(args...);
#else
  // A kernel gets over 48 KB only if it asks.
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  kernel<<<grid, block, bytes, static_cast<cudaStream_t>(stream)>>>(args...);
#endif
  check_launch();
}

/// The lanes of a warp, as our kernels count them on every card. Where the hardware's warp has 64,
/// each half shuffles by itself, so AMD's cards run the same logic as NVIDIA's.
inline constexpr int kWarpLanes = 32;

/// The `value` of the thread `distance` lanes further along the warp, or the caller's own if there
/// is no such lane. All 32 lanes must call it.
template <class T>
__device__ T shuffle_down(T value, unsigned distance) {
#if defined(__HIP__)
  return __shfl_down(value, distance, kWarpLanes);
#else
  return __shfl_down_sync(~0U, value, distance);
#endif
}

/// The `value` of the lane whose number is the caller's with `bits` flipped. All 32 lanes must
/// call it.
template <class T>
__device__ T shuffle_xor(T value, int bits) {
#if defined(__HIP__)
  return __shfl_xor(value, bits, kWarpLanes);
#else
  return __shfl_xor_sync(~0U, value, bits);
#endif
}

/// The bytes that one thread moves with one 128-bit instruction.
inline constexpr int kPacketBytes = 16;

/// As many elements as one such instruction moves, or with `kBytes` of 8, a 64-bit one.
template <class T, int kBytes = kPacketBytes>
struct alignas(kBytes) Packet {
  static constexpr int kSize = kBytes / sizeof(T);  ///< The number of elements.
  T element[kSize];                                 ///< In memory order.
};

/// @cond
// What a packet travels as. GPU compilers may split a struct of narrow members into pieces.
struct alignas(kPacketBytes) Words {
  unsigned x, y, z, w;
};
template <class T, int kBytes>
using Wire = std::conditional_t<kBytes == 8, unsigned long long,
                                std::conditional_t<(sizeof(T) < 4), Words, Packet<T>>>;
/// @endcond

/// Reads a packet. A GPU faults unless `address` is a multiple of its size.
template <class T, int kBytes = kPacketBytes>
LADDER_INLINE Packet<T, kBytes> load_packet(const T* address) {
  using Piece = Packet<T, kBytes>;
  return __builtin_bit_cast(Piece, *reinterpret_cast<const Wire<T, kBytes>*>(address));
}

/// Writes a packet, with the same demand on `address`.
template <class T, int kBytes>
LADDER_INLINE void store_packet(T* address, const Packet<T, kBytes>& packet) {
  using Bits = Wire<T, kBytes>;
  *reinterpret_cast<Bits*>(address) = __builtin_bit_cast(Bits, packet);
}

}  // namespace ladder::gpu
