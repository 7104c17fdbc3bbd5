// AdamW's formula, written once for versions 2 to 4, and what each of those versions offers.
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): the C names work on a GPU too

#include <cstdint>
#include <span>

#include "ladder/backend.h"
#include "ladder/inline.h"
#include "ladder/parallel.h"

namespace fused_optim {

// One parameter, with its gradient and state: `size` floats each.
struct Arrays {
  float* param;
  const float* grad;
  float* mean;         // of the gradients so far: the first moment
  float* mean_square;  // the second moment
  std::int64_t size;
};

// [formula]
// All that is the same for every element. It is worked out once for a step, in double precision.
struct Coefficients {
  float shrink, beta1, one_minus_beta1, beta2, one_minus_beta2, step_size, bias_correction2, eps;

  Coefficients(double step, double lr, double beta1, double beta2, double eps, double weight_decay)
      : shrink(float(1 - lr * weight_decay)),
        beta1(float(beta1)),
        one_minus_beta1(float(1 - beta1)),
        beta2(float(beta2)),
        one_minus_beta2(float(1 - beta2)),
        step_size(float(lr / (1 - pow(beta1, step)))),
        bias_correction2(float(1 / sqrt(1 - pow(beta2, step)))),
        eps(float(eps)) {}
};

// V is `float`, or from version 3 on, a vector of them.
template <class V>
LADDER_INLINE void update(const Coefficients& c, V& param, V grad, V& mean, V& mean_square) {
  mean = c.beta1 * mean + c.one_minus_beta1 * grad;
  mean_square = c.beta2 * mean_square + c.one_minus_beta2 * grad * grad;
  param = c.shrink * param - c.step_size * mean / (sqrt(mean_square) * c.bias_correction2 + c.eps);
}
// [/formula]

// These two update the elements from `begin` up to `end`.
void fused_loop(const Arrays& t, const Coefficients& c, std::int64_t begin, std::int64_t end);
template <ladder::Backend kIsa>
void simd_loop(const Arrays& t, const Coefficients& c, std::int64_t begin, std::int64_t end);

// The variant of simd_loop() for this processor's instruction set (ISA).
inline auto best_simd_loop() {
  // The & captures nothing. Without it, nvcc warns about a conversion that nobody uses.
  return ladder::with_isa(ladder::default_backend(),
                          [&]<ladder::Backend kIsa>() { return &simd_loop<kIsa>; });
}

void multi_tensor_loop(std::span<const Arrays> tensors, const Coefficients& c,
                       const ladder::ParallelFor& parallel_for);

// `stream` is a cudaStream_t.
void launch_fused(const Arrays& t, const Coefficients& c, void* stream);
void launch_multi_tensor(std::span<const Arrays> tensors, const Coefficients& c, void* stream);

}  // namespace fused_optim
