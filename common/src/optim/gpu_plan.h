// Launch planning: which block of which launch updates which elements. Plain C++, tested alone.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ladder/optim.h"

namespace ladder::detail {

inline constexpr int kBlockThreads = 256;
inline constexpr std::int64_t kBlockElements = 8192;
inline constexpr int kMaxBlocks = (1 << 24) - 1;  // HIP counts a grid's threads in 32 bits

// [table]
// The tensors of one launch. It travels as a kernel argument, which needs no device memory and is
// recorded whole by a graph. Arguments may take 4 KB, and that sets the number of slots.
struct Table {
  static constexpr int kSlots = 56;
  Slot slots[kSlots];
  int first_block[kSlots + 1];  // slot i has the blocks from first_block[i] to first_block[i + 1]
  int count;
};

// A block's work: the elements [begin, end) of one slot.
struct Share {
  int slot;
  std::int64_t begin, end;
};

LADDER_INLINE Share share_of(const Table& table, int block) {
  int low = 0;
  for (int high = table.count; high - low > 1;) {
    const int middle = (low + high) / 2;
    (table.first_block[middle] <= block ? low : high) = middle;
  }
  const std::int64_t begin = (block - table.first_block[low]) * kBlockElements;
  const std::int64_t size = table.slots[low].size;
  return {low, begin, size - begin < kBlockElements ? size : begin + kBlockElements};
}
// [/table]

// Puts every slot, empty ones too, in exactly one table.
// Throws std::invalid_argument for a tensor that no grid can cover.
std::vector<Table> plan_launches(std::span<const Slot> slots);

}  // namespace ladder::detail
