// Version 3, the driver: gives each thread a band of C. The work is in 3_tuned_simd.cpp.
#include "3_tuned.h"

#include <algorithm>
#include <memory>

namespace matmul {
namespace {

template <class T>
T* scratch() {
  struct alignas(64) Room {
    T elements[kScratch];
  };
  thread_local const auto room = std::make_unique<Room>();
  return room->elements;
}

}  // namespace

template <class T>
void tuned(const Product<T>& p, const Threads& threads) {
  if (p.m == 0 || p.n == 0 || p.k == 0) return static_cast<void>(std::fill_n(p.c, p.m * p.n, T{0}));
  const auto unit = ladder::with_unit(ladder::default_backend(),
                                      []<ladder::Backend kUnit>() { return &multiply<kUnit, T>; });
  if (threads.count == 1 || p.m * p.n * p.k <= kGrain) return unit(p, p.n, scratch<T>());

  // Each thread packs all of one matrix, so cut across the longer side. Cuts fall between tiles.
  const bool by_rows = p.m >= p.n;
  const Index length = by_rows ? p.m : p.n, step = by_rows ? 12 : 32;
  const Index each = step * p.k * (by_rows ? p.n : p.m);
  threads.parallel_for((length + step - 1) / step, 1 + kGrain / each, [&](Index begin, Index end) {
    const Index first = begin * step, count = std::min(end * step, length) - first;
    const Product<T> part =
        by_rows ? Product<T>{p.a.from(first, 0), p.b, p.c + first * p.n, count, p.n, p.k}
                : Product<T>{p.a, p.b.from(0, first), p.c + first, p.m, count, p.k};
    unit(part, p.n, scratch<T>());
  });
}

template void tuned(const Product<float>&, const Threads&);
template void tuned(const Product<double>&, const Threads&);

}  // namespace matmul
