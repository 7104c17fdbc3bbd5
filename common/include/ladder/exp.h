/// @file
/// The exponential function, for the vector of any instruction set and for a GPU thread.
#pragma once

#include <numbers>

#include "ladder/vec/scalar.h"

namespace ladder {

/// e^x in each float32 lane, with the same bits on every back end.
///
/// For x from -87.3 to 88.3, the error is at most 1.1 units in the last place. A smaller x gives a
/// subnormal number or 0, and a larger one may give infinity a little early. NaN stays NaN.
template <template <class> class Vec>
LADDER_INLINE Vec<float> exp(Vec<float> x) {
  using V = Vec<float>;
  x = min_second_if_nan(V(89.0F), max_second_if_nan(V(-88.0F), x));

  // Write x as n ln 2 + r with a whole n, so that e^x = 2^n e^r. Floats near 1.5 * 2^23 are 1
  // apart, so adding that rounds n, and leaves it in the low bits, here with the exponent's bias of
  // 127.
  const V rounder = 0x1.8p23F + 127;
  const V biased = fma(x, V(std::numbers::log2e_v<float>), rounder), n = biased - rounder;
  // ln 2 is taken off in two parts, since one float holds too few of its digits.
  const V r = fma(n, V(1.90465430e-9F), fma(n, V(-std::numbers::ln2_v<float>), x));

  // |r| is at most ln 2 / 2. There, e^r is close to this polynomial, fitted at Chebyshev's nodes.
  V sum = fma(V(0.00139262135F), r, V(0.00836320297F));
  sum = fma(fma(fma(sum, r, V(0.0416665544F)), r, V(0.166665768F)), r, V(0.5F));
  return fma(fma(sum, r, V(1.0F)), r, V(1.0F)) * shift_to_exponent(biased);
}

/// e^x in float64, from the C library.
LADDER_INLINE scalar::Vec<double> exp(scalar::Vec<double> x) { return ::exp(x.v); }

}  // namespace ladder
