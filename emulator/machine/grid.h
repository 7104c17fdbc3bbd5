// The state of one launch that all its blocks share.
#pragma once

#include <set>
#include <tuple>

#include "checks/races.h"
#include "machine/launch.h"
#include "profile/profile.h"

namespace emulator::machine {

// A stretch of memory that an access must stay inside: an allocation, a tensor or a variable.
struct Region {
  std::uint64_t begin = 0, size = 0;  // as generic addresses
  std::byte* bytes = nullptr;
  std::uint64_t lane_stride = 0;     // in local memory, each lane has its own copy
  checks::Shadow* shadow = nullptr;  // none where threads cannot race
  Space space = Space::kGlobal;

  bool contains(std::uint64_t address, std::uint64_t count) const {
    return count <= size && address - begin <= size - count;
  }
  std::byte* at(std::uint64_t address, int lane) const {
    return bytes + (address - begin) + lane * lane_stride;
  }
};

class Grid {
 public:
  explicit Grid(const Launch& launch);
  void run();

  // "by thread (5, 0, 0) of block (1, 0, 0) at kernel.cu:7"
  std::string who(std::uint64_t block, std::uint32_t thread, const Instruction& where) const;
  // Whether this is the first finding of its kind between the lines of these two instructions.
  bool is_first(int kind, const Instruction& a, const Instruction& b);

  const Launch& launch;
  const Kernel& kernel;
  std::vector<std::byte> parameters;
  checks::HappensBefore order;
  checks::RaceChecker races;
  std::optional<profile::Profile> profile;

  // The global memory that has been touched, by its first address.
  struct Touched {
    Region region;
    std::unique_ptr<checks::Shadow> shadow;
  };
  std::map<std::uint64_t, Touched> touched;
  std::vector<Region> last_region;  // of each instruction, which mostly uses the same one again
  // Each barrier and store that has been examined for whether the store comes after it.
  std::set<std::pair<const Instruction*, const Instruction*>> examined;

  std::uint64_t instructions = 0;  // of all warps. It is also what clock() reads
  std::uint64_t last_change = 0;   // its value when memory last changed, or a block ended
  bool has_spun = false;           // a warp has found itself waiting for another

 private:
  void report(const checks::Hazard& hazard);
  std::string who(checks::Stamp stamp) const;

  using Line = std::pair<int, std::uint32_t>;  // a file and a line, or -1 and an instruction
  std::set<std::tuple<int, Line, Line>> found_;
  int reports_ = 0;
};

}  // namespace emulator::machine
