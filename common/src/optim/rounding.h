// Stochastic rounding to 16 bits, written once for every back end.
//
// Rounding to nearest drops every update that is less than half the gap between two 16-bit numbers.
// Rounding up with a probability of (distance from the number below) / gap is right on average, so
// small updates add up. See Gupta et al., "Deep Learning with Limited Numerical Precision" (2015).
#pragma once

#include "codecs.h"

namespace ladder::detail {

// Returns one of the two numbers of type T around `x`. `random` has 32 random bits in each lane.
// It is static so that its lambda is too: see LADDER_INLINE for why no copy may be shared.
template <class T, class V>
static LADDER_INLINE V round_stochastically(V x, typename V::Bits random) {
  constexpr bool kIsHalf = std::is_same_v<T, Float16>;
  constexpr int kDropped = kIsHalf ? 13 : 16;  // of float32's 23 fraction bits
  constexpr float kLargest = kIsHalf ? 65504.0F : 0x1.fep127F;
  // Add a random number to the bits that will be dropped. The larger they are, the more likely a
  // carry into the bits that stay. If they are zero, there is none. Past the largest finite number
  // nothing is added, or the carry would make infinity, or turn NaN into a number.
  const auto cut = [&](V y) {
    const V raised = V::from_bits(y.bits() + (random >> (32 - kDropped)));
    return if_less(magnitude(y), V(kLargest), raised, y) & V(float_of(~0U << kDropped));
  };
  if constexpr (kIsHalf) {  // under 2^-14, float16's numbers are as far apart as just above it
    const V sign = x & V(-0.0F);
    const V shift = if_less(magnitude(x), V(0x1p-14F), V(0x1p-14F), V(0.0F)) | sign;
    return (cut(x + shift) - shift) | sign;
  } else {
    return cut(x);
  }
}

// The random bits are a hash, so there is no generator to seed, save or keep equal between ranks.
// They depend on the step count, the element's index and its new weight. The weight is what tells
// two parameters apart. The multipliers are odd, so each line maps 32 bits to 32 bits one to one.
template <class Bits>
LADDER_INLINE Bits scramble(Bits x) {
  x = x * 0x9e3779b1U;
  return x ^ (x >> 16);
}

LADDER_INLINE std::uint32_t seed_of(float step) {
  return scramble(scramble(scramble(bits_of(step))));
}

template <class V>
LADDER_INLINE auto hash_of(typename V::Bits seed_plus_index, V weight) {
  const V number = max_second_if_nan(weight, V(-0x1p127F));  // NaN's bits differ between back ends
  return scramble(seed_plus_index + number.bits());
}

// An element's random bits for one of its arrays: 0 is the weight, and k + 1 is state array k.
// Only the high bits of a product depend on all bits of the hash, and those are the ones used.
template <class Bits>
LADDER_INLINE Bits random_for(Bits hash, int array) {
  return hash * (array == 0   ? 0x2c1b3c6dU
                 : array == 1 ? 0x85ebca6bU
                 : array == 2 ? 0xc2b2ae35U
                              : 0x27d4eb2fU);
}

// float32 cannot count past 2^24, and a count that stood still would repeat the same random bits at
// every step. So from there on it cycles through 65,536 neighbouring numbers, all within 1%.
LADDER_INLINE float next_step(float step) {
  if (step < 0x1p24F) return step + 1;
  return float_of((bits_of(step) & ~0xffffU) | ((bits_of(step) + 1) & 0xffffU));
}

}  // namespace ladder::detail
