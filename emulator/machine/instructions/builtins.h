// The functions that the driver gives to kernels: printf, assert, malloc and free.
#pragma once

#include "machine/decoder.h"

namespace emulator::machine {

// The action for the call that is being decoded. Refuses a name that is none of them.
Action call_builtin(Decoder& decoder, const std::string& name);

// Time is counted in instructions, so that a kernel that waits for it comes to an end.
std::uint64_t look_at_clock(Warp& warp);

// With -G, clock() and clock64() are functions. A real call would hide that a loop only waits.
Action call_clock(Decoder& decoder);

}  // namespace emulator::machine
