// PTX's floating-point formats, and rounding to them.
#pragma once

#include <cstdint>

#include "ptx/module.h"

namespace emulator::machine {

enum class Rounding : std::uint8_t { kNearestEven, kTowardZero, kDown, kUp, kNearestAway };

// One value of a float type. A double holds them all exactly.
double to_double(std::uint64_t bits, ptx::Type type);
// A NaN becomes the one that the card makes.
std::uint64_t from_double(double value, ptx::Type type, Rounding rounding);

// The value, or a zero of its sign if it is denormal in `type`: what .ftz does.
double flushed(double value, ptx::Type type);

// Sets the processor's rounding mode for a while.
class RoundingScope {
 public:
  explicit RoundingScope(Rounding rounding);
  ~RoundingScope();

 private:
  bool is_changed_;
};

}  // namespace emulator::machine
