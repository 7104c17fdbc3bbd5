// cp.async, and the barriers in shared memory (mbarrier) that can wait for it.
// A copy moves its bytes at once. The race checker refuses any use of them until it is awaited.
#include <utility>

#include "machine/instructions/lanewise.h"
#include "machine/instructions/load_store.h"

namespace emulator::machine {
namespace {

// Finishes all of the active lanes' copies but their `newest` committed groups and those after
// them.
void await(Warp& warp, std::int64_t newest) {
  for (PendingCopy& copy : warp.pending_copies) {
    const Mask done =
        copy.lanes & warp.active & lanes_where([&](int lane) {
          return std::int64_t{warp.committed_groups[lane] - copy.groups[lane]} > newest;
        });
    finish_copy(warp, {Space::kShared, copy.addresses, done, copy.bytes});
    copy.lanes &= ~done;
  }
  std::erase_if(warp.pending_copies, [](const PendingCopy& copy) { return copy.lanes == 0; });
}

void await_all(Warp& warp) { await(warp, -1); }

// A copy may take fewer bytes from its source than it writes, and fills up with zeros.
void load_prefixes(Warp& warp, Access source, const PerLane<Bits>& counts, Payload& payload) {
  const int bytes = source.bytes;
  const Mask whole =
      lanes_where([&](int lane) { return std::cmp_greater_equal(counts[lane], bytes); });
  source.lanes &= lanes_where([&](int lane) { return counts[lane] > 0; });
  count(warp, source, profile::Direction::kLoad);
  source.is_piece = true;
  source.lanes &= whole;
  load(warp, source, payload);
  source.bytes = 1;
  for (int byte = 0; byte < bytes; ++byte) {
    source.lanes = warp.active & ~whole &
                   lanes_where([&](int lane) { return std::cmp_greater(counts[lane], byte); });
    if (source.lanes == 0) return;
    Payload single;
    load(warp, source, single);
    for_lanes(source.lanes,
              [&](int lane) { payload.bytes[lane * bytes + byte] = single.bytes[lane]; });
    for (Bits& address : source.addresses) ++address;
  }
}

Action copy(Decoder& decoder) {
  const bool has_policy = decoder.take("L2::cache_hint");
  take_cache_hints(decoder, 0);
  decoder.require(decoder.take_space() == Space::kShared && decoder.take_space() == Space::kGlobal,
                  "must copy from global to shared memory");
  const Address to = decoder.address(0, Space::kShared), from = decoder.address(1, Space::kGlobal);
  const Bits size = decoder.operand(2).value;
  decoder.require(to.space == Space::kShared && (size == 4 || size == 8 || size == 16),
                  "must copy 4, 8 or 16 bytes to shared memory");
  const int bytes = static_cast<int>(size);
  // The fourth operand is the number of bytes to take, or a predicate that says to take none.
  const Operand& limit = decoder.operand(decoder.operand_count() > (has_policy ? 4U : 3U) ? 3 : 2);
  if (has_policy) decoder.operand(decoder.operand_count() - 1);
  const bool is_predicate =
      limit.kind == Operand::kRegister && decoder.code().function->register_bits[limit.index] == 1;
  return [=, taken = decoder.input(limit, kU32)](Warp& warp) {
    PerLane<Bits> counts = warp.get_bits(taken);
    for (Bits& count : counts) count = !is_predicate ? count : (count & 1) != 0 ? 0 : size;
    Payload payload{};
    load_prefixes(warp, access_to(warp, from, bytes), counts, payload);
    const Access target = access_to(warp, to, bytes);
    start_copy(warp, target, payload);
    warp.pending_copies.push_back({target.addresses, warp.committed_groups, warp.active, bytes});
  };
}

// The 64 bits of an mbarrier. PTX leaves their layout open.
struct Mbarrier {
  std::uint16_t expected, pending;
  std::uint32_t phase;

