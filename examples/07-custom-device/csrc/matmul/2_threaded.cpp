// Version 2: threads take rows of C. With the two inner loops swapped, each walks along rows of B,
// whose sums are independent, so the compiler vectorises it.
#include <algorithm>

#include "matmul.h"

namespace matmul {

// [threaded]
template <class T>
void threaded(const Product<T>& p, const Threads& threads) {
  threads.parallel_for(p.m, 1 + kGrain / (1 + p.n * p.k), [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      T* row = p.c + i * p.n;
      std::fill_n(row, p.n, T{0});
      for (Index k = 0; k < p.k; ++k) {
        const T a = p.a(i, k);
        for (Index j = 0; j < p.n; ++j) row[j] += a * p.b(k, j);
      }
    }
  });
}
// [/threaded]

template void threaded(const Product<float>&, const Threads&);
template void threaded(const Product<double>&, const Threads&);

}  // namespace matmul
