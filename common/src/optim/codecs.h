// How hidden weight bits and 8-bit state are coded, written once for every back end.
// V is a vector of float32. A code is a whole number once it has been stored.
#pragma once

#include "ladder/packed.h"
#include "ladder/vec/scalar.h"

namespace ladder::detail {

template <class V>
LADDER_INLINE V magnitude(V x) {
  return x & V(float_of(0x7fffffff));
}

// `x`, kept from passing a bound that is not NaN. NaN becomes the bound. Knowing that much, a GPU
// needs one instruction, where the general functions take a comparison and a choice.
template <class V>
LADDER_INLINE V not_below(V x, float bound) {
#if defined(__CUDA_ARCH__)
  return ::fmaxf(x.v, bound);
#else
  return max_second_if_nan(x, V(bound));
#endif
}
template <class V>
LADDER_INLINE V not_above(V x, float bound) {
#if defined(__CUDA_ARCH__)
  return ::fminf(x.v, bound);
#else
  return min_second_if_nan(x, V(bound));
#endif
}

// A full weight is the visible one plus `code` steps, of which 2^bits lie between two visible
// numbers. The code is relative, and stays under half that gap. So whatever a user writes into the
// visible weight, the full one rounds to it.
template <class P, int kBits>
struct LowBits {
  static constexpr bool kIsHalf = std::is_same_v<P, Float16>;
  static constexpr int kVisible = kIsHalf ? 10 : 7;                           // fraction bits
  static constexpr int kAll = kVisible + kBits < 23 ? kVisible + kBits : 23;  // float32 has 23
  static constexpr float kSteps = 1 << kAll;  // between two powers of two
  static constexpr float kMost = (1 << (kAll - kVisible - 1)) - 1;

  // The power of two at or below |x|. Under `least` the visible numbers are evenly spaced.
  template <class V>
  LADDER_INLINE static V binade(V x, float least) {
    return not_above(not_below(x & V(float_of(kInfinity)), least), 0x1p127F);
  }

  template <class V>
  LADDER_INLINE static V join(V visible, V code) {
    const V part = code * V(1 / kSteps);
    const V nearly = visible + part * binade(visible, 0);  // below a power of two, steps are halved
    return visible + part * binade(nearly, kIsHalf ? 0x1p-14F : 0);
  }

  template <class V>
  LADDER_INLINE static V code_of(V full, V visible) {
    const V two_over_binade = binade(full, kIsHalf ? 0x1p-14F : 0x1p-126F) ^ V(float_of(kInfinity));
    return not_above(not_below((full - visible) * two_over_binade * V(kSteps / 2), -kMost), kMost);
  }
};

// A block of state is stored as roots, each a multiple of the block's scale: the square root of a
// signed value, and the fourth root of a sum of squares. Linear codes would flush the small values
// of a block to zero, and Adam would then divide by them.
template <bool kSquares>
struct Roots {
  static constexpr float kMost = kSquares ? 255 : 127;
  static constexpr float kZero = kSquares ? -128 : 0;  // the code of 0

  template <class V>
  LADDER_INLINE static V root_of(V x) {
    // An infinite scale would turn the block's zeros into NaN. The limit is the root of just
    // under 2^128. It comes after the first root, which a rule has usually taken already.
    return kSquares ? sqrt(min_second_if_nan(V(0x1.efbdecp63F), sqrt(x)))
                    : sqrt(magnitude(x)) | (x & V(-0.0F));
  }

  // Raises the code of a square to `least` steps above zero, unless it is zero.
  template <class V>
  LADDER_INLINE static V at_least(V code, float least) {
    if (!kSquares) return code;
    const V steps = code - V(kZero);
    return max_second_if_nan(steps, not_above(steps * V(least), least)) + V(kZero);
  }

  template <class V>
  LADDER_INLINE static V value_of(V code, float scale) {
    const V r = (kSquares ? code - V(kZero) : code) * V(scale);
    return kSquares ? (r * r) * (r * r) : r * magnitude(r);
  }

  // `peak` is the block's largest root, in magnitude. `dither` is added before the rounding.
  template <class V>
  LADDER_INLINE static V code_of(V r, float peak, float dither) {
    const V code = r * V(kMost / (peak < 1e-30F ? 1e-30F : peak)) + V(dither);
    if (!kSquares) return not_below(code, -kMost);                          // that is for NaN
    return max_second_if_nan(code, not_above(r * V(1e30F), 1)) + V(kZero);  // only 0 becomes 0
  }

  // With 19 significant bits, so that packing what was unpacked finds the same scale again.
  LADDER_INLINE static float scale_of(float peak) {
    const float scale = peak * (1 / kMost), wide = scale * 33;
    return wide - (wide - scale);
  }
};

// Adam's second moment moves by 0.1% a step, far less than a code does, and rounding to nearest
// would freeze it. So each step rounds at another threshold. Multiples of the golden ratio spread
// those evenly, and need no generator's state.
LADDER_INLINE float dither_of(float step) {
  const auto turn = static_cast<std::uint32_t>(static_cast<std::uint64_t>(step) * 0x9e3779b9);
  return (static_cast<float>(turn >> 8) * 0x1p-24F - 0.5F) * 0.9998F;
}

// Near zero, one code changes a square 16-fold, and a mean 4-fold. Adam's step is their quotient,
// so rounding alone could make it many times too large. A step therefore reads no square below this
// code, and elements that far below their block's largest take smaller steps than they should.
inline constexpr float kLeastSquareCode = 5;

// Cuts a finite gradient to 2^60. In torch an infinite square stops just that one element, but here
// it would share a scale with 31 others. Infinity and NaN become NaN, as `grad - grad` is.
template <class V>
LADDER_INLINE V with_finite_square(V grad) {
  return not_above(not_below(grad, -0x1p60F), 0x1p60F) + (grad - grad);
}

}  // namespace ladder::detail
