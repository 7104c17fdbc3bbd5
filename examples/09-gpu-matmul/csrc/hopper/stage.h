// The tiles of one step along K, and the bulk copies (TMA) that fill them.
#pragma once

#include "launch.h"
#include "mbarrier.h"

namespace gpu_matmul {

// [stage]
// One thread starts it. What lies past the matrix's edge comes as zeros, and counts as bytes too.
__device__ inline void start_box(void* to, const CUtensorMap& map, int row, int column,
                                 Mbarrier& full) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(to)),
      "l"(&map), "r"(column), "r"(row), "r"(shared_address(&full))
      : "memory");
}

// 128 x 64 elements of A, and 64 x kColumns of B, in boxes whose rows have 128 bytes. The copy
// swizzles their chunks by the address's own bits, so a box must begin on a multiple of 1,024.
template <int kColumns>
struct alignas(1024) Stage {
  static constexpr int kDepth = 64, kBoxes = kColumns / 64;
  uint4 of_a[128][8], of_b[kBoxes][64][8];

  __device__ uint4& a(int row, int chunk) { return of_a[row][chunk ^ (row % 8)]; }
  __device__ uint4& b(int k, int chunk) { return of_b[chunk / 8][k][(chunk ^ k) % 8]; }

  __device__ void fill(const Factors& from, Corner tile, int step, Mbarrier& full) {
    full.arrive_and_expect(sizeof(Stage));
    start_box(of_a, from.a, tile.top, 64 * step, full);
    for (int i = 0; i < kBoxes; ++i)
      start_box(of_b[i], from.b, 64 * step, tile.left + 64 * i, full);
  }
};
// [/stage]

}  // namespace gpu_matmul
