// What versions 9 to 11 share: swizzled tiles in shared memory, and a warp's product of them with
// ldmatrix and mma.sync. The PTX ISA has the layouts, under "Matrix Fragments for mma.m16n8k16".
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "results.h"

namespace gpu_matmul {

// [swizzle]
// 128 x 32 elements of A and 32 x 128 of B, as chunks of 8 elements. A chunk is 16 bytes, or 4
// banks, so 8 chunks fill the banks once. ldmatrix reads the same chunk of 8 rows together. The XOR
// moves each row's chunks about, so that those 8 lie in 8 different places of the banks.
struct Tiles {
  static constexpr int kDepth = 32;
  uint4 of_a[128][4], of_b[32][16];

  __device__ uint4& a(int row, int chunk) { return of_a[row][chunk ^ (row / 2 % 4)]; }
  __device__ uint4& b(int k, int chunk) { return of_b[k][chunk ^ (k % 8)]; }
};
// [/swizzle]

// [instructions]
// Loads four matrices of 8 x 8. Each lane names one row, and gets two elements of each matrix.
__device__ inline void load_matrices(unsigned (&to)[4], const uint4& row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(shared_address(&row))
               : "memory");
}

// sums (16 x 8) += a (16 x 16) times b (16 x 8)
__device__ inline void multiply_add(__nv_bfloat16, float (&sums)[4], const unsigned* a,
                                    const unsigned* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
// [/instructions]

__device__ inline void multiply_add(__half, float (&sums)[4], const unsigned* a,
                                    const unsigned* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// mma.sync wants B by columns, and .trans turns each matrix round as it is loaded.
__device__ inline void load_transposed(unsigned (&to)[4], const uint4& row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(shared_address(&row))
               : "memory");
}

// A warp's 64 x kColumns elements of the block's 128 x 128, as results of mma.sync of 16 x 8 each.
template <class T, int kColumns = 32>
struct WarpProduct {
  static constexpr int kAcross = 128 / kColumns;  // warps
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int y = warp / kAcross * 64, x = warp % kAcross * kColumns;
  float sums[4][kColumns / 8][4] = {};

  template <class Pair>  // of tiles
  __device__ void add(Pair& tiles) {
#pragma unroll
    for (int k = 0; k < Pair::kDepth; k += 16) {
      // Lanes 0 to 15 name the rows of a 16 x 16 tile's left half, and the others its right half's.
      const int row = lane % 16, side = lane / 16;
      unsigned of_a[4][4], of_b[kColumns / 16][4];
      for (int i = 0; i < 4; ++i) load_matrices(of_a[i], tiles.a(y + 16 * i + row, k / 8 + side));
      for (int j = 0; j < kColumns / 16; ++j)
        load_transposed(of_b[j], tiles.b(k + row, x / 8 + 2 * j + side));
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < kColumns / 8; ++j)
          multiply_add(T{}, sums[i][j], of_a[i], &of_b[j / 2][j % 2 * 2]);
      }
    }
  }

  __device__ void store(Matrix<T> c, Corner block) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) store_results(c, {block.top + y + 16 * i, block.left + x}, sums[i]);
  }
};

}  // namespace gpu_matmul
