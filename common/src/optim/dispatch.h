// From a batch's run-time rule and dtypes to the template arguments of its kernel.
#pragma once

#include <span>

#include "rules.h"

namespace ladder::detail {

// Throws std::invalid_argument unless every batch has a kernel and the arrays that its rule needs.
void validate(std::span<const Batch> batches);

template <class P, class S, class F>
void with_rule(Rule rule, const F& f) {
  if (rule == Rule::kSgd) f.template operator()<Sgd<Math<P>>, P, S>();
  if (rule == Rule::kAdagrad) f.template operator()<Adagrad<Math<P>>, P, S>();
  if (rule == Rule::kAdam) f.template operator()<Adam<Math<P>>, P, S>();
}

// Calls `f<R, P, S>()` for a validated batch: the rule, the parameter's type, the state's type.
template <class F>
void with_kernel(const Batch& batch, const F& f) {
  const Rule rule = batch.options.rule;
  if (batch.state_dtype == Dtype::kBFloat16) return with_rule<BFloat16, BFloat16>(rule, f);
  with_type(batch.dtype, [&]<class P>(P) { with_rule<P, Math<P>>(rule, f); });
}

}  // namespace ladder::detail
