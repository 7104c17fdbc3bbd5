// See happens_before.h.
#include "checks/happens_before.h"

namespace emulator::checks {
namespace {

using machine::Warp;

// The agents of a clock: each warp of a block, each warp's copies, and the block's barriers.
std::uint64_t agent_of(const Segment& segment) {
  return std::uint64_t{segment.block} << 7 | segment.warp;
}
std::uint64_t agent_of(const Warp& warp) {
  return std::uint64_t{warp.block.index} << 7 | warp.index;
}
std::uint64_t copies_by(std::uint64_t warp) { return warp | kLanes; }
std::uint64_t barriers_of(std::uint32_t block) { return std::uint64_t{block} << 7 | 2 * kLanes; }
// And the async proxy's. `number` is a warp's agent, or counts the phased barriers.
std::uint64_t async_agent(machine::Completion completion, std::uint64_t number) {
  if (completion == machine::Completion::kProducts) number -= number % kWarpsInGroup;
  return (static_cast<std::uint64_t>(completion) + 1) << 56 | number;
}

// Flags in shared memory are kept with the block that it belongs to.
const machine::Block& home_of(const machine::Access& access) {
  return access.region.block != nullptr ? *access.region.block : access.warp.block;
}

bool is_flag(const machine::Access& access) {
  return access.agent != machine::Agent::kAsync && !access.warp.instruction().is_on_mbarrier;
}

// How many of the scopes an access or a fence reaches, from the narrowest.
int scopes_of(machine::Ordering ordering) {
  return ordering.scope == machine::Scope::kBlock ? 1 : 2;
}
int scopes_of(const machine::Access& access) {
  return access.region.space == ptx::Space::kShared ? 1 : scopes_of(access.ordering);
}

// Calls visit(lanes, address) for each lane, or once for all if they have one address.
template <class F>
void for_flags(const machine::Footprint& footprint, F visit) {
  if (footprint.shape == machine::Footprint::kWord) return visit(footprint.lanes, footprint.low);
  for_lanes(footprint.lanes, [&](int lane) { visit(bit_of(lane), footprint.address(lane)); });
}

}  // namespace

HappensBefore::HappensBefore(machine::Events& events) {
  using namespace machine;
  events.subscribe<BlockStarted, Fence, LanesMet, Converged, CopiesCommitted, CopiesAwaited,
                   PhasesBegun, PhaseEnded, Arrived, CopiesTied, PhaseSeen, AsyncBegun,
                   GroupCommitted, GroupsAwaited, ProxyFence, BarrierReached, BarrierReleased>(
      *this);
}

Time HappensBefore::begin_segment(const Warp& warp, std::size_t copy) {
  if (now() == ~Time{0} || copy >> 27 != 0) {
    throw machine::Fault(
        machine::Fault::kOther,
        "the launch synchronises too often to be checked\n  Test with a smaller problem.");
  }
  segments_.push_back({warp.block.index, warp.index, static_cast<std::uint32_t>(copy)});
  return now() - 1;
}

HappensBefore::WarpCopies& HappensBefore::copies_of(const Warp& warp) {
  std::vector<WarpCopies>& copies = blocks_[warp.block].copies;
  copies.resize(warp.block.warps.size());
  return copies[warp.index];
}

Time HappensBefore::time_of_copy(const Warp& warp) {
  constexpr std::size_t kMostPending = 1024;  // copies that an mbarrier tracks are never waited for
  WarpCopies& own = copies_of(warp);
  if (own.segment == 0) {
    own.segment = begin_segment(warp, copies_.size());
    own.pending.emplace_back(copies_.size(), own.groups);
    if (own.pending.size() > kMostPending) own.pending.pop_front();
    copies_.emplace_back();
  }
  copies_[segments_[own.segment].copy].pending |= warp.active;
  return own.segment;
}

// Which lane moves which part of a matrix is no concern of the program's. So such an access is over
// when any of its lanes has gone on, and two by one warp are in order.
HappensBefore::Relation HappensBefore::relation(Stamp earlier, const machine::Instruction& made_by,
                                                const Warp& warp, int lane) {
  const Relation strictly = by_the_model(earlier, warp, lane);
  if (strictly != kUnordered) return strictly;
  const bool was_matrix = made_by.flow == machine::Flow::kWholeWarp && !made_by.is_async,
             is_matrix = warp.instruction().flow == machine::Flow::kWholeWarp;
  if (agent_of(segments_[earlier.time]) == agent_of(warp)) {
    if (was_matrix && is_matrix) return kOrdered;
    if (!is_in_flight(earlier) && earlier.time < blocks_[warp.block].warps[warp.index].converged)
      return kOnlyConverged;
  } else {
    for (int other = 0; was_matrix && other < kLanes; ++other) {
      if (by_the_model(earlier.in_lane(other), warp, lane) == kOrdered) return kOrdered;
    }
  }
  for (int other = 0; is_matrix && other < kLanes; ++other) {
    if (by_the_model(earlier, warp, other) == kOrdered) return kOnlyConverged;
  }
  return kUnordered;
}

// When it has become a part of its own thread's work.
Time HappensBefore::end_of(Stamp stamp) const {
  const Segment& by = segments_[stamp.time];
  return !by.is_copy() ? stamp.time : is_in_flight(stamp) ? ~Time{0} : copies_[by.copy].awaited;
}

bool HappensBefore::covers(const Clock& clock, Stamp earlier) const {
  if (const Async* const async = async_of(earlier))
    return async->number <= clock.at(async->agent, async->lane);
  const Segment& by = segments_[earlier.time];
  const Time done = end_of(earlier);
  return done < clock.at(agent_of(by), earlier.lane) || done < clock.at(barriers_of(by.block)) ||
         (by.is_copy() && earlier.time < clock.at(copies_by(agent_of(by)), earlier.lane));
}

bool HappensBefore::is_known_to(Stamp earlier, const machine::Block& block) {
  return std::ranges::any_of(block.warps, [&](const Warp& warp) {
    return lanes_where([&](int lane) { return by_the_model(earlier, warp, lane) == kOrdered; }) !=
           0;
  });
}

HappensBefore::Relation HappensBefore::by_the_model(Stamp earlier, const Warp& warp, int lane) {
  const Segment& by = segments_[earlier.time];
  const BlockState& block = blocks_[warp.block];
  const WarpState& state = block.warps[warp.index];
  const Time done = end_of(earlier);
  if (by.block == warp.block.index && done < block.last_barrier) return kOrdered;
  if (agent_of(by) == agent_of(warp) && done != ~Time{0} &&
      (std::cmp_equal(+earlier.lane, lane) || done < state.synced ||
       (state.pairs && done < (*state.pairs)[lane][earlier.lane]))) {
    return kOrdered;
  }
  const auto has_it = [&](const Clock& clock) { return covers(clock, earlier); };
  const Knowledge& own = state.lanes ? state.lanes->known[lane] : block.common;
  if (has_it(own.acquired) || has_it(block.common.acquired)) return kOrdered;
  return std::ranges::any_of(block.common.seen, has_it) || std::ranges::any_of(own.seen, has_it)
             ? kOnlySeen
             : kUnordered;
}

bool HappensBefore::have_met_since(Stamp earlier, const Warp& warp, int lane) {
  const WarpState& state = blocks_[warp.block].warps[warp.index];
  return agent_of(segments_[earlier.time]) == agent_of(warp) && earlier.time < state.met &&
         has_lane(state.met_lanes, lane) && has_lane(state.met_lanes, earlier.lane);
}

bool HappensBefore::has_observed(Stamp write, const machine::Block& block, std::uint64_t address) {
  const auto& observed = blocks_[block].observed;
  const auto found = observed.find(address);
  return found != observed.end() && write.time < found->second;
}

HappensBefore::Lanes& HappensBefore::lanes_of(const Warp& warp) {
  std::unique_ptr<Lanes>& lanes = blocks_[warp.block].warps[warp.index].lanes;
  if (!lanes) lanes = std::make_unique<Lanes>();
  return *lanes;
}

void HappensBefore::join(Clock& into, const Clock& other) {
  if (!other || into == other) return;
  Join& recent = recent_joins_[(into.hash() + 3 * other.hash()) % recent_joins_.size()];
  if (recent.a != into || recent.b != other) recent = {into, other, into.joined(other)};
  into = recent.both;
}

void HappensBefore::merge(Knowledge& into, const Knowledge& other) {
  join(into.acquired, other.acquired);
  for (const int scope : {0, 1}) {
    join(into.seen[scope], other.seen[scope]);
    join(into.released[scope], other.released[scope]);
  }
}

// What these lanes know between them, beside what their whole block does.
HappensBefore::Knowledge HappensBefore::pooled(const Warp& warp, Mask lanes) {
  Knowledge all;
  const WarpState& state = blocks_[warp.block].warps[warp.index];
  if (!state.lanes) return all;
  for_lanes(lanes, [&](int lane) { merge(all, state.lanes->known[lane]); });
  for (const int scope : {0, 1}) {
    PerLane<Time> own{};
    for_lanes(lanes, [&](int lane) { own[lane] = state.lanes->fenced[scope][lane]; });
    if (own != PerLane<Time>{}) join(all.released[scope], {agent_of(warp), own});
  }
  return all;
}

// What barriers and __syncwarp() have put before these lanes. It ends the warp's segment.
Clock HappensBefore::history(const Warp& warp, Mask lanes, bool with_own_work) {
  BlockState& block = blocks_[warp.block];
  WarpState& state = block.warps[warp.index];
  state.segment = 0;
  PerLane<Time> times;
  times.fill(state.synced);
  for_lanes(lanes, [&](int lane) {
    for (int other = 0; state.pairs && other < kLanes; ++other) {
      times[other] = std::max(times[other], (*state.pairs)[lane][other]);
    }
    if (with_own_work) times[lane] = now();
  });
  Clock clock(agent_of(warp), times);
  if (block.last_barrier != block.start)
    clock = clock.joined({barriers_of(warp.block.index), block.last_barrier});
  join(clock, block.common.acquired);
  return clock;
}

// All that these lanes pass on at a barrier, or with a write that releases.
HappensBefore::Knowledge HappensBefore::handed_over(const Warp& warp, Mask lanes) {
  Knowledge all = pooled(warp, lanes);
  join(all.acquired, history(warp, lanes, true));
  return all;
}

void HappensBefore::note_write(const machine::Access& access, bool is_atomic) {
  if (!is_flag(access)) return;
  const Warp& warp = access.warp;
  BlockState& block = blocks_[warp.block];
  Flags& near = blocks_[home_of(access)].flags;
  if (Signal& signal = signals_[warp.block.index];
      access.region.space == ptx::Space::kGlobal && signal.after_barrier != block.last_barrier) {
    signal = {block.last_barrier, warp.grid.instructions};
  }
  const bool has_fenced = block.warps[warp.index].lanes || block.common.released[0];
  if (!has_fenced && !access.ordering.releases() && (is_atomic || (flags_.empty() && near.empty())))
    return;
  for_flags(access.footprint, [&](Mask lanes, std::uint64_t address) {
    Knowledge known = access.ordering.releases() ? handed_over(warp, lanes) : pooled(warp, lanes);
    merge(known, block.common);
    for (int scope = 0; scope < scopes_of(access); ++scope) {
      const Clock& released = access.ordering.releases() ? known.acquired : known.released[scope];
      Flags& flags = scope == 0 ? near : flags_;
      // An atomic carries on what earlier writes have released, and a store starts afresh.
      if (!is_atomic) flags.erase(address);
      if (released) join(flags[address], released);
    }
  });
}

void HappensBefore::note_read(const machine::Access& access) {
  const machine::Fate& fate = access.warp.instruction().result;
  BlockState& block = blocks_[access.warp.block];
  if ((!fate.is_used && !access.ordering.acquires()) || !is_flag(access)) return;
  // With -G, a flag's value goes through the stack on its way to the test, which hides that.
  const bool is_kept_for_a_test = fate.is_stored &&
                                  access.ordering.order == machine::Order::kRelaxed &&
                                  access.warp.instruction().statement->opcode == "ld";
  for_flags(access.footprint, [&](Mask lanes, std::uint64_t address) {
    if (fate.is_compared) block.observed[address] = now();
    if (fate.is_compared || is_kept_for_a_test)
      block.last_observation = access.warp.grid.instructions;
    for (int scope = 0; scope < scopes_of(access); ++scope) {
      const Flags& flags = scope == 0 ? blocks_[home_of(access)].flags : flags_;
      const auto flag = flags.find(address);
      if (flag == flags.end()) continue;
      for_lanes(lanes, [&](int lane) {
        Knowledge& known = lanes_of(access.warp).known[lane];
        join(access.ordering.acquires() ? known.acquired : known.seen[scope], flag->second);
      });
    }
  });
}

void HappensBefore::on(const machine::BlockStarted& event) {
  BlockState& block = blocks_.of_new(event.block);
  block.start = block.last_barrier = now();
  signals_.resize(std::max<std::size_t>(signals_.size(), event.block.index + 1));
  block.last_observation = 0;
  block.copies.clear();
  block.warps.clear();
  block.warps.resize(event.block.warps.size());
  block.common = {};
  if (!block.flags.empty()) block.flags = {};
  if (!block.observed.empty()) block.observed = {};
  for (Knowledge& arrived : block.arrived) {
    if (arrived.acquired) arrived = {};
  }
}

void HappensBefore::on(const machine::Fence& event) {
  const Warp& warp = event.warp;
  const machine::Ordering ordering = warp.instruction().ordering;
  const Knowledge& common = blocks_[warp.block].common;
  const Clock before = history(warp, warp.active, false);
  Lanes& lanes = lanes_of(warp);
  for_lanes(warp.active, [&](int lane) {
    Knowledge& known = lanes.known[lane];
    for (int scope = 0; ordering.acquires() && scope < scopes_of(ordering); ++scope) {
      join(known.acquired, std::exchange(known.seen[scope], {}));
      join(known.acquired, common.seen[scope]);
    }
    Clock snapshot = known.acquired;
    join(snapshot, before);
    for (int scope = 0; ordering.releases() && scope < scopes_of(ordering); ++scope) {
      known.released[scope] = snapshot;
      lanes.fenced[scope][lane] = now();
    }
  });
}

void HappensBefore::on(const machine::LanesMet& event) {
  const Warp& warp = event.warp;
  WarpState& state = blocks_[warp.block].warps[warp.index];
  state.segment = 0;
  if (!event.orders_memory) {
    state.met = now();
    state.met_lanes = event.lanes;
    return;
  }
  if (state.lanes) {
    const Knowledge all = pooled(warp, event.lanes);
    for_lanes(event.lanes, [&](int lane) { state.lanes->known[lane] = all; });
  }
  if ((warp.alive() & ~event.lanes) == 0) {
    state.synced = now();
    return;
  }
  if (!state.pairs) state.pairs = std::make_unique<PerLane<PerLane<Time>>>();
  PerLane<Time> times{};
  for_lanes(event.lanes, [&](int lane) {
    for (int other = 0; other < kLanes; ++other)
      times[other] = std::max(times[other], (*state.pairs)[lane][other]);
    times[lane] = now();
  });
  for_lanes(event.lanes, [&](int lane) { (*state.pairs)[lane] = times; });
}

void HappensBefore::on(const machine::Converged& event) {
  WarpState& state = blocks_[event.warp.block].warps[event.warp.index];
  state.segment = 0;
  state.converged = now();
}

void HappensBefore::on(const machine::CopiesCommitted& event) {
  WarpCopies& own = copies_of(event.warp);
  own.segment = 0;
  for_lanes(event.warp.active, [&](int lane) { ++own.groups[lane]; });
}

void HappensBefore::on(const machine::CopiesAwaited& event) {
  WarpCopies& own = copies_of(event.warp);
  own.segment = 0;
  for (const auto& [number, groups] : own.pending) {
    const Mask done =
        copies_[number].pending & event.warp.active & lanes_where([&, &groups = groups](int lane) {
          return std::int64_t{own.groups[lane] - groups[lane]} > event.newest;
        });
    if (done != 0) copies_[number] = {copies_[number].pending & ~done, time_of(event.warp)};
  }
  std::erase_if(own.pending, [&](const auto& entry) { return copies_[entry.first].pending == 0; });
}

HappensBefore::Phases& HappensBefore::phases_of(machine::PhasedBarrier barrier) {
  Phases& phases = phases_[barrier];
  if (phases.agent == 0)
    phases.agent = async_agent(machine::Completion::kPhase, ++phased_barriers_);
  return phases;
}

void HappensBefore::acquire(const Warp& warp, Mask lanes, const Clock& clock) {
  Lanes& own = lanes_of(warp);
  for_lanes(lanes, [&](int lane) { join(own.known[lane].acquired, clock); });
}

void HappensBefore::on(const machine::PhasesBegun& event) { phases_.erase(event.barrier); }

void HappensBefore::on(const machine::PhaseEnded& event) {
  Phases& phases = phases_of(event.barrier);
  phases.released = phases.gathered.joined({phases.agent, ++phases.ended});
}

void HappensBefore::on(const machine::Arrived& event) {
  join(phases_of(event.barrier).gathered, handed_over(event.warp, event.lanes).acquired);
}

void HappensBefore::on(const machine::CopiesTied& event) {
  copies_of(event.warp).segment = 0;
  PerLane<Time> times{};
  for_lanes(event.lanes, [&](int lane) { times[lane] = now(); });
  join(phases_of(event.barrier).gathered, {copies_by(agent_of(event.warp)), times});
}

void HappensBefore::on(const machine::PhaseSeen& event) {
  acquire(event.warp, event.lanes, phases_of(event.barrier).released);
}

void HappensBefore::on(const machine::AsyncBegun& event) {
  const Warp& warp = event.warp;
  const int lane = first_lane(warp.active);
  Async async{event.completion, static_cast<std::uint8_t>(lane)};
  if (event.completion == machine::Completion::kPhase) {
    const Phases& phases = phases_of(event.barrier);
    async.agent = phases.agent;
    async.number = phases.ended + 1;
  } else {
    async.agent = async_agent(event.completion, agent_of(warp));
    async.number = copies_of(warp).async_groups[static_cast<int>(event.completion)][lane] + 1;
  }
  async_segment_ = begin_segment(warp, copies_.size());
  copies_.push_back({kAllLanes, 0, async});
}

void HappensBefore::on(const machine::GroupCommitted& event) {
  PerLane<Time>& groups = copies_of(event.warp).async_groups[static_cast<int>(event.completion)];
  for_lanes(event.warp.active, [&](int lane) { ++groups[lane]; });
}

// A thread waits for its own bulk copies, and for its whole warpgroup's products.
void HappensBefore::on(const machine::GroupsAwaited& event) {
  const Warp& warp = event.warp;
  const PerLane<Time>& groups = copies_of(warp).async_groups[static_cast<int>(event.completion)];
  const std::uint64_t agent = async_agent(event.completion, agent_of(warp));
  const auto done = [&](int lane) { return groups[lane] - std::min(groups[lane], event.newest); };
  if (event.completion == machine::Completion::kProducts)
    return acquire(warp, warp.active, {agent, done(0)});
  for_lanes(warp.active, [&](int lane) {
    PerLane<Time> times{};
    times[lane] = done(lane);
    if (times[lane] != 0) acquire(warp, bit_of(lane), {agent, times});
  });
}

void HappensBefore::on(const machine::ProxyFence& event) {
  join(proxied_, handed_over(event.warp, event.warp.active).acquired);
}

void HappensBefore::on(const machine::BarrierReached& event) {
  const Warp& warp = event.warp;
  if (warp.instruction().barrier.waits) return;
  merge(blocks_[warp.block].arrived[event.number], handed_over(warp, warp.active));
}

void HappensBefore::on(const machine::BarrierReleased& event) {
  BlockState& block = blocks_[event.block];
  if (event.is_whole_block) {
    for (const Warp& warp : event.block.warps) {
      WarpState& state = block.warps[warp.index];
      if (state.lanes) merge(block.common, pooled(warp, kAllLanes));
      state = {};
    }
    block.last_barrier = now();
    return;
  }
  Knowledge all = std::exchange(block.arrived[event.number], {});
  for (const Warp& warp : event.block.warps) {
    if (event.waiting[warp.index] != 0) merge(all, handed_over(warp, event.waiting[warp.index]));
  }
  for (const Warp& warp : event.block.warps) {
    for_lanes(event.waiting[warp.index], [&](int lane) { lanes_of(warp).known[lane] = all; });
  }
}

}  // namespace emulator::checks
