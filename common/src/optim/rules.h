// The update rules, each written once for every back end.
//
// A rule is a struct of coefficients. `make` works them out once for a tensor, in double.
// `update` is the formula, over any vector type V: one lane in a GPU thread, many on a CPU.
// Operations come in the order of torch's for-loop optimizers, so that they round alike.
#pragma once

#include <cstdint>

#include "ladder/optim.h"
#include "ladder/vec/scalar.h"

namespace ladder::detail {

LADDER_INLINE double read(const Number& number) {
  const double x = number.address == nullptr ? number.value
                   : number.is_double        ? *static_cast<const double*>(number.address)
                                             : *static_cast<const float*>(number.address);
  return x == x ? x : float_of(0x7fc00000);  // a NaN that rounding to bfloat16 cannot undo
}

LADDER_INLINE bool is_skipped(const Options& o) {
  const double factor = read(o.grad_factor);
  return read(o.found_inf) != 0 || factor != factor;
}

// By repeated squaring, because the last bit of pow() differs between math libraries.
LADDER_INLINE double power(double base, float exponent) {
  double result = 1;
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result *= base;
    base *= base;
  }
  return result;
}

// The parts of a rule that can be off. They are run-time values: as template arguments, each would
// double the build time.
using Switches = unsigned;
inline constexpr Switches kUnscale = 1, kMultiply = 2, kPenalize = 4, kNesterov = 8,
                          kBlendFromGrad = 16,
                          kLastState = 32;  // the slot has the optional state: velocity, or peak

// What every rule does to the gradient first.
template <class T>
struct Gradient {
  T inverse_scale, factor, weight_decay;
  Switches on;

  LADDER_INLINE static Gradient make(const Options& o, double l2_penalty, Switches on) {
    const double scale = read(o.grad_scale);
    if (scale != 1) on |= kUnscale;
    const double factor = o.maximize ? -read(o.grad_factor) : read(o.grad_factor);
    if (factor != 1) on |= kMultiply;
    if (l2_penalty != 0) on |= kPenalize;
    return {T(1 / scale), T(factor), T(l2_penalty), on};
  }

  template <class V>
  LADDER_INLINE V adjust(V grad, V param, Switches now) const {
    if (now & kMultiply) grad = factor * grad;
    if (now & kPenalize) grad = mul_add(weight_decay, param, grad);
    return grad;
  }
};

template <class T>
struct Sgd {
  static constexpr int kStates = 1;  // the last may be absent: no momentum
  static constexpr int kRequiredStates = 0;
  static constexpr int kSignedStates = 1;  // any others are sums of squares
  Gradient<T> gradient;
  T minus_lr, momentum, gain;

  LADDER_INLINE static Sgd make(const Options& o, float step) {
    const double gain = step == 1 ? 1 : 1 - read(o.dampening);
    return {Gradient<T>::make(o, read(o.weight_decay), o.nesterov ? kNesterov : 0), T(-read(o.lr)),
            T(read(o.momentum)), T(gain)};
  }

  template <class V>
  LADDER_INLINE void update(V& param, V grad, V* state, Switches on) const {
    if (on & kLastState) {
      V& velocity = state[0];
      velocity = mul_add(gain, grad, momentum * velocity);
      grad = on & kNesterov ? mul_add(momentum, velocity, grad) : V(velocity);
    }
    param = mul_add(minus_lr, grad, param);
  }
};

template <class T>
struct Adagrad {
  static constexpr int kStates = 1;
  static constexpr int kRequiredStates = 1;
  static constexpr int kSignedStates = 0;
  Gradient<T> gradient;
  T lr, eps;

  LADDER_INLINE static Adagrad make(const Options& o, float step) {
    const double lr = read(o.lr) / (1 + (double{step} - 1) * read(o.lr_decay));
    return {Gradient<T>::make(o, read(o.weight_decay), 0), T(lr), T(read(o.eps))};
  }

  template <class V>
  LADDER_INLINE void update(V& param, V grad, V* state, Switches /*on*/) const {
    V& sum_of_squares = state[0];
    sum_of_squares = mul_add(grad, grad, sum_of_squares);
    param = param - lr * grad / (root(sum_of_squares) + eps);
  }
};

// [adam]
template <class T>
struct Adam {
  static constexpr int kStates = 3;  // the last may be absent: no AMSGrad
  static constexpr int kRequiredStates = 2;
  static constexpr int kSignedStates = 1;
  Gradient<T> gradient;
  T shrink, blend, beta2, gain2, unbias2, lr, eps;

  LADDER_INLINE static Adam make(const Options& o, float step) {
    const double lr = read(o.lr), decay = read(o.weight_decay);
    const double beta1 = read(o.beta1), beta2 = read(o.beta2);
    const bool blend_from_grad = beta1 <= 0.5;  // start at the nearer end: exact when beta1 is 0
    return {.gradient = Gradient<T>::make(o, o.decoupled_weight_decay ? 0 : decay,
                                          blend_from_grad ? kBlendFromGrad : 0),
            .shrink = T(o.decoupled_weight_decay ? 1 - lr * decay : 1),
            .blend = T(blend_from_grad ? -beta1 : 1 - beta1),
            .beta2 = T(beta2),
            .gain2 = T(1 - beta2),
            .unbias2 = T(1 / ::sqrt(1 - power(beta2, step))),
            .lr = T(lr / (1 - power(beta1, step))),
            .eps = T(read(o.eps))};
  }

  template <class V>
  LADDER_INLINE void update(V& param, V grad, V* state, Switches on) const {
    const bool amsgrad = on & kLastState;
    V& mean = state[0];         // the paper's m
    V& mean_square = state[1];  // the paper's v
    V& peak = state[2];
    const V gap = grad - mean;
    mean = on & kBlendFromGrad ? mul_add(blend, gap, grad) : mul_add(blend, gap, mean);
    mean_square = mul_add(gain2 * grad, grad, beta2 * mean_square);
    if (amsgrad) peak = maximum(peak, mean_square);
    const V spread = mul_add(amsgrad ? root(peak) : root(mean_square), unbias2, eps);
    param = shrink * param - lr * mean / spread;
  }
};
// [/adam]

}  // namespace ladder::detail
