// A shorter way from Python to the dispatcher. torch.ops reads the schema at each call, and packs
// the arguments into a stack, which for a small input takes longer than all the rest.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

namespace {

// [direct]
at::Tensor whole_sum(const at::Tensor& a, const at::Tensor& b) {
  static const auto op =
      c10::Dispatcher::singleton()
          .findSchemaOrThrow("mul_sum::mul_sum", "")
          .typed<at::Tensor(const at::Tensor&, const at::Tensor&, at::OptionalIntArrayRef)>();
  return op.call(a, b, std::nullopt);
}
// [/direct]

}  // namespace

PYBIND11_MODULE(_C, module) {
  module.def("whole_sum", torch::wrap_pybind_function_no_gil(whole_sum));
}
