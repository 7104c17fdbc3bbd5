// The matmul kernel: a tile of C stays in registers, and blocks of A and B stay in the caches.
#include "cpu_kernel.h"
#include "ladder/simd.h"

namespace ladder::detail {
namespace {

using simd::Vec;

// A tile is as large as leaves a few of the 16 or 32 registers for A and B.
constexpr Backend kIsa = simd::kBackend;
constexpr int kVectors = kIsa == Backend::kAvx512 || kIsa == Backend::kNeon ? 4 : 2;
template <class T>
constexpr Index kWidth = kVectors * Vec<T>::kLanes;

// Memory to ask for early, one address at each step of a tile: `first` bytes past `base`, and on.
struct Ahead {
  const void* base;
  Index first, step;
};

// Each step loads kWide vectors and kTall numbers, for kWide * kTall multiply-adds. With
// kPairs, each number is two bfloat16 terms, so a step does twice as many.
template <int kTall, int kWide, bool kPairs = false, class T, class MaybeConstT>
LADDER_INLINE void multiply_tile(Matrix<T> a, Dense<MaybeConstT> b, Dense<T> c, Index depth,
                                 bool adds, Ahead ahead = {}) {
  using V = Vec<T>;
  V sums[kTall * kWide];
  for (V& sum : sums) sum = T{0};
#pragma GCC unroll 4
  for (Index k = 0; k < depth; ++k) {
    if (ahead.step != 0) simd::prefetch(ahead.base, ahead.first + k * ahead.step);
    V row[kWide];
    for (int j = 0; j < kWide; ++j) row[j] = V::load(b.at(k, j * V::kLanes));
    for (int i = 0; i < kTall; ++i) {
      for (int j = 0; j < kWide; ++j) {
        V& sum = sums[i * kWide + j];
        if constexpr (kPairs) {
          sum = fma_pairs(V(a(i, k)), row[j], sum);
        } else {
          sum = fma(V(a(i, k)), row[j], sum);
        }
      }
    }
  }
#pragma GCC unroll 24
  for (int n = 0; n < kTall * kWide; ++n) {
    T* to = c.at(n / kWide, n % kWide * V::kLanes);
    (adds ? sums[n] + V::load(to) : sums[n]).store(to);
  }
}

// A column of tiles, each as tall as the remaining rows allow.
template <int kWide, bool kPairs, class T>
[[gnu::noinline]] void multiply_column(Matrix<T> a, Dense<T> b, Dense<T> c, Index rows, Index depth,
                                       bool adds) {
  Index i = 0;
  for (; rows - i >= kHeight && rows - i != kHeight + 2; i += kHeight) {  // 8 goes better as 4 + 4
    multiply_tile<kHeight, kWide, kPairs>(a.from(i, 0), b, c.from(i, 0), depth, adds);
  }
  for (; rows - i >= 4; i += 4)
    multiply_tile<4, kWide, kPairs>(a.from(i, 0), b, c.from(i, 0), depth, adds);
  for (; i < rows; ++i) multiply_tile<1, kWide, kPairs>(a.from(i, 0), b, c.from(i, 0), depth, adds);
}

template <bool kPairs, class T>
void multiply_columns(Matrix<T> a, Dense<T> b, Dense<T> c, Index rows, Index columns, Index depth,
                      bool adds) {
  for (Index j = 0; j < columns;) {
    const Index left = (columns - j) / Vec<T>::kLanes;
    const Index vectors = left >= kVectors ? kVectors : least(left, 2);
    const auto column = vectors == kVectors ? multiply_column<kVectors, kPairs, T>
                        : vectors == 2      ? multiply_column<2, kPairs, T>
                                            : multiply_column<1, kPairs, T>;
    column(a, b.from(0, j), c.from(0, j), rows, depth, adds);
    j += vectors * Vec<T>::kLanes;
  }
}

// A tile from a packed strip of B, of which `columns` lie inside C. A's next rows would come too
// late from L3, so each of the first tiles of these rows asks for one of them.
template <bool kPairs, class T>
[[gnu::noinline]] void multiply_strip(Matrix<T> a, T* strip, Dense<T> c, Index rows, Index columns,
                                      Index depth, bool adds, Index tiles_before) {
  constexpr Index kLanes = Vec<T>::kLanes, kBytes = sizeof(T);
  const Dense<T> b{strip, kWidth<T>};
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; j += 64 / kBytes) simd::prefetch(c.at(i, j), 0);
  }
  if (rows == kHeight && columns == kWidth<T> && tiles_before < kHeight) {
    const Ahead next_row{a.data, (kHeight + tiles_before) * a.row_stride * kBytes, kBytes};
    return multiply_tile<kHeight, kVectors, kPairs, T>({a.data, a.row_stride, 1}, b, c, depth, adds,
                                                       next_row);
  }
  if (columns % kLanes == 0) return multiply_columns<kPairs>(a, b, c, rows, columns, depth, adds);
  T tile[kHeight][kWidth<T>];
  const Index padded = (columns + kLanes - 1) / kLanes * kLanes;
  multiply_columns<kPairs, T>(a, b, {&tile[0][0], kWidth<T>}, rows, padded, depth, false);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) *c.at(i, j) = adds ? tile[i][j] + *c.at(i, j) : tile[i][j];
  }
}