  void arrive(Bits count) {
    pending -= count;
    if (pending != 0) return;
    pending = expected;
    ++phase;
  }
};

PerLane<Bits> update_mbarrier(Warp& warp, const Address& address, bool acquires,
                              const std::function<void(Mbarrier&, int lane)>& change) {
  Atomic atomic;
  atomic.acquires = acquires;
  atomic.update = [&](Bits old, int lane) {
    auto barrier = std::bit_cast<Mbarrier>(old);
    change(barrier, lane);
    return std::bit_cast<Bits>(barrier);
  };
  return update(warp, access_to(warp, address, sizeof(Mbarrier)), atomic);
}

// cp.async.mbarrier.arrive. The copies are done at once, so without .noinc, which would add one to
// the count and take it off again, the barrier is left as it is. Its next arrival releases them.
Action arrive_on_completion(Decoder& decoder) {
  const bool counts = decoder.take("noinc");
  decoder.require(decoder.take("arrive") && decoder.take("b64"));
  return [=, address = decoder.address(0, decoder.take_space())](Warp& warp) {
    await_all(warp);
    if (counts)
      update_mbarrier(warp, address, false, [](Mbarrier& barrier, int) { barrier.arrive(1); });
  };
}

Action copy_instruction(Decoder& decoder) {
  decoder.require(decoder.take("async"), "is unknown to the emulator");
  if (decoder.take("mbarrier")) return arrive_on_completion(decoder);
  if (decoder.take("commit_group")) {
    return [](Warp& warp) {
      for_lanes(warp.active, [&](int lane) { ++warp.committed_groups[lane]; });
    };
  }
  if (decoder.take("wait_all")) return await_all;
  if (!decoder.take("wait_group")) return copy(decoder);
  return [newest = static_cast<std::uint32_t>(decoder.operand(0).value)](Warp& warp) {
    await(warp, newest);
  };
}

Action mbarrier_init(Decoder& decoder, Space space) {
  return [address = decoder.address(0, space), count = decoder.input(1, kU32)](Warp& warp) {
    Payload payload;
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto threads = warp.get<std::uint16_t>(count, lane);
      reinterpret_cast<Mbarrier*>(payload.bytes)[lane] = {threads, threads, 0};
    }
    store(warp, access_to(warp, address, sizeof(Mbarrier)), payload);
  };
}

Action mbarrier_arrive(Decoder& decoder, Space space, bool drops) {
  decoder.take("noComplete");
  const Slot state = decoder.output(0, kU64);
  const Address address = decoder.address(1, space);
  const Slot count =
      decoder.operand_count() > 2 ? decoder.input(2, kU32) : decoder.constant(1, false);
  return [=](Warp& warp) {
    warp.set_bits(state, update_mbarrier(warp, address, false, [&](Mbarrier& barrier, int lane) {
                    const auto arrivals = warp.get<std::uint16_t>(count, lane);
                    if (drops) barrier.expected -= arrivals;
                    barrier.arrive(arrivals);
                  }));
  };
}

Action mbarrier_test(Decoder& decoder, Space space) {
  const bool by_parity = decoder.take("parity");
  const Slot out = decoder.output(0, kPredicate),
             awaited = decoder.input(2, by_parity ? kU32 : kU64);
  return [=, address = decoder.address(1, space)](Warp& warp) {
    const PerLane<Bits> states = warp.get_bits(awaited);
    const PerLane<Bits> now = update_mbarrier(warp, address, true, [](Mbarrier&, int) {});
    warp.set<std::uint32_t>(out, [&](int lane) {
      const Bits phase = by_parity ? states[lane] : std::bit_cast<Mbarrier>(states[lane]).phase;
      return (std::bit_cast<Mbarrier>(now[lane]).phase ^ phase) & 1;
    });
  };
}

Action mbarrier(Decoder& decoder) {
  take_ordering(decoder);
  decoder.require(decoder.take("b64"));
  const Space space = decoder.take_space();
  if (decoder.take("init")) return mbarrier_init(decoder, space);
  if (decoder.take("arrive")) return mbarrier_arrive(decoder, space, false);
  if (decoder.take("arrive_drop")) return mbarrier_arrive(decoder, space, true);
  if (decoder.take("test_wait")) return mbarrier_test(decoder, space);
  if (decoder.take("pending_count")) {
    return vectorised<std::uint32_t, Bits>(
        decoder, [](Bits state) { return std::bit_cast<Mbarrier>(state).pending; });
  }
  decoder.require(decoder.take("inval"), "is unknown to the emulator");
  decoder.address(0, space);
  return [](Warp&) {};
}

}  // namespace

void add_async_copies(InstructionTable& table) {
  table["cp"] = copy_instruction;
  table["mbarrier"] = mbarrier;
}

}  // namespace emulator::machine
