// Loads and stores, in every state space.
#include "machine/instructions/load_store.h"

#include "machine/instructions/lanewise.h"

namespace emulator::machine {
namespace {

// What ld and st have in common.
struct Transfer {
  Type type;
  Address address;
  std::vector<Slot> registers;  // one for each element of the vector
  bool is_strong;

  Access access(const Warp& warp) const {
    Access made = access_to(warp, address, type.bytes() * static_cast<int>(registers.size()));
    made.is_strong = is_strong;
    return made;
  }
};

Transfer decode_transfer(Decoder& decoder, bool is_load) {
  const bool is_strong = !take_ordering(decoder).empty();
  take_cache_hints(decoder, 2);
  const std::string_view vector = decoder.take_any({"v2", "v4"});
  const Type type = decoder.take_type();
  Transfer made{type, decoder.address(is_load ? 1 : 0, decoder.take_space()), {}, is_strong};
  for (const Operand& operand : decoder.elements(is_load ? 0 : 1)) {
    made.registers.push_back(is_load ? decoder.output_of_any_width(operand, type)
                                     : decoder.input_of_any_width(operand, type));
  }
  const int count = vector.empty() ? 1 : vector[1] - '0';
  decoder.require(std::ssize(made.registers) == count, "has the wrong number of registers");
  decoder.require(type.bytes() > 0 && type.bytes() * count <= kWidestAccess);
  return made;
}

// Returns make(T{}) for the integer type T of one element in memory.
template <class F>
Action with_element(Type type, F make) {
  const bool is_signed = type.kind == Type::kSigned;
  if (type.bytes() == 1) return is_signed ? make(std::int8_t{}) : make(std::uint8_t{});
  if (type.bytes() == 2) return is_signed ? make(std::int16_t{}) : make(std::uint16_t{});
  if (type.bytes() == 4) return is_signed ? make(std::int32_t{}) : make(std::uint32_t{});
  return make(std::uint64_t{});
}

Action load_instruction(Decoder& decoder) {
  const Transfer transfer = decode_transfer(decoder, true);
  return with_element(transfer.type, [&]<class T>(T) -> Action {
    return [transfer](Warp& warp) {
      Payload payload;
      load(warp, transfer.access(warp), payload);
      const auto* elements = reinterpret_cast<const T*>(payload.bytes);
      const std::size_t count = transfer.registers.size();
      const auto set = [&](Slot slot, auto of_lane) {
        slot.is_wide ? warp.set<std::uint64_t>(slot, of_lane)
                     : warp.set<std::uint32_t>(slot, of_lane);
      };
      if (count == 1) return set(transfer.registers[0], [=](int lane) { return elements[lane]; });
      for (std::size_t i = 0; i < count; ++i) {
        set(transfer.registers[i], [=](int lane) { return elements[lane * count + i]; });
      }
    };
  });
}

Action store_instruction(Decoder& decoder) {
  const Transfer transfer = decode_transfer(decoder, false);
  return with_element(transfer.type, [&]<class T>(T) -> Action {
    return [transfer](Warp& warp) {
      Payload payload;
      auto* elements = reinterpret_cast<std::make_unsigned_t<T>*>(payload.bytes);
      const std::size_t count = transfer.registers.size();
      for (std::size_t i = 0; i < count; ++i) {
        const PerLane<Bits> bits = warp.get_bits(transfer.registers[i]);
        for (int lane = 0; lane < kLanes; ++lane) elements[lane * count + i] = bits[lane];
      }
      store(warp, transfer.access(warp), payload);
    };
  });
}

// prefetch, and the instructions that make and apply cache policies.
Action cache_hint(Decoder& decoder) {
  while (!decoder.take_starting("").empty()) {
  }
  for (std::size_t i = 0; i < decoder.operand_count(); ++i) decoder.operand(i);
  return [](Warp&) {};
}

}  // namespace

std::string_view take_ordering(Decoder& decoder) {
  decoder.take_any({"cta", "gpu", "sys"});
  decoder.take_any({"weak", "mmio"});
  return decoder.take_any({"volatile", "relaxed", "acquire", "release", "acq_rel"});
}

void take_cache_hints(Decoder& decoder, std::size_t policy) {
  if (decoder.take("L2::cache_hint")) decoder.operand(policy);
  decoder.take("nc");
  decoder.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  // L2 may have both an eviction priority and a prefetch size.
  for (const char* level : {"L1::", "L2::", "L2::"}) decoder.take_starting(level);
}

void add_loads_and_stores(InstructionTable& table) {
  table["ld"] = table["ldu"] = load_instruction;
  table["st"] = store_instruction;
  table["prefetch"] = table["prefetchu"] = cache_hint;
  table["createpolicy"] = table["applypriority"] = table["discard"] = cache_hint;
}

}  // namespace emulator::machine
