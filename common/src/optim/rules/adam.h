// Adam: Kingma and Ba, "Adam: A Method for Stochastic Optimization" (2015), algorithm 1. With
// decoupled weight decay it is AdamW (Loshchilov and Hutter, 2019), and with a running maximum of
// the second moment it is AMSGrad (Reddi, Kale and Kumar, 2018).
#pragma once

#include "../rule_parts.h"

namespace ladder::detail {

template <class T>
struct Adam {
  static constexpr RuleDescriptor kDescriptor{
      .name = "Adam",
      .arrays = {{.key = "exp_avg"},
                 {.key = "exp_avg_sq", .is_squares = true},
                 {.key = "max_exp_avg_sq", .is_squares = true, .enabled_by = "amsgrad"}},
      .numbers = {{"lr", &Options::lr},
                  {"weight_decay", &Options::weight_decay},
                  {"betas", &Options::beta1, &Options::beta2},
                  {"eps", &Options::eps}},
      .flags = {{"maximize", &Options::maximize},
                {"decoupled_weight_decay", &Options::decoupled_weight_decay}},
      .counts_steps = true};
  using Average = MovingAverage<T, kRulesOwn>;

  Gradient<T> gradient;
  Average average;
  T shrink, beta2, one_minus_beta2, bias_correction2, step_size, eps;

  LADDER_INLINE static Adam make(const Options& o, float step) {
    const double lr = read(o.lr), decay = read(o.weight_decay);
    const double beta1 = read(o.beta1), beta2 = read(o.beta2);
    const double l2_penalty = o.decoupled_weight_decay ? 0 : decay;
    return {.gradient = Gradient<T>::make(o, l2_penalty, Average::switch_for(beta1)),
            .average = Average::make(beta1),
            .shrink = T(o.decoupled_weight_decay ? 1 - lr * decay : 1),
            .beta2 = T(beta2),
            .one_minus_beta2 = T(1 - beta2),
            .bias_correction2 = T(1 / ::sqrt(1 - power(beta2, step))),
            .step_size = T(lr / (1 - power(beta1, step))),
            .eps = T(read(o.eps))};
  }

  template <class V>
  LADDER_INLINE void update(V& param, V grad, V* state, Switches on) const {
    const bool amsgrad = on & kHasArray<2>;
    V& mean = state[0];         // the first moment, m
    V& mean_square = state[1];  // the second moment, v
    V& max_mean_square = state[2];
    mean = average(mean, grad, on);
    mean_square = fma(one_minus_beta2 * grad, grad, beta2 * mean_square);
    if (amsgrad) max_mean_square = max_propagate_nan(max_mean_square, mean_square);
    const V rms = amsgrad ? sqrt(max_mean_square) : sqrt(mean_square);
    param = shrink * param - step_size * mean / fma(rms, bias_correction2, eps);
  }
};

}  // namespace ladder::detail
