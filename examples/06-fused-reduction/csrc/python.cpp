// A shorter way from Python to the dispatcher. torch.ops reads the schema at each call, and packs
// the arguments into a stack, which for a small input is half of the time.
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

#include "dispatch.h"

namespace {

at::Tensor whole_sum(const at::Tensor& a, const at::Tensor& b) {
  return dispatch(a, b, std::nullopt);
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  module.def("whole_sum", torch::wrap_pybind_function_no_gil(whole_sum));
}
