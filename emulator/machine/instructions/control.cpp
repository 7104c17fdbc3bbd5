// Branches, calls and barriers. They are only decoded here: warp_paths.cpp carries them out.
#include "machine/block.h"
#include "machine/instructions/builtins.h"
#include "machine/instructions/lanewise.h"

namespace emulator::machine {
namespace {

Action branch(Decoder& decoder) {
  decoder.take("uni");
  Instruction& instruction = decoder.instruction();
  const bool has_table = decoder.opcode() == "brx" && decoder.take("idx");
  instruction.flow = has_table ? Flow::kIndexedBranch : Flow::kBranch;
  if (has_table) instruction.selector = decoder.input(0, kU32);
  for (const Operand& target : decoder.elements(has_table ? 1 : 0)) {
    decoder.require(target.kind == Operand::kLabel, "goes to a label that is not defined");
    instruction.targets.push_back(target.index);
  }
  return {};
}

Action leave(Decoder& decoder) {
  decoder.take("uni");
  decoder.instruction().flow = decoder.opcode() == "ret" ? Flow::kReturn : Flow::kExit;
  return {};
}

// call (results), function, (arguments), prototype. Only the function has to be there.
Action call(Decoder& decoder) {
  decoder.take("uni");
  std::size_t next = 0;
  const auto take_list = [&] {
    std::vector<Placed> places;
    if (next == decoder.operand_count() || decoder.operand(next).kind != Operand::kList)
      return places;
    for (const Operand& element : decoder.operand(next++).elements) {
      decoder.require(element.kind == Operand::kVariable && decoder.address_of(element).is_in_frame,
                      "passes something other than a .param variable");
      places.push_back(decoder.code().variables[element.index]);
    }
    return places;
  };
  Instruction& instruction = decoder.instruction();
  instruction.call.results = take_list();
  const Operand& function = decoder.operand(next++);
  instruction.call.arguments = take_list();

  if (function.kind == Operand::kRegister) {
    decoder.operand(next);
    instruction.selector = decoder.input(function, kU64);
  } else {
    if (function.name == "clock" || function.name == "clock64") return call_clock(decoder);
    const Kernel& kernel = decoder.kernel();
    const auto address = kernel.program->addresses.find(function.name);
    if (address == kernel.program->addresses.end()) return call_builtin(decoder, function.name);
    const auto callee = kernel.functions.find(address->second);
    decoder.require(callee != kernel.functions.end() && !callee->second.function->is_kernel,
                    "calls something that is no device function");
    instruction.call.callee = &callee->second;
  }
  instruction.flow = Flow::kCall;
  return {};
}

Action barrier(Decoder& decoder) {
  if (decoder.take("cluster")) return cluster_barrier(decoder);
  Instruction& instruction = decoder.instruction();
  if (decoder.take("warp")) {  // __syncwarp()
    decoder.take("sync");
    instruction.flow = Flow::kCollective;
    instruction.selector = decoder.input(0, kU32);
    return [](Warp&) {};
  }
  decoder.take("cta");
  const std::string_view mode = decoder.take_any({"sync", "arrive", "red"});
  decoder.require(!mode.empty(), "lacks .sync, .arrive or .red");
  const std::size_t first = mode == "red" ? 1 : 0;
  instruction.flow = Flow::kBarrier;
  Barrier& barrier = instruction.barrier;
  barrier.is_aligned = decoder.opcode() == "bar" || decoder.take("aligned");
  barrier.waits = mode != "arrive";
  barrier.number = decoder.input(first, kU32);
  barrier.has_threads = decoder.operand_count() > 2 * first + 1;
  if (barrier.has_threads) barrier.threads = decoder.input(first + 1, kU32);
  if (mode != "red") return {};

  // __syncthreads_count(), __syncthreads_and() and __syncthreads_or().
  const std::string_view reduction = decoder.take_any({"popc", "and", "or"});
  decoder.require(decoder.take_type().bits <= 32);
  instruction.offered = decoder.input(barrier.has_threads ? 3 : 2, kPredicate);
  return [reduction, out = decoder.output(0, kU32)](Warp& warp) {
    const auto [threads, votes] = warp.block.tally;
    const std::uint32_t result = reduction == "popc"                                   ? votes
                                 : (reduction == "and" ? votes == threads : votes > 0) ? 1
                                                                                       : 0;
    warp.set<std::uint32_t>(out, [=](int) { return result; });
  };
}

}  // namespace

void add_control(InstructionTable& table) {
  table["bra"] = table["brx"] = branch;
  table["ret"] = table["exit"] = leave;
  table["call"] = call;
  table["bar"] = table["barrier"] = barrier;
  table["trap"] = table["brkpt"] = [](Decoder&) -> Action {
    return [](Warp& warp) {
      warp.fail(Fault::kOther, first_lane(warp.active), "trap: the kernel aborted",
                "--trace shows how this thread came to it.");
    };
  };
  table["nanosleep"] = [](Decoder& decoder) -> Action {
    decoder.input(0, decoder.take_type());
    return [](Warp& warp) { warp.note_look(); };
  };
}

}  // namespace emulator::machine
