// The optimizer kernels in plain C++.
#include "cpu_kernel.h"
#include "ladder/vec/scalar.h"

void ladder::scalar::update(const detail::Stretch& stretch) {
  detail::update_stretch<Vec>(stretch);
}
