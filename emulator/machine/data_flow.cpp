// See data_flow.h.
#include "machine/data_flow.h"

#include <algorithm>
#include <utility>

namespace emulator::machine {
namespace {

using Indices = std::vector<int>;

class DataFlow {
 public:
  explicit DataFlow(const Code& code)
      : all_(code.instructions),
        writers_(code.slots.size()),
        readers_(code.slots.size()),
        predecessors_(all_.size()),
        visited_for_(all_.size(), -1) {
    for (int at = 0; at < std::ssize(all_); ++at) {
      const Instruction& instruction = all_[at];
      for (const int written : instruction.writes) writers_[written].push_back(at);
      for (const int read : instruction.reads) readers_[read].push_back(at);
      for (const int target : instruction.targets) predecessors_[target].push_back(at);
      if (instruction.may_fall_through()) predecessors_[instruction.next].push_back(at);
    }
  }

  // For each register, whether one of those that sinks(instruction) lists is computed from it.
  template <class F>
  std::vector<bool> reaching(F sinks) const {
    Indices pending;
    for (const Instruction& instruction : all_) {
      std::ranges::copy(sinks(instruction), std::back_inserter(pending));
    }
    return closure(pending, writers_, &Instruction::reads);
  }

  // For each register, whether it is computed from the clock.
  std::vector<bool> times() const {
    Indices pending;
    for (const Instruction& instruction : all_) {
      if (!instruction.reads_clock) continue;
      // The result of a call gets into a register by the instruction after it.
      const Instruction& writer = instruction.writes.empty() ? all_[instruction.next] : instruction;
      std::ranges::copy(writer.writes, std::back_inserter(pending));
    }
    return closure(pending, readers_, &Instruction::writes);
  }

  // Whether some path from the function's entry reads the register before it writes it.
  bool may_be_unset(int index) {
    for (Indices pending = readers_[index]; !pending.empty();) {
      const int at = pending.back();
      pending.pop_back();
      if (at == 0) return true;
      for (const int before : predecessors_[at]) {
        const bool sets =
            !all_[before].is_guarded && std::ranges::count(all_[before].writes, index) > 0;
        if (!sets && std::exchange(visited_for_[before], index) != index) pending.push_back(before);
      }
    }
    return false;
  }

 private:
  // The pending registers, and all that a chain of instructions links them to, in one direction.
  std::vector<bool> closure(Indices pending, const std::vector<Indices>& links,
                            Indices Instruction::* other_end) const {
    std::vector<bool> is_linked(links.size());
    while (!pending.empty()) {
      const int index = pending.back();
      pending.pop_back();
      if (is_linked[index]) continue;
      is_linked[index] = true;
      for (const int at : links[index]) {
        // What is loaded does not come from its address.
        if (all_[at].addresses.empty())
          std::ranges::copy(all_[at].*other_end, std::back_inserter(pending));
      }
    }
    return is_linked;
  }

  const std::vector<Instruction>& all_;
  std::vector<Indices> writers_, readers_, predecessors_;
  Indices visited_for_;
};

bool is_function_of_registers(const Instruction& instruction) {
  const ptx::Statement& statement = *instruction.statement;
  const bool is_argument =
      instruction.code->function->is_kernel && statement.opcode == "ld" && statement.has("param");
  const bool takes_carry = statement.is_any({"addc", "subc", "madc"});
  return instruction.flow == Flow::kNext && !instruction.reads_clock && !takes_carry &&
         statement.opcode != "activemask" && (!statement.has_address() || is_argument);
}

// A loop's instructions are neighbours, from a backward branch's target to that branch.
std::vector<bool> loop_exits(const std::vector<Instruction>& all) {
  std::vector<bool> exits(all.size());
  for (int last = 0; last < std::ssize(all); ++last) {
    if (all[last].flow != Flow::kBranch || all[last].targets[0] > last) continue;
    const int first = all[last].targets[0];
    const auto is_outside = [&](int at) { return at < first || at > last; };
    for (int at = first; at <= last; ++at) {
      if (is_outside(all[at].next) || std::ranges::any_of(all[at].targets, is_outside) ||
          all[at].flow == Flow::kReturn)
        exits[at] = true;
    }
  }
  return exits;
}

Indices stored_registers(const Instruction& instruction) {
  if (instruction.statement->opcode != "st") return {};
  Indices values(instruction.reads.begin() + (instruction.is_guarded ? 1 : 0),
                 instruction.reads.end());
  for (const int address : instruction.addresses) std::erase(values, address);
  return values;
}

Indices deciding_registers(const Instruction& instruction) {
  if (instruction.flow == Flow::kIndexedBranch || instruction.flow == Flow::kCall)
    return instruction.reads;
  return instruction.is_guarded ? Indices{instruction.reads[0]} : Indices{};
}

}  // namespace

void trace_data_flow(Code& code, const std::vector<bool>& is_temporary) {
  DataFlow flow(code);
  const std::vector<bool> leaves_loop = loop_exits(code.instructions);
  const auto read_by = [&](auto is_sink) {
    return flow.reaching([&](const Instruction& i) { return is_sink(i) ? i.reads : Indices{}; });
  };
  const std::vector<bool> used = read_by([](const Instruction&) { return true; }),
                          branched_on = flow.reaching(deciding_registers),
                          ending_loops = flow.reaching([&](const Instruction& i) {
                            return leaves_loop[&i - code.instructions.data()]
                                       ? deciding_registers(i)
                                       : Indices{};
                          }),
                          stored = flow.reaching(stored_registers),
                          compared = read_by(
                              [](const Instruction& i) { return i.statement->opcode == "setp"; }),
                          exchanged =
                              read_by([](const Instruction& i) { return i.offered.has_value(); }),
                          addressing = flow.reaching([](const Instruction& i) {
                            return i.ordering.is_strong() ? i.reads : i.addresses;
                          });
  for (Instruction& instruction : code.instructions) {
    const auto any = [&](const std::vector<bool>& registers) {
      return std::ranges::any_of(instruction.writes, [&](int index) { return registers[index]; });
    };
    instruction.result = {any(used),         any(compared) || any(branched_on),
                          any(branched_on),  any(stored),
                          any(ending_loops), any(exchanged)};
    instruction.brings_input =
        instruction.flow == Flow::kCall || instruction.flow == Flow::kReturn ||
        ((any(branched_on) || any(addressing)) && !is_function_of_registers(instruction));
  }
  const std::vector<bool> times = flow.times();
  for (int index = 0; index < std::ssize(code.slots); ++index) {
    if (is_temporary[index]) continue;
    if ((branched_on[index] || addressing[index]) && !times[index])
      code.steering.push_back(code.slots[index]);
    if (flow.may_be_unset(index)) code.unset.push_back(index);
  }
}

}  // namespace emulator::machine
