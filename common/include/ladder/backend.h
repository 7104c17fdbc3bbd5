/// @file
/// The choice, at run time, of the code that works on host memory.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ladder {

/// An instruction set, or the GPU kernels on the simulator. All give the same bits.
enum class Backend : std::uint8_t { kScalar, kAvx2, kAvx512, kNeon, kGpuSim };

/// The back end's name, as `LADDER_BACKEND` spells it.
const char* name(Backend backend);

/// The back ends that this build has and this machine can run, slowest first.
const std::vector<Backend>& available_backends();

/// The back end called `wanted`, or the fastest if `wanted` is empty.
/// @throws std::invalid_argument if it is unknown or not available; the message lists the choices.
Backend find_backend(std::string_view wanted);

/// `find_backend` of the environment variable `LADDER_BACKEND`, which is read once.
Backend default_backend();

/// @throws std::invalid_argument if `backend` is not available.
void require(Backend backend);

}  // namespace ladder
