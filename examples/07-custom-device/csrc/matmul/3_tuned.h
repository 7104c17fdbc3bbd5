// The border between the tuned version's driver and its units.
#pragma once

#include "ladder/backend.h"
#include "matmul.h"

namespace matmul {

// [blocks]
// A strip of B, kDepth deep and one tile wide, stays in the first cache while it meets a block of
// A, kRows x kDepth, that stays in the second. The panel of B, kDepth x kColumns, lies in the
// third.
inline constexpr Index kDepth = 256, kRows = 144, kColumns = 1024;
// [/blocks]
inline constexpr Index kScratch = (kRows + kColumns) * kDepth;

// One thread's part, whose rows of C are `c_stride` apart. `scratch` has kScratch elements.
template <ladder::Backend, class T>
void multiply(const Product<T>& p, Index c_stride, T* scratch);

}  // namespace matmul
