/// @file
/// The vector of one lane: what a GPU thread, a tail and a CPU without SIMD compute with.
/// The other headers of this folder give the same interface to an instruction set.
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): the C names work on every GPU compiler

#include <type_traits>

#include "ladder/dtype.h"
#include "ladder/inline.h"

namespace ladder::scalar {

/// `kLanes` numbers of type `T`, `float` or `double`. Each operation rounds once, as IEEE 754 says,
/// so a result does not depend on the vector's width.
template <class T>
struct Vec {
  static constexpr int kLanes = 1;  ///< Numbers in a vector.
  T v;                              ///< The register.

  /// Leaves the lanes undefined.
  Vec() = default;
  /// Puts `x` in every lane. Implicit, so that a formula can mix numbers and vectors.
  LADDER_INLINE Vec(T x) : v(x) {}

  /// Reads and widens `kLanes` elements.
  template <class Stored>
  LADDER_INLINE static Vec load(const Stored* from) {
    return widen(*from);
  }
  /// Rounds and writes `kLanes` elements.
  template <class Stored>
  LADDER_INLINE void store(Stored* to) const {
    *to = narrow<Stored>(v);
  }

  /// @cond
  LADDER_INLINE friend Vec operator+(Vec a, Vec b) { return a.v + b.v; }
  LADDER_INLINE friend Vec operator-(Vec a, Vec b) { return a.v - b.v; }
  LADDER_INLINE friend Vec operator*(Vec a, Vec b) { return a.v * b.v; }
  LADDER_INLINE friend Vec operator/(Vec a, Vec b) { return a.v / b.v; }
  /// @endcond

  /// `a * b + c`, rounded once.
  LADDER_INLINE friend Vec mul_add(Vec a, Vec b, Vec c) {
    if constexpr (std::is_same_v<T, float>) {
      return ::fmaf(a.v, b.v, c.v);
    } else {
      return ::fma(a.v, b.v, c.v);
    }
  }
  /// The square root.
  LADDER_INLINE friend Vec root(Vec a) {
    if constexpr (std::is_same_v<T, float>) {
      return ::sqrtf(a.v);
    } else {
      return ::sqrt(a.v);
    }
  }
  /// The larger, or NaN if either is.
  LADDER_INLINE friend Vec maximum(Vec a, Vec b) { return a.v > b.v || a.v != a.v ? a : b; }
};

}  // namespace ladder::scalar
