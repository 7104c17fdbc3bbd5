// One block of a dot product, on any instruction set's vectors.
#include <cstring>

#include "ladder/simd.h"
#include "order.h"

namespace ladder::detail {
namespace {

// [block]
template <class T>
double sum_products(const T* a, const T* b, std::int64_t size) {
  using V = simd::Vec<Math<T>>;
  constexpr int kVectors = kColumns / V::kLanes;
  V total[kVectors], run[kVectors];  // independent sums, so that no addition waits for the last

  const auto add_row = [&](const T* x, const T* y) {
    for (int n = 0; n < kVectors; ++n, x += V::kLanes, y += V::kLanes) {
      run[n] = mul_add(V::load(x), V::load(y), run[n]);
    }
  };
  for (V& sum : total) sum = Math<T>{0};
  for (std::int64_t at = 0; at < size;) {
    for (V& sum : run) sum = Math<T>{0};
    const std::int64_t end = size - at < kRunElements ? size : at + kRunElements;
    for (; at + kColumns <= end; at += kColumns) {
      for (int byte = 0; byte < kColumns * int{sizeof(T)}; byte += 64) {
        simd::prefetch(a + at, 1024 + byte);
        simd::prefetch(b + at, 1024 + byte);
      }
      add_row(a + at, b + at);
    }
    if (at < end) {  // the tail, padded with zeros
      T x[kColumns] = {}, y[kColumns] = {};
      std::memcpy(x, a + at, (end - at) * sizeof(T));
      std::memcpy(y, b + at, (end - at) * sizeof(T));
      add_row(x, y);
      at = end;
    }
    for (int n = 0; n < kVectors; ++n) total[n] = total[n] + run[n];
  }

  for (int half = kVectors / 2; half > 0; half /= 2) {
    for (int n = 0; n < half; ++n) total[n] = total[n] + total[n + half];
  }
  Math<T> lanes[V::kLanes];
  total[0].store(lanes);
  for (int half = V::kLanes / 2; half > 0; half /= 2) {
    for (int n = 0; n < half; ++n) lanes[n] += lanes[n + half];
  }
  return lanes[0];
}
// [/block]

}  // namespace

template <Backend>
double sum_block(const Factors& f, std::int64_t begin) {
  const std::int64_t size = f.size - begin < kDotBlock ? f.size - begin : kDotBlock;
  return with_type(f.dtype, [&]<class T>(T) {
    return sum_products(static_cast<const T*>(f.a) + begin, static_cast<const T*>(f.b) + begin,
                        size);
  });
}
template double sum_block<simd::kBackend>(const Factors&, std::int64_t);

}  // namespace ladder::detail
