// The operator as C++ calls it: through the dispatcher, with its arguments as they are.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

// Not inline: a copy of this project, in the same process, would share its `op`.
// [direct]
static at::Tensor dispatch(const at::Tensor& a, const at::Tensor& b, at::OptionalIntArrayRef dim) {
  static const auto op = c10::Dispatcher::singleton()
                             .findSchemaOrThrow("mul_sum::mul_sum", "")
                             .typed<decltype(dispatch)>();
  return op.call(a, b, dim);
}
// [/direct]
