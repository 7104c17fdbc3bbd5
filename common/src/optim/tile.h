// The body of every optimizer kernel: load a tile, apply a rule, store the tile.
//
// A driver brings an `Io`, which says how `kWidth` consecutive elements travel between memory and
// `kVectors` registers of type `V`, and decides which tiles a thread takes. A `Storage` says which
// arrays those are, and how they are coded.
#pragma once

#include <cstdint>

#include "rules.h"
#include "storage.h"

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

// These two count at compile time, because state `k` has a codec of its own.
template <class R, int k = 0, class Io, class Storage, class Tile>
LADDER_INLINE void load_states(Io io, const Storage& storage, Switches on, const Slot& slot,
                               std::int64_t at, Tile* state) {
  if (k < R::kRequiredStates || (on & kLastState)) {
    storage.template load_state<(k >= R::kSignedStates)>(io, slot, k, at, state[k]);
  }
  if constexpr (k + 1 < R::kStates) load_states<R, k + 1>(io, storage, on, slot, at, state);
}

template <class R, int k = 0, class Io, class Storage, class Tile>
LADDER_INLINE void store_states(Io io, const Storage& storage, Switches on, const Slot& slot,
                                std::int64_t at, Tile* state) {
  if (k < R::kRequiredStates || (on & kLastState)) {
    storage.template store_state<(k >= R::kSignedStates)>(io, slot, k, at, state[k]);
  }
  if constexpr (k + 1 < R::kStates) store_states<R, k + 1>(io, storage, on, slot, at, state);
}

// [tile]
template <class Io, class R, class Storage>
LADDER_INLINE void update_tile(Io io, const R& rule, const Storage& storage, Switches on,
                               const Slot& slot, std::int64_t at) {
  using V = typename Io::V;
  using P = typename Storage::Param;
  V param[Io::kVectors], grad[Io::kVectors], state[R::kStates][Io::kVectors];

  storage.load_weights(io, slot, at, param);
  io.load(static_cast<P*>(slot.grad) + at, grad);
  for (V& absent : state[R::kStates - 1]) absent = Math<P>{0};
  load_states<R>(io, storage, on, slot, at, state);

  if (on & kUnscale) {
    for (V& g : grad) g = g * rule.gradient.inverse_scale;
    io.store(static_cast<P*>(slot.grad) + at, grad);
  }
  for (int n = 0; n < Io::kVectors; ++n) {
    V own[R::kStates];
    for (int k = 0; k < R::kStates; ++k) own[k] = state[k][n];
    rule.update(param[n], rule.gradient.adjust(grad[n], param[n], on), own, on);
    for (int k = 0; k < R::kStates; ++k) state[k][n] = own[k];
  }

  storage.store_weights(io, slot, at, param);
  store_states<R>(io, storage, on, slot, at, state);
}
// [/tile]

}  // namespace ladder::detail
