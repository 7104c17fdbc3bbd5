// The layers above the kernels, as in rung 02: autocast and autograd. Each factor's gradient is the
// other factor, times the sum's gradient.
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/library.h>

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor dispatch(const at::Tensor& a, const at::Tensor& b, at::OptionalIntArrayRef dim) {
  static const auto op = c10::Dispatcher::singleton()
                             .findSchemaOrThrow("mul_sum::mul_sum", "")
                             .typed<decltype(dispatch)>();
  return op.call(a, b, dim);
}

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
};

at::Tensor with_autograd(const at::Tensor& a, const at::Tensor& b, at::OptionalIntArrayRef dim) {
  const auto is_tracked = [](const at::Tensor& x) {
    return x.requires_grad() || torch::autograd::isFwGradDefined(x);
  };
  return is_tracked(a) || is_tracked(b) ? ProductSum::apply(a, b, dim) : below_autograd(a, b, dim);
}

// Autocast mixes precisions, and a product has the wider one.
at::Tensor with_autocast(const at::Tensor& a, const at::Tensor& b, at::OptionalIntArrayRef dim) {
  const c10::impl::ExcludeDispatchKeyGuard below_autocast(c10::autocast_dispatch_keyset);
  const at::ScalarType wider = c10::promoteTypes(a.scalar_type(), b.scalar_type());
  return dispatch(a.to(wider), b.to(wider), dim);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(mul_sum, m) {
  m.impl("mul_sum", c10::DispatchKey::Autograd, TORCH_FN(with_autograd));
  m.impl("mul_sum", c10::DispatchKey::AutocastCPU, TORCH_FN(with_autocast));
  m.impl("mul_sum", c10::DispatchKey::AutocastCUDA, TORCH_FN(with_autocast));
}
