// Version 4: threads share the blocks out. This is common/'s driver, which also fixes the order of
// the sum, so that no thread count changes a bit.
#include "../kernels.h"

double ladder::cpu::threads_sum(const Factors& all, const ParallelFor& parallel_for) {
  return dot_cpu({&all, 1}, parallel_for);
}
