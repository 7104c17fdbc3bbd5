// From a batch's run-time rule and dtypes to the template arguments of its kernel.
#pragma once

#include <span>

#include "rules.h"
#include "storage.h"

namespace ladder::detail {

// Throws std::invalid_argument unless every batch has a kernel and the arrays that its rule needs.
void validate(std::span<const Batch> batches);

template <class Storage, class F>
void with_rule(Rule rule, const F& f) {
  using T = Math<typename Storage::Param>;
  if (rule == Rule::kSgd) f.template operator()<Sgd<T>, Storage>();
  if (rule == Rule::kAdagrad) f.template operator()<Adagrad<T>, Storage>();
  if (rule == Rule::kAdam) f.template operator()<Adam<T>, Storage>();
}

// Calls `f<R, Storage>()` for a validated batch. torch's own formats have kernels of their own.
template <class F>
void with_kernel(const Batch& batch, const F& f) {
  const Rule rule = batch.options.rule;
  const Dtype state = batch.state_dtype;
  const bool is_split = batch.extra_weight_bits != 0;
  if (!is_split && batch.dtype == Dtype::kBFloat16 && state == Dtype::kBFloat16) {
    return with_rule<Plain<BFloat16, BFloat16>>(rule, f);
  }
  with_type(batch.dtype, [&]<class P>(P) {
    if constexpr (!std::is_same_v<P, double>) {
      if (is_split || state != Dtype::kFloat32) return with_rule<Packed<P>>(rule, f);
    }
    with_rule<Plain<P, Math<P>>>(rule, f);
  });
}

}  // namespace ladder::detail
