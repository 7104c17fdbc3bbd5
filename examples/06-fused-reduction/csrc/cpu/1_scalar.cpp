// Version 1: the loop. The compiler may not reorder a float sum, so it cannot vectorise it, and
// each addition waits for the one before.
#include "../kernels.h"

double ladder::cpu::scalar_sum(const Factors& block) {
  return with_type(block.dtype, [&]<class T>(T) -> double {
    const T *a = static_cast<const T*>(block.a), *b = static_cast<const T*>(block.b);
    // [sum]
    Math<T> sum = 0;
    for (std::int64_t i = 0; i < block.size; ++i) sum += widen(a[i]) * widen(b[i]);
    return sum;
    // [/sum]
  });
}
