// Version 3 on a CPU. A row stays in the cache, so passes are cheap and exponentials are not: take
// one for each element, a vector at a time, and keep it.
#include "kernels.h"
#include "ladder/exp.h"
#include "ladder/simd.h"

namespace softmax_norm {

// [kernel]
template <ladder::Backend>
void vectors(const float* x, float* out, std::int64_t width) {
  using V = ladder::simd::Vec<float>;
  constexpr int kLanes = V::kLanes;
  // The end of the row goes into a vector of its own, filled up with numbers that weigh nothing.
  const std::int64_t whole = width - width % kLanes;
  float tail[kLanes], lanes[kLanes], row_max = -INFINITY, row_sum = 0;
  for (int i = 0; i < kLanes; ++i) tail[i] = whole + i < width ? x[whole + i] : -INFINITY;

  V maxima = V::load(tail);
  for (std::int64_t i = 0; i < whole; i += kLanes)
    maxima = max_second_if_nan(V::load(x + i), maxima);
  maxima.store(lanes);
  for (const float lane : lanes) row_max = lane > row_max ? lane : row_max;

  V sums = ladder::exp(V::load(tail) - row_max);
  sums.store(tail);
  for (std::int64_t i = 0; i < whole; i += kLanes) {
    const V weight = ladder::exp(V::load(x + i) - row_max);
    weight.store(out + i);
    sums = sums + weight;
  }
  sums.store(lanes);
  for (const float lane : lanes) row_sum += lane;

  const float scale = 1 / row_sum;
  for (std::int64_t i = 0; i < whole; i += kLanes) (V::load(out + i) * scale).store(out + i);
  for (std::int64_t i = whole; i < width; ++i) out[i] = tail[i - whole] * scale;
}
// [/kernel]

template void vectors<ladder::simd::kBackend>(const float*, float*, std::int64_t);

}  // namespace softmax_norm
