// Defines the operator add2_setuptools::add2, and gives the dispatcher a kernel for each device.
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "add2_stream.h"

namespace {

std::string name_of(const at::Tensor& t) {
  return std::string(c10::getDtypeNames(t.scalar_type()).first);
}

ladder::Dtype dtype_of(const at::Tensor& t) {
  switch (t.scalar_type()) {
    case at::kFloat:
      return ladder::Dtype::kFloat32;
    case at::kDouble:
      return ladder::Dtype::kFloat64;
    case at::kBFloat16:
      return ladder::Dtype::kBFloat16;
    case at::kHalf:
      return ladder::Dtype::kFloat16;
    default:
      TORCH_CHECK(false, "add2: a is ", name_of(t),
                  ", but must be float32, float64, bfloat16 or float16");
  }
}

// [meta]
// Checks the inputs and makes the output. torch.compile runs only this, on tensors with no data and
// perhaps symbolic sizes. The real kernels call it too, so the two cannot disagree about strides.
at::Tensor add2_meta(const at::Tensor& a, const at::Tensor& b) {
  bool same_shape = a.dim() == b.dim();
  for (int64_t d = 0; same_shape && d < a.dim(); ++d) {
    same_shape = a.sym_size(d).sym_eq(b.sym_size(d)).expect_true(__FILE__, __LINE__);
  }
  TORCH_CHECK(same_shape, "add2: b has shape ", b.sym_sizes(), " but a has shape ", a.sym_sizes());
  TORCH_CHECK(b.dtype() == a.dtype(), "add2: b is ", name_of(b), " but a is ", name_of(a),
              "; convert one with .to()");
  TORCH_CHECK(b.device() == a.device(), "add2: b is on ", b.device(), " but a is on ", a.device(),
              "; move one with .to()");
  dtype_of(a);
  return at::empty_symint(a.sym_sizes(), a.options());
}
// [/meta]

// [kernels]
at::Tensor add2_cpu(const at::Tensor& a, const at::Tensor& b) {
  at::Tensor out = add2_meta(a, b);
  const at::Tensor x = a.contiguous(), y = b.contiguous();
  ladder::add2_cpu(dtype_of(a), x.const_data_ptr(), y.const_data_ptr(), out.data_ptr(), out.numel(),
                   [](int64_t size, int64_t grain, const ladder::RangeTask& task) {
                     at::parallel_for(0, size, grain, task);
                   });
  return out;
}

at::Tensor add2_cuda(const at::Tensor& a, const at::Tensor& b) {
  at::Tensor out = add2_meta(a, b);
#if defined(WITH_CUDA)
  const at::Tensor x = a.contiguous(), y = b.contiguous();
  add2_in_current_stream(a.device(), dtype_of(a), x.const_data_ptr(), y.const_data_ptr(),
                         out.data_ptr(), out.numel());
  return out;
#else
  TORCH_CHECK(false, "add2: a is on ", a.device(), ", for which this build has no kernel; ",
              "reinstall it with a GPU toolkit of torch's major version");
#endif
}
// [/kernels]

}  // namespace

// [register]
TORCH_LIBRARY(add2_setuptools, m) {
  m.def("add2(Tensor a, Tensor b) -> Tensor", {at::Tag::pt2_compliant_tag});
  m.impl("add2", c10::DispatchKey::CPU, TORCH_FN(add2_cpu));
  m.impl("add2", c10::DispatchKey::CUDA, TORCH_FN(add2_cuda));
  m.impl("add2", c10::DispatchKey::Meta, TORCH_FN(add2_meta));
}
// [/register]
