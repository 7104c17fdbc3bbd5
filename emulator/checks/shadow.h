// Shadow memory: for each address, who wrote it last and who has read it since.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "checks/happens_before.h"

namespace emulator::checks {

enum class AccessKind : std::uint8_t {
  kPlain,
  kAtomic,
  // An atomic that is commonly preceded by a plain look at the same address, such as the first
  // guess of a compare-and-swap loop. Also a volatile store.
  kGuessedAtomic,
};

// One access in 64 bits.
class Stamp {
 public:
  // The time of a cp.async that nobody has waited for: later than everything.
  static constexpr Time kInFlight = ~Time{0};
  static constexpr std::uint32_t kMostInstructions = 1 << 24;

  Stamp() = default;
  Stamp(Time time, std::uint32_t instruction, AccessKind kind)
      : bits_(std::uint64_t{time} << 32 | instruction << 8 | static_cast<unsigned>(kind) << 5) {}

  Stamp in_lane(int lane) const {
    Stamp made = *this;
    made.bits_ |= static_cast<unsigned>(lane);
    return made;
  }
  Time time() const { return static_cast<Time>(bits_ >> 32); }
  std::uint32_t instruction() const { return static_cast<std::uint32_t>(bits_) >> 8; }
  AccessKind kind() const { return static_cast<AccessKind>(bits_ >> 5 & 7); }
  int lane() const { return static_cast<int>(bits_ & 31); }

 private:
  std::uint64_t bits_ = 0;
};

// Two reads are kept, by different threads, so that a write finds one that is not its own.
struct Cell {
  Stamp write, last_read, other_read;
};

// A page's cells are as wide as the narrowest access that it has had.
class Shadow {
 public:
  static constexpr int kLogPageBytes = 12;
  static constexpr std::uint64_t kPageBytes = 1 << kLogPageBytes;

  Shadow(std::uint64_t begin, std::uint64_t end)
      : first_page_(begin / kPageBytes), pages_(end / kPageBytes - first_page_ + 1) {}

  // The cells of 2^log_bytes bytes at `address`, which is a multiple of that.
  std::span<Cell> cells(std::uint64_t address, int log_bytes) {
    Page& page = pages_[address / kPageBytes - first_page_];
    if (page.log_cell_bytes > log_bytes) [[unlikely]] {
      narrow(page, log_bytes);
    }
    return {&page.cells[address % kPageBytes >> page.log_cell_bytes],
            std::size_t{1} << (log_bytes - page.log_cell_bytes)};
  }

  bool starts_as_zeros = false;  // so it may be read before it is written

 private:
  struct Page {
    std::vector<Cell> cells;
    int log_cell_bytes = kLogPageBytes;
  };

  [[gnu::noinline]] static void narrow(Page& page, int log_bytes) {
    std::vector<Cell> cells(kPageBytes >> log_bytes);
    for (std::size_t i = 0; i < cells.size() && !page.cells.empty(); ++i) {
      cells[i] = page.cells[i >> (page.log_cell_bytes - log_bytes)];
    }
    page = {std::move(cells), log_bytes};
  }

  std::uint64_t first_page_;
  std::vector<Page> pages_;
};

}  // namespace emulator::checks
