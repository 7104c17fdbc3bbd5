// C = A B in four versions, for float and double. None knows of torch.
#pragma once

#include <cstdint>

#include "ladder/inline.h"
#include "ladder/parallel.h"

namespace matmul {

using Index = std::int64_t;

// With any strides, so a transposed matrix needs no copy.
template <class T>
struct Matrix {
  const T* data;
  Index row_stride, column_stride;

  LADDER_INLINE const T& operator()(Index row, Index column) const {
    return data[row * row_stride + column * column_stride];
  }
  LADDER_INLINE Matrix from(Index row, Index column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

// A is m x k, B is k x n, and C is m x n with its rows one after another.
template <class T>
struct Product {
  Matrix<T> a, b;
  T* c;
  Index m, n, k;
};

struct Threads {
  ladder::ParallelFor parallel_for;
  int count;
};

// Fewer multiply-adds than this are done before another thread wakes up.
inline constexpr Index kGrain = 1 << 18;

template <class T>
void naive(const Product<T>& p, const Threads& threads);
template <class T>
void threaded(const Product<T>& p, const Threads& threads);
template <class T>
void tuned(const Product<T>& p, const Threads& threads);
// Throws std::runtime_error if the build found no BLAS.
template <class T>
void blas(const Product<T>& p, const Threads& threads);

template <class T>
struct Version {
  const char* name;
  void (*run)(const Product<T>&, const Threads&);
};

template <class T>
inline constexpr Version<T> kVersions[] = {
    {"naive", naive<T>}, {"threaded", threaded<T>}, {"tuned", tuned<T>}, {"blas", blas<T>}};
inline constexpr int kTuned = 2;

}  // namespace matmul
