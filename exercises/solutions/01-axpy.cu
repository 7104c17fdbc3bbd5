// Write a kernel and its launch: y[i] += a * x[i], for any size.
#include <cstdint>

#include "ladder/gpu.h"

namespace ladder::LADDER_TARGET {

__global__ void axpy_kernel(float a, const float* x, float* y, std::int64_t size) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < size) y[i] += a * x[i];
}

void axpy(float a, const float* x, float* y, std::int64_t size, void* stream) {
  if (size == 0) return;
  const auto blocks = static_cast<unsigned>((size + 255) / 256);
  launch(axpy_kernel, blocks, 256, stream, a, x, y, size);
}

}  // namespace ladder::LADDER_TARGET