// Cuts B into strips as wide as a tile. The last is filled up with zeros.
template <class T>
void pack_strips(const Operand& b, Index depth, Index columns, T* to) {
  T* last = to + columns / kWidth<T> * kWidth<T> * depth;
  if (columns % Vec<T>::kLanes != 0) __builtin_memset(last, 0, kWidth<T> * depth * sizeof(T));
  // Memory is fastest in order, so a row-major B is taken a few rows at a time.
  const Index rows = b.column_stride == 1 ? 16 : depth;
  for (Index k = 0; k < depth; k += rows) {
    for (Index j = 0; j < columns; j += kWidth<T>) {
      pack<kIsa, T>(b.from(k, j), least(rows, depth - k), least(kWidth<T>, columns - j),
                    {to + j * depth + k * kWidth<T>, kWidth<T>});
    }
  }
}

// What was widened from bfloat16 has nothing in its lower half, so two such numbers fit one float.
// These two put the terms 2k and 2k + 1 into place k, in a packed A and in the strips of B.
template <class T>
void pair_up_columns(Dense<T> a, Index rows, Index depth) {
  for (Index i = 0; i < rows; ++i) {
    *a.at(i, depth) = 0;
    for (Index k = 0; k < depth; k += 2 * Vec<T>::kLanes) {
      const Vec<T> first = Vec<T>::load(a.at(i, k)),
                   second = Vec<T>::load(a.at(i, k + Vec<T>::kLanes));
      BFloat16 halves[2 * Vec<T>::kLanes];
      first.store(halves);
      second.store(halves + Vec<T>::kLanes);
      __builtin_memcpy(a.at(i, k / 2), halves, sizeof halves);
    }
  }
}
template <class T>
void pair_up_rows(T* strips, Index depth, Index columns) {
  using V = Vec<T>;
  for (Index j = 0; j < columns; j += V::kLanes) {
    const Dense<T> b{strips + j / kWidth<T> * kWidth<T> * depth + j % kWidth<T>, kWidth<T>};
    for (Index k = 0; k < depth; k += 2) {
      const V odd = k + 1 < depth ? V::load(b.at(k + 1)) : V(T{0});
      V::from_bits((V::load(b.at(k)).bits() >> 16) ^ odd.bits()).store(b.at(k / 2));
    }
  }
}

template <bool kPairs, class T>
void multiply_blocks(const Part<T>& p, Blocks blocks, T* packed_a, T* packed_b) {
  for (Index k0 = 0; k0 < p.k; k0 += blocks.depth) {
    const Index depth = least(blocks.depth, p.k - k0);
    const Operand panel = p.a.from(0, k0);
    Matrix<T> a{static_cast<const T*>(panel.data), panel.row_stride, 1};
    if (size_of(panel.dtype) != sizeof(T) || panel.column_stride != 1) {
      a = {packed_a, (depth + 31) / 32 * 32 + 16, 1};  // odd in cache lines, so rows do not collide
      pack<kIsa, T>(panel, p.m, depth, {packed_a, a.row_stride});
      if constexpr (kPairs) pair_up_columns<T>({packed_a, a.row_stride}, p.m, depth);
    }
    for (Index j0 = 0; j0 < p.n; j0 += blocks.columns) {
      const Index columns = least(blocks.columns, p.n - j0);
      pack_strips(p.b.from(k0, j0), depth, columns, packed_b);
      if constexpr (kPairs) pair_up_rows(packed_b, depth, columns);
      for (Index i = 0; i < p.m; i += kHeight) {
        for (Index j = 0; j < columns; j += kWidth<T>) {
          multiply_strip<kPairs>(a.from(i, 0), packed_b + j * depth, p.c.from(i, j0 + j),
                                 least(kHeight, p.m - i), least(kWidth<T>, columns - j),
                                 kPairs ? (depth + 1) / 2 : depth, p.adds || k0 > 0, j / kWidth<T>);
        }
      }
    }
  }
}

