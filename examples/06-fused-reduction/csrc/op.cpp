// The operators: check, lay the tensors out as [outer, count, inner], and call a kernel.
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/stable/ops.h>
#include <torch/library.h>

#include <algorithm>
#include <numeric>

#if defined(WITH_CUDA)
#include <c10/cuda/CUDAStream.h>
#endif

#include "kernels.h"

namespace {

using ladder::Backend;
using ladder::Dtype;

// at::parallel_for would run on one thread, unless this file were built with OpenMP.
void on_torch_threads(std::int64_t size, std::int64_t grain, const ladder::RangeTask& task) {
  torch::stable::parallel_for(0, size, grain, task);
}

std::string name_of(at::ScalarType type) { return std::string(c10::getDtypeNames(type).first); }

Dtype checked_dtype(const at::Tensor& a, const at::Tensor& b) {
  TORCH_CHECK(b.sym_sizes() == a.sym_sizes(), "mul_sum: b has shape ", b.sym_sizes(),
              " but a has shape ", a.sym_sizes());
  const at::ScalarType type = a.scalar_type();
  TORCH_CHECK(b.scalar_type() == type, "mul_sum: b is ", name_of(b.scalar_type()), " but a is ",
              name_of(type), "; convert one with .to()");
  TORCH_CHECK(b.device() == a.device(), "mul_sum: b is on ", b.device(), " but a is on ",
              a.device(), "; move one with .to()");
#if !defined(WITH_CUDA)
  TORCH_CHECK(!a.is_cuda(), "mul_sum: this build has no GPU kernels for ", a.device(),
              "; build it again with nvcc on PATH");
#endif
  if (type == at::kFloat) return Dtype::kFloat32;
  if (type == at::kDouble) return Dtype::kFloat64;
  if (type == at::kBFloat16) return Dtype::kBFloat16;
  TORCH_CHECK(type == at::kHalf, "mul_sum: a is ", name_of(type),
              ", but must be float32, float64, bfloat16 or float16");
  return Dtype::kFloat16;
}

#if defined(WITH_CUDA)
at::Tensor sum_on_gpu(int version, const ladder::Factors& factors, const at::Tensor& a) {
  const c10::DeviceGuard guard(a.device());
  const std::int64_t doubles = ladder::dot_workspace({&factors, 1});
  const auto options = a.options().dtype(at::kDouble);
  const at::Tensor workspace =
      version == 4 ? at::empty(doubles, options) : at::zeros(doubles, options);
  ladder::gpu::sum_by_version(version, factors, workspace.data_ptr<double>(),
                              c10::cuda::getCurrentCUDAStream().stream());
  const at::Tensor sum =
      workspace[0].to(at::promoteTypes(a.scalar_type(), at::kFloat), false, true);
  return sum.to(a.scalar_type());
}

at::Tensor sums_on_gpu(ladder::Along along, at::IntArrayRef shape, const at::Tensor& a) {
  if (along.outer * along.inner == 1) return sum_on_gpu(4, along.factors, a).view(shape);
  const c10::DeviceGuard guard(a.device());
  at::Tensor out = at::empty(shape, a.options());
  const at::Tensor workspace =
      at::empty(out.numel() * ladder::parts_of(along), a.options().dtype(at::kDouble));
  along.out = out.mutable_data_ptr();
  along.workspace = workspace.mutable_data_ptr<double>();
  ladder::gpu::sum_along(along, c10::cuda::getCurrentCUDAStream().stream());
  return out;
}
#endif

// A CPU tensor of no dimensions.
at::Tensor scalar_of(double sum, at::ScalarType type, Dtype dtype) {
  at::Tensor out = at::empty({}, at::TensorOptions(type));
  ladder::with_type(dtype, [&]<class T>(T) {
    *static_cast<T*>(out.mutable_data_ptr()) = ladder::narrow<T>(static_cast<ladder::Math<T>>(sum));
  });
  return out;
}

// The dimensions in the order in which `a` lies in memory, but with the summed ones side by side.
// Permuted so, a dense tensor is contiguous already, and is not copied.
at::DimVector order_of(const at::Tensor& a, const std::bitset<64>& is_summed) {
  at::DimVector order(a.dim());
  std::iota(order.begin(), order.end(), 0);
  if (!a.is_contiguous()) {
    const auto rank = [&](std::int64_t d) { return std::pair(-a.stride(d), d); };
    std::sort(order.begin(), order.end(), [&](auto x, auto y) { return rank(x) < rank(y); });
  }
  auto* next = std::find_if(order.begin(), order.end(), [&](auto d) { return is_summed[d]; });
  for (auto* d = next; d != order.end(); ++d) {
    if (is_summed[*d]) std::rotate(next++, d, d + 1);
  }
  return order;
}

at::Tensor in_order(const at::Tensor& x, const at::DimVector& order) {
  return (std::is_sorted(order.begin(), order.end()) ? x : x.permute(order)).contiguous();
}

at::Tensor product_sum(const at::Tensor& a, const at::Tensor& b, at::OptionalIntArrayRef dim) {
  const Dtype dtype = checked_dtype(a, b);
  const auto is_summed = at::dim_list_to_bitset(dim && !dim->empty() ? dim : std::nullopt, a.dim());
  const at::DimVector order = order_of(a, is_summed);
  const at::Tensor x = in_order(a, order), y = in_order(b, order);

  ladder::Along along{{x.const_data_ptr(), y.const_data_ptr(), x.numel(), dtype}, 1, 1, 1, nullptr};
  at::DimVector kept, shape;
  bool is_past_sum = false;
  for (const std::int64_t d : order) {
    is_past_sum |= is_summed[d];
    (is_summed[d] ? along.count : is_past_sum ? along.inner : along.outer) *= a.size(d);
    if (is_summed[d]) continue;
    kept.push_back(d);
    shape.push_back(a.size(d));
  }

  at::DimVector back(kept.size());  // from the order of memory to that of the dimensions
  std::iota(back.begin(), back.end(), 0);
  std::sort(back.begin(), back.end(), [&](auto i, auto j) { return kept[i] < kept[j]; });

#if defined(WITH_CUDA)
  if (a.is_cuda()) return in_order(sums_on_gpu(along, shape, a), back);
#endif
  const at::Tensor out = at::empty(shape, a.options());
  along.out = out.mutable_data_ptr();
  ladder::cpu::sum_along(along, on_torch_threads);
  return in_order(out, back);
}

// Shapes only, for torch.compile.
at::Tensor product_sum_meta(const at::Tensor& a, const at::Tensor& b, at::OptionalIntArrayRef dim) {
  checked_dtype(a, b);
  const auto is_summed = at::dim_list_to_bitset(dim && !dim->empty() ? dim : std::nullopt, a.dim());
  std::vector<c10::SymInt> shape;
  for (std::int64_t d = 0; d < a.dim(); ++d) {
    if (!is_summed[d]) shape.push_back(a.sym_size(d));
  }
  return at::empty_symint(shape, a.options());
}

// The whole sum by one of the numbered versions.
at::Tensor version(const at::Tensor& a, const at::Tensor& b, bool is_gpu, std::int64_t number) {
  const Dtype dtype = checked_dtype(a, b);
  TORCH_CHECK(number >= 1 && number <= 4, "mul_sum: there is no version ", number);
  TORCH_CHECK(is_gpu == a.is_cuda(), "mul_sum: a is on ", a.device(), ", but that is a ",
              is_gpu ? "GPU" : "CPU", " version");
  const at::Tensor x = a.contiguous(), y = b.contiguous();
  const ladder::Factors all{x.const_data_ptr(), y.const_data_ptr(), x.numel(), dtype};
#if defined(WITH_CUDA)
  if (is_gpu) return sum_on_gpu(static_cast<int>(number), all, a);
#endif

  namespace cpu = ladder::cpu;
  const auto sum_block = ladder::with_isa(ladder::default_backend(), [&]<Backend kIsa>() {
    return number == 1   ? cpu::scalar_sum
           : number == 2 ? cpu::vector_sum<kIsa>
                         : cpu::accumulators_sum<kIsa>;
  });
  constexpr std::int64_t kBlock = 16384;
  double sum = number == 4 ? cpu::threads_sum(all, on_torch_threads) : 0;
  for (std::int64_t at = 0; number < 4 && at < all.size; at += kBlock) {
    sum += sum_block(ladder::part_of(all, at, std::min(kBlock, all.size - at)));
  }
  return scalar_of(sum, a.scalar_type(), dtype);
}

}  // namespace

TORCH_LIBRARY(mul_sum, m) {
  m.def("mul_sum(Tensor a, Tensor b, int[1]? dim=None) -> Tensor");
  m.def("_version(Tensor a, Tensor b, bool is_gpu, int number) -> Tensor");
  m.impl("mul_sum", c10::DispatchKey::Meta, TORCH_FN(product_sum_meta));
  for (const auto device : {c10::DispatchKey::CPU, c10::DispatchKey::CUDA}) {
    m.impl("mul_sum", device, TORCH_FN(product_sum));
    m.impl("_version", device, TORCH_FN(version));
  }
}
