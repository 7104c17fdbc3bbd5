// Binds the matmul kernels: as vgpu::_matmul, and behind torch.mm and nn.Linear on the device.
#include <ATen/ops/addmm.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/mm.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/library.h>

#include "torch_threads.h"
#include "vgpu.h"

namespace backend {
namespace {

using at::Tensor;

bool has_kernel(const Tensor& a) {
  return a.scalar_type() == at::kFloat || a.scalar_type() == at::kDouble;
}

void check(const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.dim() == 2 && b.dim() == 2 && a.size(1) == b.size(0), "matmul: a has shape ",
              a.sizes(), " and b has shape ", b.sizes(), ", but they must be [m, k] and [k, n]");
  TORCH_CHECK(b.scalar_type() == a.scalar_type(), "matmul: b is ",
              c10::getDtypeNames(b.scalar_type()).first, " but a is ",
              c10::getDtypeNames(a.scalar_type()).first, "; convert one with .to()");
  TORCH_CHECK(b.device() == a.device(), "matmul: b is on ", b.device(), " but a is on ", a.device(),
              "; move one with .to()");
}

template <class T>
void run(int version, const Tensor& a, const Tensor& b, const Tensor& c) {
  const auto matrix = [](const Tensor& t) {
    return matmul::Matrix<T>{t.const_data_ptr<T>(), t.stride(0), t.stride(1)};
  };
  // backward() has a thread for each device, which would not see a later torch.set_num_threads.
  if (torch::autograd::get_current_graph_task_id() >= 0) at::init_num_threads();
  matmul::kVersions<T>[version].run(
      {matrix(a), matrix(b), c.mutable_data_ptr<T>(), a.size(0), b.size(1), a.size(1)},
      torch_threads());
}

Tensor product(const Tensor& a, const Tensor& b, std::int64_t version) {
  check(a, b);
  TORCH_CHECK(has_kernel(a), "matmul: a is ", c10::getDtypeNames(a.scalar_type()).first,
              ", but must be float32 or float64");
  TORCH_CHECK(version >= 0 && version < std::ssize(matmul::kVersions<float>),
              "matmul: there is no version ", version);
  Tensor c = at::empty({a.size(0), b.size(1)}, a.options());
  (a.scalar_type() == at::kFloat ? run<float> : run<double>)(static_cast<int>(version), a, b, c);
  return c;
}

Tensor mm(const Tensor& a, const Tensor& b) {
  if (a.is_neg() || b.is_neg()) return backend::mm(a.resolve_neg(), b.resolve_neg());
  if (has_kernel(a)) return product(a, b, matmul::kTuned);
  check(a, b);
  note_fallback("aten::mm");
  return at::mm(on_host(a), on_host(b)).to(device());
}

// nn.Linear calls this: beta * bias + alpha * a @ b.
Tensor addmm(const Tensor& bias, const Tensor& a, const Tensor& b, const at::Scalar& beta,
             const at::Scalar& alpha) {
  TORCH_CHECK(bias.scalar_type() == a.scalar_type() && bias.device() == a.device(),
              "addmm: input is ", bias.toString(), " but mat1 is ", a.toString(),
              "; convert one with .to()");
  check(a, b);
  // With an alpha of 0, or nothing to sum, the product must be left out: 0 * NaN is not 0.
  if (!has_kernel(a) || alpha.equal(0) || a.size(1) == 0) {
    note_fallback("aten::addmm");
    return at::addmm(on_host(bias), on_host(a), on_host(b), beta, alpha).to(device());
  }
  Tensor c = backend::mm(a, b);
  const Tensor out = on_host(c), shift = on_host(bias).expand(c.sizes());
  if (!alpha.equal(1)) out.mul_(alpha);
  if (!beta.equal(0)) out.add_(shift, beta);  // with a beta of 0, even NaN is ignored
  return c;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("mm", mm);
  m.impl("addmm", addmm);
}

TORCH_LIBRARY_FRAGMENT(vgpu, m) {
  m.def("_matmul(Tensor a, Tensor b, int version) -> Tensor");
  m.impl("_matmul", c10::DispatchKey::PrivateUse1, TORCH_FN(product));
  m.impl("_matmul", c10::DispatchKey::CPU, TORCH_FN(product));
  m.impl("_matmul", c10::DispatchKey::Autograd,
         torch::CppFunction::makeFallthrough());  // see _matmul.py
}

}  // namespace
}  // namespace backend
