// The kernel that the exercise binds.
#include <cstdint>
#include <stdexcept>

__global__ void triple_kernel(const float* x, float* out, std::int64_t size) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < size) out[i] = 3 * x[i];
}

void launch_triple(const float* x, float* out, std::int64_t size, cudaStream_t stream) {
  triple_kernel<<<(size + 255) / 256, 256, 0, stream>>>(x, out, size);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(error));
}
