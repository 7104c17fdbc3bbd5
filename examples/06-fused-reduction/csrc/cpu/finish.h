// The end of a vector loop: the lanes, and the elements that filled no vector.
#pragma once

#include "../kernels.h"
#include "ladder/simd.h"

namespace ladder::cpu {

template <class V, class T>
LADDER_INLINE double finish(V sums, const T* a, const T* b, std::int64_t left) {
  Math<T> lanes[V::kLanes], sum = 0;
  sums.store(lanes);
  for (const Math<T> lane : lanes) sum += lane;
  for (std::int64_t i = 0; i < left; ++i) sum += widen(a[i]) * widen(b[i]);
  return sum;
}

}  // namespace ladder::cpu
