/// @file
/// The qualifier for small functions that CPU and GPU code share.
#pragma once

/// Always inlined, and callable from host and device. Inlining is a matter of correctness here:
/// of several out-of-line copies the linker keeps one, and it may be the AVX-512 one.
#if defined(__CUDACC__) || defined(__HIP__)
#define LADDER_INLINE __host__ __device__ inline __attribute__((always_inline))
#elif defined(_MSC_VER)
#define LADDER_INLINE __forceinline
#else
#define LADDER_INLINE inline __attribute__((always_inline))
#endif
