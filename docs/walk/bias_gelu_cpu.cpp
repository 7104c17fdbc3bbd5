// bias_gelu on the CPU: a plain loop, shared out by the caller's pool.
#include "ladder/bias_gelu.h"

namespace ladder {

void bias_gelu_cpu(Dtype dtype, const void* a, const void* b, void* out, std::int64_t size,
                   std::int64_t width, const ParallelFor& parallel_for, Backend backend) {
  require(backend);
#if defined(LADDER_WITH_SIM)
  if (backend == Backend::kGpuSim) return sim::bias_gelu(dtype, a, b, out, size, width, nullptr);
#endif
  with_type(dtype, [&]<class T>(T) {
    parallel_for(size, 4096, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        static_cast<T*>(out)[i] =
            bias_gelu_of(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i % width]);
      }
    });
  });
}

}  // namespace ladder
