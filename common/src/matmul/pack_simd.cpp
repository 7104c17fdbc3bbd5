// Copies between a matrix of any type and strides, and the dense blocks that the kernels work on.
#include "cpu_kernel.h"
#include "ladder/simd.h"

namespace ladder::detail {
namespace {

using simd::Vec;

// Interleaving the first half of the vectors with the second, log2(n) times, transposes n of them.
template <class S>
LADDER_INLINE void transpose_square(const S* from, Index stride, Dense<float> to) {
  constexpr int kSide = Vec<float>::kLanes;
  Vec<float> lines[kSide], mixed[kSide + 1];  // with one lane, dead code names mixed[1]
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    lines[i] = Vec<float>::load(from + i * stride);
    simd::prefetch(from + i * stride, 256);
  }
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      interleave(lines[i], lines[i + kSide / 2], mixed[2 * i], mixed[2 * i + 1]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) lines[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) lines[i].store(to.at(i));
}

template <class S, class T>
void pack_as(Matrix<S> from, Index rows, Index columns, Dense<T> to) {
  constexpr Index kLanes = Vec<T>::kLanes;
  Index done_rows = 0;  // vectors have done these rows, but for their ragged ends
  const Index whole = columns - columns % kLanes;
  if (from.column_stride == 1) {
    for (; done_rows < rows; ++done_rows) {
      const S* row = &from(done_rows, 0);
      for (Index j = 0; j < whole; j += kLanes) {
        simd::prefetch(row + j, 16 * from.row_stride * Index{sizeof(S)});
        Vec<T>::load(row + j).store(to.at(done_rows, j));
      }
    }
  } else if constexpr (std::is_same_v<T, float>) {
    if (from.row_stride == 1) done_rows = rows - rows % kLanes;  // as a layer's weight is
    for (Index j = 0; j < whole; j += kLanes) {
      for (Index i = 0; i < done_rows; i += kLanes) {
        transpose_square(&from(i, j), from.column_stride, to.from(i, j));
      }
    }
  }
  for (Index i = whole == columns ? done_rows : 0; i < rows; ++i) {
    for (Index j = i < done_rows ? whole : 0; j < columns; ++j) *to.at(i, j) = widen(from(i, j));
  }
}

template <class S, class T>
void unpack_as(Dense<T> from, Index rows, Index columns, Dense<S> to) {
  for (Index i = 0; i < rows; ++i) {
    Index j = 0;
    for (; j + Vec<T>::kLanes <= columns; j += Vec<T>::kLanes) {
      Vec<T>::load(from.at(i, j)).store(to.at(i, j));
    }
    for (; j < columns; ++j) *to.at(i, j) = narrow<S>(*from.at(i, j));
  }
}

}  // namespace

template <Backend, class T>
void pack(const Operand& from, Index rows, Index columns, Dense<T> to) {
  with_type(from.dtype, [&]<class S>(S) {
    if constexpr (std::is_same_v<Math<S>, T>) {
      pack_as<S>({static_cast<const S*>(from.data), from.row_stride, from.column_stride}, rows,
                 columns, to);
    }
  });
}

template <Backend, class T>
void unpack(Dense<T> from, Index rows, Index columns, void* to, Index to_stride, Dtype dtype) {
  with_type(dtype, [&]<class S>(S) {
    if constexpr (std::is_same_v<Math<S>, T>) {
      unpack_as<S>(from, rows, columns, {static_cast<S*>(to), to_stride});
    }
  });
}

template void pack<simd::kBackend>(const Operand&, Index, Index, Dense<float>);
template void pack<simd::kBackend>(const Operand&, Index, Index, Dense<double>);
template void unpack<simd::kBackend>(Dense<float>, Index, Index, void*, Index, Dtype);
template void unpack<simd::kBackend>(Dense<double>, Index, Index, void*, Index, Dtype);

}  // namespace ladder::detail
