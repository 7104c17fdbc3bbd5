// Version 1: the definition. Each step down a column of B touches another cache line, and each
// addition waits for the one before.
#include "matmul.h"

namespace matmul {

// [naive]
template <class T>
void naive(const Product<T>& p, const Threads& /*threads*/) {
  for (Index i = 0; i < p.m; ++i) {
    for (Index j = 0; j < p.n; ++j) {
      T sum = 0;
      for (Index k = 0; k < p.k; ++k) sum += p.a(i, k) * p.b(k, j);
      p.c[i * p.n + j] = sum;
    }
  }
}
// [/naive]

template void naive(const Product<float>&, const Threads&);
template void naive(const Product<double>&, const Threads&);

}  // namespace matmul
