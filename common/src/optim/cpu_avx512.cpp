// The optimizer kernels in AVX-512.
#include "cpu_kernel.h"
#include "ladder/vec/avx512.h"

void ladder::avx512::update(const detail::Stretch& stretch) {
  detail::update_stretch<Vec>(stretch);
}
