// See builtins.h.
#include "machine/instructions/builtins.h"

#include <cstdio>

#include "machine/grid.h"
#include "machine/instructions/lanewise.h"
#include "machine/memory.h"
#include "ptx/source_lines.h"

namespace emulator::machine {
namespace {

// One thread's call.
struct Caller {
  Warp& warp;
  int lane;

  std::byte* place(const Placed& placed) const { return warp.frame().variable(placed, lane); }

  Bits argument(std::size_t index) const {
    const Placed& placed = warp.instruction().call.arguments[index];
    Bits bits = 0;
    std::memcpy(&bits, place(placed), std::min(placed.size, sizeof bits));
    return bits;
  }

  void give_back(Bits bits) const {
    for (const Placed& placed : warp.instruction().call.results) {
      std::memcpy(place(placed), &bits, std::min(placed.size, sizeof bits));
    }
  }

  Bits read(Bits address, int bytes) const {
    Payload payload;
    load(warp, Space::kGeneric, {bit_of(lane), bytes, address, 0}, payload.bytes);
    Bits bits = 0;
    std::memcpy(&bits, payload.bytes + lane * bytes, bytes);
    return bits;
  }

  std::string text(Bits address) const {
    if (address == 0) return "(null)";
    std::string read_so_far;
    while (const auto letter = static_cast<char>(read(address++, 1))) read_so_far += letter;
    return read_so_far;
  }
};

// The arguments are packed in a buffer, each aligned to its size. The host's printf formats each.
void print(const Caller& caller) {
  const std::string format = caller.text(caller.argument(0));
  Bits cursor = caller.argument(1), arguments = 0;
  const auto next = [&](int bytes) {
    ++arguments;
    cursor = (cursor + bytes - 1) / bytes * bytes + bytes;
    return caller.read(cursor - bytes, bytes);
  };
  for (std::size_t at = 0; at < format.size(); ++at) {
    const std::size_t end = format[at] == '%'
                                ? format.find_first_not_of("-+ #0123456789.*hlzjt", at + 1)
                                : std::string::npos;
    if (end == std::string::npos) {
      std::putchar(format[at]);
      continue;
    }
    std::string spec;
    bool is_long = false;
    for (const char letter : format.substr(at, end - at)) {
      if (std::string_view("lzjt").find(letter) != std::string_view::npos) {
        is_long = true;
      } else {
        spec += letter == '*' ? std::to_string(static_cast<int>(next(4))) : std::string(1, letter);
      }
    }
    const char conversion = format[end];
    const auto is_one_of = [&](std::string_view letters) {
      return letters.find(conversion) != std::string_view::npos;
    };
    if (is_one_of("diouxX") && is_long) {
      std::printf((spec + "l" + conversion).c_str(), next(8));
    } else if (is_one_of("diouxXc")) {
      std::printf((spec + conversion).c_str(), static_cast<int>(next(4)));
    } else if (is_one_of("aAeEfFgG")) {
      std::printf((spec + conversion).c_str(), std::bit_cast<double>(next(8)));
    } else if (conversion == 's') {
      std::printf((spec + conversion).c_str(), caller.text(next(8)).c_str());
    } else if (conversion == 'p') {
      std::printf((spec + conversion).c_str(), pointer_to(next(8)));
    } else {
      std::fputs(conversion == '%' ? "%" : format.substr(at, end - at + 1).c_str(), stdout);
    }
    at = end;
  }
  caller.give_back(arguments);
  caller.warp.grid.events.publish(Printed{caller.warp});
}

void fail_assertion(const Caller& caller) {
  caller.warp.fail(Fault::kAssertion, caller.lane,
                   "Assertion `" + caller.text(caller.argument(0)) + "` failed",
                   "--trace shows how this thread came to it.");
}

void allocate(const Caller& caller) {
  Grid& grid = caller.warp.grid;
  GlobalMemory& memory = GlobalMemory::instance();
  const Bits size = caller.argument(0),
             used = memory.bytes_in_use(grid.launch.device, Allocation::kHeap);
  const bool fits = size <= grid.launch.heap_bytes && used <= grid.launch.heap_bytes - size;
  grid.is_heap_exhausted |= !fits;
  caller.give_back(!fits ? 0
                         : memory.allocate({.size = size,
                                            .kind = Allocation::kHeap,
                                            .device = grid.launch.device,
                                            .kernel = &grid.kernel,
                                            .call = &caller.warp.instruction()}));
}

void deallocate(const Caller& caller) {
  const Bits address = caller.argument(0);
  if (address == 0) return;
  const std::optional<Allocation> found = GlobalMemory::instance().nearest(address);
  if (!found || found->begin != address || found->is_freed || found->kind != Allocation::kHeap) {
    caller.warp.fail(Fault::kIllegalAddress, caller.lane,
                     "free() of what malloc() did not return, or twice",
                     "Free each block once, by the pointer that malloc() gave.");
  }
  GlobalMemory::instance().free(address);
  Grid& grid = caller.warp.grid;
  grid.region_at.erase(address);
  std::ranges::fill(grid.last_region, nullptr);
}

}  // namespace

Bits look_at_clock(Warp& warp) {
  const Bits& skipped = warp.grid.skipped_time;
  if (warp.spin.is_probing()) {
    warp.spin.note_read({reinterpret_cast<const std::byte*>(&skipped), sizeof skipped, skipped,
                         &warp.instruction(), first_lane(warp.active), false});
  }
  return warp.grid.instructions * 100 + skipped;
}

Action call_clock(Decoder& decoder) {
  decoder.instruction().reads_clock = true;
  return [](Warp& warp) {
    const Bits time = look_at_clock(warp);
    for_lanes(warp.active, [&](int lane) { Caller{warp, lane}.give_back(time); });
  };
}

Action call_builtin(Decoder& decoder, const std::string& name) {
  struct Builtin {
    std::string_view name;
    std::size_t arguments;
    void (*run)(const Caller&);
  };
  static constexpr Builtin kBuiltins[] = {{"vprintf", 2, print},
                                          {"__assertfail", 5, fail_assertion},
                                          {"malloc", 1, allocate},
                                          {"free", 1, deallocate}};
  for (const Builtin& builtin : kBuiltins) {
    if (builtin.name != name) continue;
    decoder.require(decoder.instruction().call.arguments.size() == builtin.arguments,
                    "has the wrong number of arguments");
    return [run = builtin.run](Warp& warp) {
      for_lanes(warp.active, [&](int lane) { run({warp, lane}); });
      warp.spin.note_progress();
    };
  }
  decoder.refuse("calls " + ptx::demangled(name) +
                 ", which is not in this PTX file. Separate compilation (-rdc) and launches from a "
                 "kernel are not emulated");
}

}  // namespace emulator::machine
