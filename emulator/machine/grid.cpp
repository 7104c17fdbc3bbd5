// See grid.h and launch.h.
#include "machine/grid.h"

#include <cfenv>
#include <limits>
#include <sstream>

#include "checks/report.h"
#include "checks/source_lines.h"
#include "machine/block.h"
#include "machine/fault.h"

namespace emulator::machine {
namespace {

constexpr int kMostReports = 5;  // for one launch: one missing barrier makes many races

// The host's thread may be rounding otherwise, or flushing denormals.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultArithmetic() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace

void run(const Launch& launch) {
  const DefaultArithmetic arithmetic;
  if (launch.grid.volume() > std::numeric_limits<std::uint32_t>::max()) {
    throw Fault(Fault::kOther, "a grid of " + launch.grid.text() + " is too large to emulate");
  }
  Grid(launch).run();
}

Grid::Grid(const Launch& launch)
    : launch(launch),
      kernel(*launch.kernel),
      parameters(launch.parameters),
      races(order, [this](const checks::Hazard& hazard) { report(hazard); }),
      profile(profile::Profile::if_wanted(launch)),
      last_region(kernel.instructions.size()) {}

// Blocks run one after another. Only while those that have begun are waiting for something do more
// begin, up to as many as the card holds.
void Grid::run() {
  const std::size_t capacity = launch.resident_blocks();
  std::vector<std::unique_ptr<Block>> resident, spare;
  std::uint64_t next = 0;
  std::size_t wanted = 1;
  for (int round = 1; next < launch.grid.volume() || !resident.empty(); ++round) {
    while (resident.size() < wanted && next < launch.grid.volume()) {
      if (spare.empty()) spare.push_back(std::make_unique<Block>(*this));
      resident.push_back(std::move(spare.back()));
      spare.pop_back();
      resident.back()->start(static_cast<std::uint32_t>(next++));
    }
    const std::uint64_t began = instructions;
    has_spun = false;
    for (std::unique_ptr<Block>& block : resident) {
      if (!block->run()) continue;
      spare.push_back(std::move(block));
      last_change = instructions;
    }
    std::erase(resident, nullptr);
    // A warp that spins may keep changing memory, for example to count its tries.
    const bool is_stuck = has_spun && (last_change <= began || round % 16 == 0);
    wanted = is_stuck ? std::clamp<std::size_t>(2 * resident.size(), 1, capacity) : 1;
    round %= 16;
  }
  if (profile) profile->record();
}

std::string Grid::who(std::uint64_t block, std::uint32_t thread, const Instruction& where) const {
  return "by thread " + launch.block.at(thread).text() + " of block " +
         launch.grid.at(block).text() + " at " + kernel.source_line(*where.statement);
}

std::string Grid::who(checks::Stamp stamp) const {
  const checks::Segment& segment = order.segment(stamp.time());
  return who(segment.block, segment.warp * kLanes + stamp.lane(),
             *kernel.instructions[stamp.instruction()]);
}

bool Grid::is_first(int kind, const Instruction& a, const Instruction& b) {
  // An unrolled loop has many instructions for one line.
  const auto line = [&](const Instruction& instruction) -> Line {
    const int location = instruction.statement->location;
    if (location < 0) return {-1, instruction.id};
    const ptx::Location& place = kernel.program->module->locations[location];
    return {place.file, place.line};
  };
  const Line first = line(a), second = line(b);
  return found_.emplace(kind, std::min(first, second), std::max(first, second)).second;
}

void Grid::report(const checks::Hazard& hazard) {
  using checks::Hazard;
  const Instruction& later = *kernel.instructions[hazard.later.instruction()];
  const bool has_earlier = hazard.kind != Hazard::kNeverWritten;
  const Instruction& earlier =
      has_earlier ? *kernel.instructions[hazard.earlier.instruction()] : later;
  const bool is_race = has_earlier && hazard.kind != Hazard::kNotAwaited;
  if (reports_ == kMostReports || !is_first(is_race ? 0 : hazard.kind, earlier, later)) return;

  const std::string in_kernel = "\n  in " + kernel.name();
  if (hazard.kind == Hazard::kNeverWritten) {
    if (checks::is_in_cub(*kernel.program->module, *later.statement)) return;
    checks::report(
        "uninitialised shared memory: it is read before it is written" + in_kernel + "\n  read " +
        who(hazard.later) +
        "\n  If another thread writes it, a __syncthreads() is missing between the two.");
  } else if (hazard.kind == Hazard::kNotAwaited) {
    checks::report("shared memory is used before its cp.async was awaited" + in_kernel +
                   "\n  the copy starts at " + kernel.source_line(*earlier.statement) +
                   "\n  used " + who(hazard.later));
  } else {
    const checks::Segment& a = order.segment(hazard.earlier.time());
    const checks::Segment& b = order.segment(hazard.later.time());
    const char* cure =
        a.block != b.block ? "Blocks run in any order: use an atomic, or two launches."
        : a.warp != b.warp ? "Put a __syncthreads() between the two, or use an atomic."
                           : "Put a __syncthreads() or a __syncwarp() between the "
                             "two, or use an atomic.";
    std::ostringstream text;
    text << "race on " << (hazard.is_shared ? "shared" : "global") << " memory "
         << (a.block != b.block ? "between blocks" : "within a block") << in_kernel << "\n  "
         << (hazard.kind == Hazard::kWriteAfterRead ? "read " : "written ") << who(hazard.earlier)
         << "\n  " << (hazard.kind == Hazard::kReadAfterWrite ? "read " : "written ")
         << who(hazard.later) << "\n  " << cure;
    checks::report(text.str());
  }
  ++reports_;
}

}  // namespace emulator::machine