constexpr Index kSlice = 32;  // the rows of B that multiply_slice takes at a time

// With few rows, each element of B is used so seldom that packing it would take as long as the
// product. So read B where it lies, once: a slice of rows at a time, in strips of kWide vectors.
template <int kWide, class T>
[[gnu::noinline]] void multiply_slice(const Part<T>& p, Index k0, Index j) {
  const Index depth = least(kSlice, p.k - k0);
  const Matrix<T> a{static_cast<const T*>(p.a.from(0, k0).data), p.a.row_stride, p.a.column_stride};
  const Dense<const T> b{static_cast<const T*>(p.b.from(k0, j).data), p.b.row_stride};
  // Meanwhile, ask for this strip's share of the next slice. Memory is fastest in order, so if the
  // slice is in one piece, that share is a run of it and not the strip.
  constexpr Index kBytes = sizeof(T), kHalf = kWide * sizeof(Vec<T>) / 2;
  const Index row = b.stride * kBytes;
  const auto ahead = [&](Index half) -> Ahead {
    if (b.stride != p.n) return {b.data, kSlice * row + half * 64, row};
    return {b.data, kSlice * (row + j * kBytes + half * kHalf) - j * kBytes, kHalf};
  };
  const bool adds = p.adds || k0 > 0;
  Index i = 0;
  for (; i + 4 <= p.m; i += 4) {
    multiply_tile<4, kWide>(a.from(i, 0), b, p.c.from(i, j), depth, adds, ahead(i / 4 % 2));
  }
  for (; i < p.m; ++i) {
    multiply_tile<1, kWide>(a.from(i, 0), b, p.c.from(i, j), depth, adds, ahead(i % 2));
  }
}

}  // namespace

template <Backend, class T>
void multiply_block(Matrix<T> a, Dense<T> b, Dense<T> c, Index rows, Index columns, Index depth,
                    bool adds) {
  multiply_columns<false>(a, b, c, rows, columns, depth, adds);
}

template <Backend>
void multiply_pairs(Matrix<float> a, Dense<float> b, Dense<float> c, Index rows, Index columns,
                    Index pairs) {
  multiply_columns<simd::kHasPairs>(a, b, c, rows, columns, pairs, false);
}

template <Backend, class T>
void multiply_packed(const Part<T>& p, Blocks blocks, T* packed_a, T* packed_b) {
  if constexpr (simd::kHasPairs && std::is_same_v<T, float>) {
    if (p.in_pairs) return multiply_blocks<true>(p, blocks, packed_a, packed_b);
  }
  multiply_blocks<false>(p, blocks, packed_a, packed_b);
}

template <Backend, class T>
void multiply_skinny(const Part<T>& p) {
  constexpr Index kLanes = Vec<T>::kLanes;
  for (Index k0 = 0; k0 < p.k; k0 += kSlice) {
    for (Index j = 0; j < p.n;) {  // two vectors at a time only to come out even
      const Index vectors = (p.n - j) / kLanes % 3 == 0 ? 3 : 2;
      (vectors == 3 ? multiply_slice<3, T> : multiply_slice<2, T>)(p, k0, j);
      j += vectors * kLanes;
    }
  }
}

template void multiply_block<kIsa, float>(Matrix<float>, Dense<float>, Dense<float>, Index, Index,
                                          Index, bool);
template void multiply_block<kIsa, double>(Matrix<double>, Dense<double>, Dense<double>, Index,
                                           Index, Index, bool);
template void multiply_pairs<kIsa>(Matrix<float>, Dense<float>, Dense<float>, Index, Index, Index);
template void multiply_packed<kIsa>(const Part<float>&, Blocks, float*, float*);
template void multiply_packed<kIsa>(const Part<double>&, Blocks, double*, double*);
template void multiply_skinny<kIsa>(const Part<float>&);
template void multiply_skinny<kIsa>(const Part<double>&);

}  // namespace ladder::detail
