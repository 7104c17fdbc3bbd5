// The matmul's kernels, as its driver and attention see them. Each is compiled once for each
// instruction set, and T is the type of the sums: float or double.
#pragma once

#include "ladder/matmul.h"

namespace ladder::detail {

using Index = std::int64_t;

inline constexpr int kHeight = 6;         // the rows of a register tile
inline constexpr Index kWidestTile = 64;  // in elements, and a multiple of every other tile's width

// Not std::min: the linker could give one instruction set another's copy of that.
LADDER_INLINE Index least(Index a, Index b) { return a < b ? a : b; }

// A strip of A, a tile's height by `depth`, stays in L1 while it meets a block of B, `depth` by
// `columns`, that fills half of L2. The panel of A, kPanelRows by `depth`, lies in L3.
inline constexpr Index kPanelRows = 1056, kMostDepth = 768;
struct Blocks {
  Index depth, columns;
};

// Rows whose elements lie side by side.
template <class T>
struct Dense {
  T* data;
  Index stride;

  LADDER_INLINE T* at(Index row, Index column = 0) const { return data + row * stride + column; }
  LADDER_INLINE Dense from(Index row, Index column) const { return {at(row, column), stride}; }
};

// Copies and widens `rows` x `columns` elements.
template <Backend, class T>
void pack(const Operand& from, Index rows, Index columns, Dense<T> to);

// Copies them and rounds them to `dtype`.
template <Backend, class T>
void unpack(Dense<T> from, Index rows, Index columns, void* to, Index to_stride, Dtype dtype);

// Sets C to A B, or `adds` that to it, for operands that are in the cache already. `columns` is a
// whole number of vectors.
template <Backend, class T>
void multiply_block(Matrix<T> a, Dense<T> b, Dense<T> c, Index rows, Index columns, Index depth,
                    bool adds);

// The same, where each float of A and B holds two bfloat16 terms, which the processor multiplies as
// they are. Only where simd::kHasPairs.
template <Backend>
void multiply_pairs(Matrix<float> a, Dense<float> b, Dense<float> c, Index rows, Index columns,
                    Index pairs);

// One thread's part of a product, with at most kPanelRows rows.
template <class T>
struct Part {
  Operand a, b;
  Dense<T> c;
  Index m, n, k;
  bool adds;
  bool in_pairs = false;  // A and B are bfloat16, and the instructions for that are wanted
};

// `packed_a` has room for m x (depth + kWidestTile) elements, and `packed_b` for a block.
template <Backend, class T>
void multiply_packed(const Part<T>& p, Blocks blocks, T* packed_a, T* packed_b);

// For few rows, operands of type T, a row-major B and a whole number of the widest tiles.
template <Backend, class T>
void multiply_skinny(const Part<T>& p);

// For few rows, and a B of any type whose columns lie in order, as a layer's weight does.
// `packed_a` has room for A.
template <Backend, class T>
void multiply_by_dots(const Part<T>& p, T* packed_a);

}  // namespace ladder::detail
