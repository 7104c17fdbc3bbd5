// Calls the operator from C++, with no Python in the process.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/arange.h>

#include <iostream>

// [main]
int main() try {
  const auto add2 = c10::Dispatcher::singleton()
                        .findSchemaOrThrow("add2_cmake::add2", "")
                        .typed<at::Tensor(const at::Tensor&, const at::Tensor&)>();
  const at::Tensor a = at::arange(4, at::kFloat);
  const at::Tensor b = a.mul(10);
  const at::Tensor out = add2.call(a, b);
  std::cout << out << '\n';
  return out.allclose(a.add(b)) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
// [/main]
