// Moves between registers, and the addresses of variables.
#include "machine/grid.h"
#include "machine/instructions/builtins.h"
#include "machine/instructions/lanewise.h"

namespace emulator::machine {
namespace {

// mov.b64 d, {low, high} and mov.b64 {low, high}, a.
Action pack_or_unpack(Decoder& decoder, Type type, bool packs) {
  const std::vector<Operand> operands = decoder.elements(packs ? 1 : 0);
  const Type piece{Type::kBits, type.bits / static_cast<int>(operands.size())};
  decoder.require(piece.bits >= 8 && piece.bits * std::ssize(operands) == type.bits);
  const Slot whole = packs ? decoder.output(0, type) : decoder.input(1, type);
  std::vector<Slot> pieces;
  pieces.reserve(operands.size());
  for (const Operand& operand : operands) {
    pieces.push_back(packs ? decoder.input(operand, piece) : decoder.output(operand, piece));
  }
  if (packs) {
    return [=, mask = low_bits(piece.bits)](Warp& warp) {
      PerLane<Bits> packed{};
      for (std::size_t i = 0; i < pieces.size(); ++i) {
        const PerLane<Bits> bits = warp.get_bits(pieces[i]);
        for (int lane = 0; lane < kLanes; ++lane)
          packed[lane] |= (bits[lane] & mask) << i * piece.bits;
      }
      warp.set_bits(whole, packed);
    };
  }
  return [=](Warp& warp) {
    PerLane<Bits> bits = warp.get_bits(whole);
    for (const Slot& slot : pieces) {
      warp.set_bits(slot, bits);
      for (Bits& each : bits) each >>= piece.bits % 64;
    }
  };
}

// The address of a variable on the stack depends on the call. Returns nothing for any other
// operand.
Action address_in_frame(Decoder& decoder, Type type, Bits window) {
  if (decoder.operand(1).kind != Operand::kVariable) return {};
  const Address address = decoder.address_of(decoder.operand(1));
  if (!address.is_in_frame) return {};
  return [out = decoder.output(0, type), offset = window + address.offset](Warp& warp) {
    PerLane<Bits> bits;
    bits.fill(warp.frame().base + offset);
    warp.set_bits(out, bits);
  };
}

Action read_clock(Decoder& decoder, Type type) {
  decoder.instruction().reads_clock = true;
  return [out = decoder.output(0, type)](Warp& warp) {
    PerLane<Bits> bits;
    bits.fill(look_at_clock(warp));
    warp.set_bits(out, bits);
  };
}

Action move(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Operand& source = decoder.operand(1);
  if (source.kind == Operand::kList || decoder.operand(0).kind == Operand::kList) {
    return pack_or_unpack(decoder, type, source.kind == Operand::kList);
  }
  if (source.name == "%clock" || source.name == "%clock64" || source.name == "%globaltimer" ||
      source.name == "%globaltimer_lo") {
    return read_clock(decoder, type);
  }
  if (Action action = address_in_frame(decoder, type, 0)) return action;
  const Slot out = decoder.output(0, type), in = decoder.input(1, type);
  return with_unsigned(decoder, type, [&]<class T>(T) -> Action {
    return [=](Warp& warp) { warp.set<T>(out, [&](int lane) { return warp.get<T>(in, lane); }); };
  });
}

// cvta makes an address in a state space generic, and cvta.to does the reverse.
Action convert_address(Decoder& decoder) {
  const bool is_from_generic = decoder.take("to");
  const Bits window = window_of(decoder.take_space());
  decoder.require(decoder.take_type().bits == 64);
  if (Action action = address_in_frame(decoder, kU64, window)) return action;
  const Bits kept_bits = window == 0 ? ~Bits{0} : kWindowBytes - 1;
  return vectorised<Bits, Bits>(decoder, [=](Bits address) {
    return is_from_generic ? address - window : (address & kept_bits) + window;
  });
}

Action is_in_space(Decoder& decoder) {
  const Space space = decoder.take_space();
  return lane_by_lane(decoder, kPredicate, {kU64}, [=](const Operands& x) {
    if (window_of(space) != 0) return x[0] - window_of(space) < kWindowBytes;
    if (x[0] >= window_of(Space::kShared)) return false;
    const std::optional<Allocation> found = GlobalMemory::instance().nearest(x[0]);
    return (found && found->kind == Allocation::kConstant) == (space == Space::kConst);
  });
}

}  // namespace

void add_moves(InstructionTable& table) {
  table["mov"] = move;
  table["cvta"] = convert_address;
  table["isspacep"] = is_in_space;
}

}  // namespace emulator::machine
