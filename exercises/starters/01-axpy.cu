// Write a kernel and its launch: y[i] += a * x[i], for any size.
#include <cstdint>

#include "ladder/gpu.h"

namespace ladder::LADDER_TARGET {

__global__ void axpy_kernel(float a, const float* x, float* y, std::int64_t size) {
  // Your turn: which element is this thread's, and does it exist?
  const std::int64_t i = threadIdx.x;
  y[i] += a * x[i];
}

void axpy(float a, const float* x, float* y, std::int64_t size, void* stream) {
  const unsigned blocks = 1;  // and how many does it take?
  launch(axpy_kernel, blocks, 256, stream, a, x, y, size);
}

}  // namespace ladder::LADDER_TARGET
