// torch's thread pool, for the matmul kernels.
#pragma once

#include <ATen/Parallel.h>
#include <torch/csrc/stable/ops.h>

#include "matmul/matmul.h"

namespace backend {

// Not at::parallel_for, which runs on one thread unless the caller is built with OpenMP.
inline matmul::Threads torch_threads() {
  const auto parallel_for = [](std::int64_t size, std::int64_t grain,
                               const ladder::RangeTask& task) {
    torch::stable::parallel_for(0, size, grain, task);
  };
  return {parallel_for, at::get_num_threads()};
}

}  // namespace backend
