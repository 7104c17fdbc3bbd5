// The two operators, for any device. `Device` has the functions that start the work there.
#pragma once

#include <string>

#include "adamw.h"
#include "ladder/optim.h"
#include "unwrap.h"

namespace fused_optim {

// Versions 2 to 4. `step` counts from 1.
template <class Device>
void adamw(const Tensors& params, const Tensors& grads, const Tensors& means,
           const Tensors& mean_squares, std::int64_t version, std::int64_t step, double lr,
           double beta1, double beta2, double eps, double weight_decay) {
  STD_TORCH_CHECK(version >= 2 && version <= 4, "version is ", version, ", but must be 2, 3 or 4");
  STD_TORCH_CHECK(step >= 1, "step is ", step, ", but counts from 1");
  STD_TORCH_CHECK(!params.empty(), "params is empty");
  Unwrapper unwrap(params);
  std::vector<Arrays> tensors(params.size());
  for (std::size_t k = 0; k < params.size(); ++k) {
    tensors[k] = {unwrap("params", params, k), unwrap("grads", grads, k), unwrap("means", means, k),
                  unwrap("mean_squares", mean_squares, k), params[k].numel()};
  }
  unwrap.check_no_overlap();
  const Coefficients c(static_cast<double>(step), lr, beta1, beta2, eps, weight_decay);
  Device::adamw(params[0], version, tensors, c);
}

// Version 5: common/'s kernels. `first` and `second` are the rule's state arrays, if it has them.
template <class Device>
void step(const Tensors& params, const Tensors& grads, const Tensors& first, const Tensors& second,
          const Tensors& steps, const std::string& rule, double lr, double momentum, double beta1,
          double beta2, double eps, double weight_decay) {
  const bool is_adam = rule == "Adam" || rule == "AdamW";
  STD_TORCH_CHECK(is_adam || rule == "SGD" || rule == "Adagrad", "rule is '", rule,
                  "', but must be SGD, Adagrad, Adam or AdamW");
  STD_TORCH_CHECK(!params.empty(), "params is empty");
  using ladder::Rule;
  const ladder::Options options{
      .rule = is_adam ? Rule::kAdam : (rule == "SGD" ? Rule::kSgd : Rule::kAdagrad),
      .decoupled_weight_decay = rule == "AdamW",
      .lr = {lr},
      .weight_decay = {weight_decay},
      .momentum = {momentum},
      .beta1 = {beta1},
      .beta2 = {beta2},
      .eps = {eps}};

  Unwrapper unwrap(params);
  std::vector<ladder::Slot> slots(params.size());
  for (std::size_t k = 0; k < params.size(); ++k) {
    slots[k] = {
        .param = unwrap("params", params, k),
        .grad = unwrap("grads", grads, k),
        .state = {unwrap("first", first, k), is_adam ? unwrap("second", second, k) : nullptr},
        .step = unwrap("steps", steps, k, /*is_count=*/true),
        .size = params[k].numel()};
  }
  unwrap.check_no_overlap();
  Device::step(params[0], {options, ladder::Dtype::kFloat32, ladder::Dtype::kFloat32, slots});
}

}  // namespace fused_optim
