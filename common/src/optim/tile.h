// The body of every optimizer kernel: load a tile, apply a rule, store the tile.
//
// A driver brings an `Io`, which says how `kWidth` consecutive elements travel between memory and
// `kVectors` registers of type `V`, and decides which tiles a thread takes.
#pragma once

#include <cstdint>

#include "rules.h"

namespace ladder::detail {

// Whole vectors, one after another.
template <class Vector, int kCount>
struct InOrder {
  using V = Vector;
  static constexpr int kVectors = kCount;
  static constexpr int kWidth = kCount * V::kLanes;

  template <class T>
  LADDER_INLINE static void load(const T* from, V* tile) {
    for (int n = 0; n < kVectors; ++n, from += V::kLanes) tile[n] = V::load(from);
  }
  template <class T>
  LADDER_INLINE static void store(T* to, const V* tile) {
    for (int n = 0; n < kVectors; ++n, to += V::kLanes) tile[n].store(to);
  }
};

// For what is left after the last whole tile.
template <class P>
using OneElement = InOrder<scalar::Vec<Math<P>>, 1>;

template <class R>
LADDER_INLINE Switches switches_of(const R& rule, const Slot& slot) {
  const bool has_last = R::kRequiredStates < R::kStates && slot.state[R::kStates - 1] != nullptr;
  return rule.gradient.on | (has_last ? kLastState : 0);
}

// [tile]
// P is the stored type of parameter and gradient, S that of the state.
template <class Io, class P, class S, class R>
LADDER_INLINE void update_tile(const R& rule, Switches on, const Slot& slot, std::int64_t at) {
  using V = typename Io::V;
  const bool has_last = on & kLastState;
  V param[Io::kVectors], grad[Io::kVectors], state[R::kStates][Io::kVectors];

  Io::load(static_cast<P*>(slot.param) + at, param);
  Io::load(static_cast<P*>(slot.grad) + at, grad);
  for (int k = 0; k < R::kStates; ++k) {
    for (V& absent : state[k]) absent = Math<P>{0};
    if (k < R::kRequiredStates || has_last) Io::load(static_cast<S*>(slot.state[k]) + at, state[k]);
  }

  if (on & kUnscale) {
    for (V& g : grad) g = g * rule.gradient.inverse_scale;
    Io::store(static_cast<P*>(slot.grad) + at, grad);
  }
  for (int n = 0; n < Io::kVectors; ++n) {
    V own[R::kStates];
    for (int k = 0; k < R::kStates; ++k) own[k] = state[k][n];
    rule.update(param[n], rule.gradient.adjust(grad[n], param[n], on), own, on);
    for (int k = 0; k < R::kStates; ++k) state[k][n] = own[k];
  }

  Io::store(static_cast<P*>(slot.param) + at, param);
  for (int k = 0; k < R::kStates; ++k) {
    if (k < R::kRequiredStates || has_last)
      Io::store(static_cast<S*>(slot.state[k]) + at, state[k]);
  }
}
// [/tile]

}  // namespace ladder::detail
