// See block.h.
#include "machine/block.h"

#include "checks/report.h"
#include "machine/fault.h"
#include "machine/load.h"

namespace emulator::machine {
namespace {

constexpr int kDivergentBarrier = -1;  // a kind of finding, beside those of checks::Hazard

// Whether `later` comes after `earlier` without a loop being run again.
bool follows(const Instruction& earlier, const Instruction& later) {
  if (earlier.code != later.code || later.id < earlier.id) return false;
  const std::vector<Instruction>& all = earlier.code->instructions;
  std::vector<bool> is_reached(all.size());
  is_reached[&earlier - all.data()] = true;
  for (const Instruction* at = &earlier; at != &later; ++at) {
    if (!is_reached[at - all.data()]) continue;
    for (const int target : at->targets) is_reached[target] = true;
    const bool leaves =
        !at->targets.empty() || at->flow == Flow::kReturn || at->flow == Flow::kExit;
    if (at->is_guarded || !leaves) is_reached[at->next] = true;
  }
  return is_reached[&later - all.data()];
}

}  // namespace

Block::Block(Grid& grid)
    : grid(grid),
      // A card leaves the last block's values there. These are NaN as any kind of float.
      shared_bytes_(grid.kernel.dynamic_shared_offset + grid.launch.dynamic_shared_bytes,
                    std::byte{0xFF}) {
  std::vector<Placed> places = grid.kernel.shared;
  places.push_back({grid.kernel.dynamic_shared_offset, grid.launch.dynamic_shared_bytes});
  for (const Placed& place : places) {
    const std::uint64_t begin = window_of(Space::kShared) + place.offset;
    shared.push_back({begin, place.size, shared_bytes_.data() + place.offset, 0,
                      &shadows_.emplace_back(begin, begin + place.size), Space::kShared});
    shadows_.back().starts_as_zeros = place.variable == &reserved_shared();
  }
  for (std::uint32_t first = 0; first < grid.launch.block.volume(); first += kLanes) {
    warps_.emplace_back(*this, first / kLanes);
  }
}

void Block::start(std::uint32_t index) {
  clock = {index, grid.order.now(), grid.order.now()};
  instructions = 0;
  barriers_ = {};
  for (const Region& region : shared) {
    if (region.shadow->starts_as_zeros) std::memset(region.bytes, 0, region.size);
  }
  for (Warp& warp : warps_) warp.start();
}

bool Block::run() {
  for (;;) {
    bool has_ended = true, has_yielded = false;
    was_released_ = false;
    for (Warp& warp : warps_) {
      has_yielded |= warp.run();
      has_ended &= warp.alive() == 0;
    }
    if (has_ended) return true;
    for (std::uint32_t number = 0; number < kBarriers; ++number) try_release(number);
    if (has_yielded) return false;
    if (!was_released_) report_deadlock();
  }
}

void Block::arrive(Warp& warp, const Instruction& instruction) {
  const int lane = first_lane(warp.active);
  const std::uint32_t number = warp.barrier_number(instruction, lane);
  const std::uint32_t threads = instruction.barrier.has_threads
                                    ? warp.get<std::uint32_t>(instruction.barrier.threads, lane)
                                    : 0;
  if (number >= kBarriers || threads % kLanes != 0) {
    warp.fail(Fault::kOther, lane,
              "bad barrier: its number must be below 16, and its threads a multiple of 32");
  }
  if (threads != 0) try_release(number);  // it may be full already, and these the next to use it
  BarrierState& barrier = barriers_[number];
  if (barrier.first == nullptr) {
    barrier.first = &instruction;
    barrier.first_thread = warp.index * kLanes + lane;
    barrier.threads = threads;
  } else if (barrier.first != &instruction && instruction.barrier.is_aligned && threads == 0 &&
             grid.is_first(kDivergentBarrier, *barrier.first, instruction)) {
    report_divergence(barrier, "another barrier is reached " + warp.who(lane));
  }
  barrier.arrived[warp.index] |= warp.active;
  if (instruction.offered) {
    barrier.tally.threads += std::popcount(warp.active);
    barrier.tally.votes += std::popcount(warp.active & warp.lanes_where_true(*instruction.offered));
  }
}

void Block::try_release(std::uint32_t number) {
  BarrierState& barrier = barriers_[number];
  if (barrier.first == nullptr) return;
  // A card counts whole warps, and does not wait for threads that have exited.
  std::uint32_t arrived = 0, alive = 0;
  for (const Warp& warp : warps_) {
    const Mask here = barrier.arrived[warp.index];
    arrived += here != 0 && (warp.alive() & ~here) == 0 ? kLanes : 0;
    alive += (warp.alive() | here) != 0 ? kLanes : 0;
  }
  if (arrived < (barrier.threads == 0 ? alive : barrier.threads)) return;
  if (barrier.threads == 0) check_skipped(barrier);
  order_accesses(barrier);
  tally = barrier.tally;
  for (Warp& warp : warps_) warp.leave_barrier(number);
  barrier = {};
  was_released_ = true;
}

void Block::order_accesses(const BarrierState& barrier) {
  checks::HappensBefore& order = grid.order;
  const bool is_whole_block = barrier.threads == 0;
  checks::Node joined = 0;
  for (Warp& warp : warps_) {
    if (barrier.arrived[warp.index] == 0) continue;
    joined = order.join(joined, is_whole_block ? warp.clock.acquired : order.release(warp.clock));
    warp.clock.segment = 0;
  }
  for (Warp& warp : warps_) {
    if (barrier.arrived[warp.index] != 0) warp.clock.acquired = joined;
  }
  if (is_whole_block) clock.last_barrier = order.now();
}

// A thread may return before a barrier. One that went round it, and did the work that comes after
// it, did so without waiting for the others.
void Block::check_skipped(const BarrierState& barrier) {
  for (Warp& warp : warps_) {
    for_lanes(warp.stored & ~warp.alive(), [&](int lane) {
      const Instruction& store = *grid.kernel.instructions[warp.last_store[lane]];
      if (store.statement->is_merged) return;  // perhaps with a store before a return
      if (!grid.examined.emplace(barrier.first, &store).second) return;
      if (follows(*barrier.first, store) &&
          grid.is_first(kDivergentBarrier, *barrier.first, store)) {
        report_divergence(
            barrier, "it is skipped " + grid.who(clock.index, warp.index * kLanes + lane, store));
      }
    });
    warp.stored = 0;
  }
}

void Block::report_divergence(const BarrierState& barrier, const std::string& other) {
  checks::report("divergent barrier: the threads of a block must all reach the same one\n  in " +
                 grid.kernel.name() + "\n  it is reached " +
                 grid.who(clock.index, barrier.first_thread, *barrier.first) + "\n  " + other);
}

void Block::report_deadlock() {
  std::string text =
      "divergent barrier: threads wait for others that will never come\n  in " + grid.kernel.name();
  std::set<const Instruction*> listed;
  for (const Warp& warp : warps_) {
    for (const auto& [instruction, lane] : warp.waiting()) {
      if (!listed.insert(instruction).second) continue;
      text.append("\n  ").append(instruction->statement->full_name()).append(" is reached ");
      text += grid.who(clock.index, warp.index * kLanes + lane, *instruction);
    }
  }
  throw Fault(Fault::kHang, text);
}

}  // namespace emulator::machine
