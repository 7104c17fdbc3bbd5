// A warpgroup's product, with wgmma. The PTX ISA has the layouts, under "Asynchronous Warpgroup
// Level Matrix Multiply-Accumulate Instructions".
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../tensor_cores/results.h"
#include "stage.h"

namespace gpu_matmul {

// [descriptor]
// Tells wgmma where a tile is: its first address, the bytes from one box to the next, those from 8
// rows to the next 8, and its swizzle. Its unit for addresses and distances is 16 bytes.
__device__ inline std::uint64_t descriptor_of(const uint4& first) {
  constexpr std::uint64_t kBoxToBox = 64 * 128, kEightRows = 8 * 128, kSwizzle128 = 1;
  const std::uint64_t address = shared_address(&first) % (1 << 18);
  return address / 16 | kBoxToBox / 16 << 16 | kEightRows / 16 << 32 | kSwizzle128 << 62;
}
// [/descriptor]

// Inline PTX has no arrays, so each of a thread's 64 sums is named.
#define FOUR(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define SIXTEEN(i) FOUR(i), FOUR((i) + 1), FOUR((i) + 2), FOUR((i) + 3)
#define ALL_SUMS SIXTEEN(0), SIXTEEN(4), SIXTEEN(8), SIXTEEN(12)
#define NAMES_OF_SUMS                                                                      \
  "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, " \
  "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, "  \
  "%36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, "  \
  "%53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "

// [wgmma]
// Starts sums (64 x 128) += a (64 x 16) times b (16 x 128). The last five operands say: keep the
// sums; negate neither a nor b; a's rows run along K, and b's do not.
__device__ inline void start_wgmma(__nv_bfloat16, float (&sums)[16][4], std::uint64_t a,
                                   std::uint64_t b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 " NAMES_OF_SUMS
               "%64, %65, 1, 1, 1, 0, 1;"
               : ALL_SUMS
               : "l"(a), "l"(b)
               : "memory");
}
// [/wgmma]

__device__ inline void start_wgmma(__half, float (&sums)[16][4], std::uint64_t a, std::uint64_t b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 " NAMES_OF_SUMS
               "%64, %65, 1, 1, 1, 0, 1;"
               : ALL_SUMS
               : "l"(a), "l"(b)
               : "memory");
}

// The compiler does not know that a wgmma goes on. It moves no use of the sums past this.
__device__ inline void pin(float (&sums)[16][4]) { asm volatile("" : ALL_SUMS::"memory"); }

#undef FOUR
#undef SIXTEEN
#undef ALL_SUMS
#undef NAMES_OF_SUMS

// [product]
// A warpgroup's 64 x kColumns elements of the block's 128 x kColumns. Each warp has 16 rows.
template <class T, int kColumns>
struct GroupProduct {
  float sums[kColumns / 128][16][4] = {};

  __device__ GroupProduct() {
    for (auto& part : sums) pin(part);
  }

  __device__ void start(const Stage<kColumns>& stage) {
    const int y = threadIdx.x / 128 * 64;
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");  // the registers are ready
#pragma unroll
    for (int k = 0; k < 64; k += 16) {
      for (int j = 0; j < kColumns / 128; ++j) {
        start_wgmma(T{}, sums[j], descriptor_of(stage.of_a[y][k / 8]),
                    descriptor_of(stage.of_b[2 * j][k][0]));
      }
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  // Until all that was started is done, except the newest kLeft calls of start().
  template <int kLeft>
  __device__ void wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeft) : "memory");
  }

  // After wait<0>().
  __device__ void store(Matrix<T> c, Corner tile) {
    const int y = threadIdx.x / 32 * 16;
#pragma unroll
    for (int j = 0; j < kColumns / 128; ++j) {
      pin(sums[j]);
      store_results(c, {tile.top + y, tile.left + 128 * j}, sums[j]);
    }
  }
};
// [/product]

}  // namespace gpu_matmul
