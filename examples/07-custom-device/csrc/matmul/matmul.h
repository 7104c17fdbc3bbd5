// C = A B in six versions, for float and double. None knows of torch.
#pragma once

#include <cstdint>

#include "ladder/matmul.h"

namespace matmul {

using Index = std::int64_t;
using ladder::Matrix;
using ladder::Product;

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
void tiled(const Product<T>& p, const Threads& threads);
template <class T>
void blocked(const Product<T>& p, const Threads& threads);
template <class T>
void tuned(const Product<T>& p, const Threads& threads);
// Throws std::runtime_error if the build found no BLAS.
template <class T>
void blas(const Product<T>& p, const Threads& threads);

// Adds A B to C, whose rows are `c_stride` apart. One variant for each instruction set.
template <ladder::Backend, class T>
void add_by_tiles(const Product<T>& p, Index c_stride);

template <class T>
struct Version {
  const char* name;
  void (*run)(const Product<T>&, const Threads&);
};

template <class T>
inline constexpr Version<T> kVersions[] = {{"naive", naive<T>}, {"threaded", threaded<T>},
                                           {"tiled", tiled<T>}, {"blocked", blocked<T>},
                                           {"tuned", tuned<T>}, {"blas", blas<T>}};
inline constexpr int kTuned = 4;  // its index in kVersions

}  // namespace matmul
