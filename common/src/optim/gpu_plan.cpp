// Packs tensors into launch tables.
#include "gpu_plan.h"

#include <stdexcept>
#include <string>

namespace ladder::detail {

static_assert(sizeof(Table) + sizeof(Options) <= 4096 - 256, "HIP adds arguments of its own");

std::vector<Table> plan_launches(std::span<const Slot> slots) {
  constexpr std::int64_t kMaxElements = kMaxBlocks * kBlockElements;
  std::vector<Table> tables;
  tables.reserve(slots.size() / Table::kSlots + 1);
  for (const Slot& slot : slots) {
    if (slot.size > kMaxElements) {
      throw std::invalid_argument("step: a tensor has " + std::to_string(slot.size) +
                                  " elements, but a launch covers at most " +
                                  std::to_string(kMaxElements) + "; split it into several slots");
    }
    const auto blocks = static_cast<int>((slot.size + kBlockElements - 1) / kBlockElements);
    const auto fits = [&](const Table& table) {
      return table.count < Table::kSlots && table.first_block[table.count] + blocks <= kMaxBlocks;
    };
    if (tables.empty() || !fits(tables.back())) tables.emplace_back();
    Table& table = tables.back();
    table.slots[table.count] = slot;
    table.first_block[table.count + 1] = table.first_block[table.count] + blocks;
    ++table.count;
  }
  return tables;
}

}  // namespace ladder::detail
