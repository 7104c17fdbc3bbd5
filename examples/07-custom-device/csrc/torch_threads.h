// torch's thread pool, for the matmul kernels.
#pragma once

#include <ATen/Parallel.h>
#include <torch/csrc/stable/c/shim.h>

#include "matmul/matmul.h"

namespace backend {

// Not at::parallel_for, which runs on one thread unless the caller is built with OpenMP.
inline matmul::Threads torch_threads() {
  const auto parallel_for = [](std::int64_t size, std::int64_t grain,
                               const ladder::RangeTask& task) {
    const auto call = [](std::int64_t begin, std::int64_t end, void* context) {
      (*static_cast<const ladder::RangeTask*>(context))(begin, end);
    };
    TORCH_CHECK(torch_parallel_for(0, size, grain, call, const_cast<ladder::RangeTask*>(&task)) ==
                0);
  };
  return {parallel_for, at::get_num_threads()};
}

}  // namespace backend
