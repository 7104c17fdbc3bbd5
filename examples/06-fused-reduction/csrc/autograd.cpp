// The derivative: each factor's gradient is the other factor, times the sum's gradient.
#include <ATen/WrapDimUtilsMulti.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "dispatch.h"

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor below_autograd(const at::Tensor& a, const at::Tensor& b, at::OptionalIntArrayRef dim) {
  const at::AutoDispatchBelowADInplaceOrView guard;
  return dispatch(a, b, dim);
}

struct ProductSum : torch::autograd::Function<ProductSum> {
  static constexpr bool is_traceable = true;  // compiled autograd may look into backward

  static at::Tensor forward(AutogradContext* ctx, const at::Tensor& a, const at::Tensor& b,
                            at::OptionalIntArrayRef dim) {
    ctx->save_for_backward({a, b});
    ctx->saved_data["dim"] = dim.value_or(at::IntArrayRef()).vec();
    return below_autograd(a, b, dim);
  }

  // [backward]
  static variable_list backward(AutogradContext* ctx, const variable_list& grads) {
    const variable_list saved = ctx->get_saved_variables();
    const at::Tensor &a = saved[0], &b = saved[1];
    const auto is_summed = at::dim_list_to_bitset(ctx->saved_data["dim"].toIntVector(), a.dim());
    at::Tensor grad = grads[0];
    for (std::int64_t d = 0; d < a.dim(); ++d) {
      if (is_summed[d]) grad = grad.unsqueeze(d);
    }
    const at::Tensor none;
    return {ctx->needs_input_grad(0) ? grad.mul(b) : none,
            ctx->needs_input_grad(1) ? grad.mul(a) : none, none};
  }
  // [/backward]
};

at::Tensor with_autograd(const at::Tensor& a, const at::Tensor& b, at::OptionalIntArrayRef dim) {
  const auto is_tracked = [](const at::Tensor& x) {
    return x.requires_grad() || x._fw_grad(0).defined();
  };
  return is_tracked(a) || is_tracked(b) ? ProductSum::apply(a, b, dim) : below_autograd(a, b, dim);
}

}  // namespace

TORCH_LIBRARY_IMPL(mul_sum, Autograd, m) { m.impl("mul_sum", TORCH_FN(with_autograd)); }
