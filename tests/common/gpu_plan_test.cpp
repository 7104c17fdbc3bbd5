// The launch planner, alone: its blocks cover each element once. No memory is involved.
#include "gpu_plan.h"

#include "support.h"

namespace ladder::detail {
namespace {

constexpr std::int64_t kBlockElements = 8192;
using Table = detail::Table<Slot, kBlockElements>;

std::vector<Table> plan(std::span<const Slot> slots) { return plan_launches<Table>(slots); }

std::vector<Table> check_coverage(const std::vector<std::int64_t>& sizes) {
  std::vector<Slot> slots(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) slots[i].size = sizes[i];
  const std::vector<Table> tables = plan(slots);

  // A tensor's shares must follow each other with no gap and no overlap, up to its size.
  std::vector<std::int64_t> covered(sizes.size());
  std::size_t first_slot = 0;
  for (const Table& table : tables) {
    EXPECT_GE(table.count, 1);
    EXPECT_LE(table.count, Table::kItems);
    EXPECT_LE(table.first_block[table.count], kMaxBlocks);
    for (int block = 0; block < table.first_block[table.count]; ++block) {
      const Share share = table.share_of(block);
      std::int64_t& done = covered.at(first_slot + share.item);
      if (share.begin != done || share.end <= done || share.end - done > kBlockElements) {
        ADD_FAILURE() << "block " << block << " has " << share.begin << " to " << share.end;
        return tables;
      }
      done = share.end;
    }
    first_slot += table.count;
  }
  EXPECT_EQ(first_slot, sizes.size());
  EXPECT_EQ(covered, sizes);
  return tables;
}

TEST(GpuPlan, SizesAroundABlock) {
  check_coverage({});
  check_coverage({0});
  check_coverage({0, 1, 0, 0, kBlockElements - 1, kBlockElements, kBlockElements + 1, 0});
}

TEST(GpuPlan, CountsAroundATable) {
  for (const int count : {Table::kItems - 1, Table::kItems, Table::kItems + 1}) {
    EXPECT_EQ(check_coverage(std::vector<std::int64_t>(count, 5)).size(),
              count > Table::kItems ? 2U : 1U);
  }
}

TEST(GpuPlan, ThousandsOfTensors) {
  std::mt19937 random(2);
  std::vector<std::int64_t> sizes(5000);
  for (auto& size : sizes)
    size = random() % 4 == 0 ? 0 : static_cast<std::int64_t>(random() % 100000);
  check_coverage(sizes);
}

TEST(GpuPlan, PastTwoToTheThirtyOne) {
  check_coverage({3, (1LL << 31) - 1, 1LL << 31, (1LL << 31) + 1, (1LL << 32) + 7, 3});
}

TEST(GpuPlan, AFullGridStartsAnotherLaunchAndAnOverfullOneIsRefused) {
  constexpr std::int64_t kMost = kMaxBlocks * kBlockElements;
  const Slot fits[] = {{.size = kMost}, {.size = 1}};
  EXPECT_EQ(plan(fits).size(), 2U);
  const Slot too_large[] = {{.size = kMost + 1}};
  EXPECT_THROW(plan(too_large), std::invalid_argument);
}

}  // namespace
}  // namespace ladder::detail
