// The optimizer kernels in NEON.
#include "cpu_kernel.h"
#include "ladder/vec/neon.h"

void ladder::neon::update(const detail::Stretch& stretch) { detail::update_stretch<Vec>(stretch); }
