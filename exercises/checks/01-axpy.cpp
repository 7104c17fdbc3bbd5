// Sizes around a block, with a guard zone after the arrays.
#include <01-axpy.cu>

#include "expect.h"

int main() {
  return check([] {
    for (const int size : {256, 257, 1000, 255, 1, 0}) {
      std::vector<float> x(size + 1024), y(size + 1024, 1);
      std::iota(x.begin(), x.end(), 1.0F);
      ladder::sim::axpy(2, x.data(), y.data(), size, nullptr);
      for (int i = 0; i < std::ssize(y); ++i) {
        expect(y[i], i < size ? 1 + 2 * x[i] : 1, "with size ", size, ", y[", i, "]");
      }
    }
  });
}
