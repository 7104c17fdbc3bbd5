// The ways in which a CPU moves a tile; see tile.h.
#pragma once

#include <cstring>

#include "tile.h"

namespace ladder::detail {

// When every array is bfloat16, the order of the lanes does not matter, so take the cheapest.
template <class Vector>
struct EvenOdd {
  using V = Vector;
  static constexpr int kVectors = 2;
  static constexpr int kWidth = 2 * V::kLanes;

  LADDER_INLINE static void load(const BFloat16* from, V* tile) {
    V::load_even_odd(from, tile[0], tile[1]);
  }
  LADDER_INLINE static void store(BFloat16* to, const V* tile) {
    V::store_even_odd(to, tile[0], tile[1]);
  }
};

// One block of int8 state. A tensor's last has `count` elements, and goes through a padded copy.
template <class Vector, bool kIsWhole>
struct Block {
  using V = Vector;
  static constexpr int kWidth = kStateBlock;
  static constexpr int kVectors = kWidth / V::kLanes;
  using Whole = InOrder<V, kVectors>;
  std::int64_t count = kWidth;

  template <class T>
  LADDER_INLINE void load(const T* from, V* tile, T padding = {}) const {
    if constexpr (kIsWhole) return Whole::load(from, tile);
    T copy[kWidth];
    for (T& element : copy) element = padding;
    std::memcpy(copy, from, count * sizeof(T));
    Whole::load(copy, tile);
  }
  template <class T>
  LADDER_INLINE void store(T* to, const V* tile) const {
    if constexpr (kIsWhole) return Whole::store(to, tile);
    T copy[kWidth];
    Whole::store(copy, tile);
    std::memcpy(to, copy, count * sizeof(T));
  }

  LADDER_INLINE static float peak(V sizes) { return largest_size(sizes); }
  LADDER_INLINE static bool is_empty() { return false; }
  LADDER_INLINE static bool leads() { return true; }
};

}  // namespace ladder::detail
