// The CPU kernel, over any instruction set's Vec. Each unit gets a private copy of it.
#pragma once

#include <type_traits>

#include "cpu_units.h"
#include "dispatch.h"
#include "tile.h"

namespace ladder::detail {
namespace {  // NOLINT(misc-anonymous-namespace-in-header): units must not share code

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

// Asks early for the memory eight cache lines on: the processor's own guess stops at each page.
template <class T>
LADDER_INLINE void prefetch([[maybe_unused]] const void* array, [[maybe_unused]] std::int64_t at) {
#if defined(__GNUC__)
  const auto ahead = reinterpret_cast<std::uintptr_t>(static_cast<const T*>(array) + at) + 512;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the array, where no pointer may
  __builtin_prefetch(reinterpret_cast<const void*>(ahead));
#endif
}

// [loop]
template <class Io, class P, class S, class R>
LADDER_INLINE void update_tiles(const R& rule, Switches on, const Slot& slot, std::int64_t& at,
                                std::int64_t end) {
  for (; at + Io::kWidth <= end; at += Io::kWidth) {
    prefetch<P>(slot.param, at);
    prefetch<P>(slot.grad, at);
    for (int k = 0; k < R::kStates; ++k) {
      if (k < R::kRequiredStates || (on & kLastState)) prefetch<S>(slot.state[k], at);
    }
    update_tile<Io, P, S>(rule, on, slot, at);
  }
}

// `rule` and `slot` come by value: the compiler then knows that no store changes them.
template <class V, class P, class S, class R>
void update_range(const R rule, const Slot slot, std::int64_t at, std::int64_t end) {
  constexpr bool kEvenOdd = std::is_same_v<S, BFloat16> && V::kLanes > 1;
  using Io = std::conditional_t<kEvenOdd, EvenOdd<V>, InOrder<V, 2>>;

  // The usual settings get loops of their own, where the switches are constants and cost nothing.
  constexpr Switches kUsual = R::kRequiredStates == 0 ? kLastState : 0;  // momentum; no AMSGrad
  const Switches on = switches_of(rule, slot);
  if (on == kUsual) {
    update_tiles<Io, P, S>(rule, kUsual, slot, at, end);
  } else if (on == (kUsual | kPenalize)) {
    update_tiles<Io, P, S>(rule, kUsual | kPenalize, slot, at, end);
  } else {
    update_tiles<Io, P, S>(rule, on, slot, at, end);
  }
  for (; at < end; ++at) update_tile<OneElement<P>, P, S>(rule, on, slot, at);  // the tail
}
// [/loop]

template <template <class> class Vec>
void update_stretch(const Stretch& stretch) {
  with_kernel(*stretch.batch, [&]<class R, class P, class S>() {
    R rule{};
    float rule_step = 0;
    for (const Slot* slot = stretch.first; slot <= stretch.last; ++slot) {
      // Neighbours have nearly always taken the same number of steps.
      const float step = slot->step == nullptr ? 0 : *slot->step;
      if (slot == stretch.first || step != rule_step) rule = R::make(stretch.batch->options, step);
      rule_step = step;
      update_range<Vec<Math<P>>, P, S>(rule, *slot, slot == stretch.first ? stretch.begin : 0,
                                       slot == stretch.last ? stretch.end : slot->size);
    }
  });
}

}  // namespace
}  // namespace ladder::detail
