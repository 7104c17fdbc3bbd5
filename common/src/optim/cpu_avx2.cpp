// The optimizer kernels in AVX2.
#include "cpu_kernel.h"
#include "ladder/vec/avx2.h"

void ladder::avx2::update(const detail::Stretch& stretch) { detail::update_stretch<Vec>(stretch); }
