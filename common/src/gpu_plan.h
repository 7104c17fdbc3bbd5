// Launch planning: which block of which launch takes which elements. Plain C++, tested alone.
#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "ladder/inline.h"

namespace ladder::detail {

inline constexpr int kBlockThreads = 256;
inline constexpr int kMaxBlocks = (1 << 24) - 1;  // HIP counts a grid's threads in 32 bits

// What a table may take of a kernel's arguments, which have 32 KB since CUDA 12.1 and else 4 KB.
#if defined(__HIP__) || (__CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0)
constexpr int kTableBytes = 3500;
#else
constexpr int kTableBytes = 30000;
#endif

// A block's work: the elements [begin, end) of one item.
struct Share {
  int item;
  std::int64_t begin, end;
};

// The tensors of one launch: any `Item` with a `size`. It travels as a kernel argument, which needs
// no device memory and is recorded whole by a graph.
template <class Item, std::int64_t kElements>
struct Table {
  static constexpr std::int64_t kBlockElements = kElements;
  static constexpr int kItems = kTableBytes / (sizeof(Item) + sizeof(int));
  Item items[kItems];
  int first_block[kItems + 1];  // item i has the blocks from first_block[i] to first_block[i + 1]
  int count;

  LADDER_INLINE int blocks() const { return first_block[count]; }

  LADDER_INLINE Share share_of(int block) const {
    int low = 0;
    for (int high = count; high - low > 1;) {
      const int middle = (low + high) / 2;
      (first_block[middle] <= block ? low : high) = middle;
    }
    const std::int64_t begin = (block - first_block[low]) * kBlockElements;
    const std::int64_t size = items[low].size;
    return {low, begin, size - begin < kBlockElements ? size : begin + kBlockElements};
  }
};

// Puts every item, empty ones too, in exactly one table.
// Throws std::invalid_argument for a tensor that no grid can cover.
template <class Table, class Item>
std::vector<Table> plan_launches(std::span<const Item> items) {
  constexpr std::int64_t kMaxElements = kMaxBlocks * Table::kBlockElements;
  std::vector<Table> tables;
  tables.reserve(items.size() / Table::kItems + 1);
  for (const Item& item : items) {
    if (item.size > kMaxElements) {
      throw std::invalid_argument("a tensor has " + std::to_string(item.size) +
                                  " elements, but a launch covers at most " +
                                  std::to_string(kMaxElements) + "; split it");
    }
    const auto blocks =
        static_cast<int>((item.size + Table::kBlockElements - 1) / Table::kBlockElements);
    const auto fits = [&](const Table& table) {
      return table.count < Table::kItems && table.blocks() + blocks <= kMaxBlocks;
    };
    if (tables.empty() || !fits(tables.back())) tables.emplace_back();
    Table& table = tables.back();
    table.items[table.count] = item;
    table.first_block[table.count + 1] = table.blocks() + blocks;
    ++table.count;
  }
  return tables;
}

}  // namespace ladder::detail
