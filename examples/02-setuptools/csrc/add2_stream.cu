// Everything that mentions CUDA. It includes no tensor header: nvcc would parse that again for
// every architecture. On ROCm, torch's hipify translates this file.
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "add2_stream.h"

void add2_in_current_stream(c10::Device device, ladder::Dtype dtype, const void* a, const void* b,
                            void* out, std::int64_t size) {
  const c10::cuda::CUDAGuard guard(device);
  ladder::gpu::add2(dtype, a, b, out, size, c10::cuda::getCurrentCUDAStream().stream());
}
