// Short sums, and one that is longer than a float can count.
#include <cmath>
#include <cstdint>

#include "expect.h"

// NOLINTNEXTLINE(clang-diagnostic-keyword-macro): it holds the answer to the task's rule
#define double this_exercise_allows_no_double
#include <06-long-sum.h>
#undef double

int main() {
  return check([] {
    const std::vector<float> x(20'000'003, 0.7F);
    for (const int count : {0, 1, 1001, 20'000'003}) {
      expect(sum(x.data(), count), count * double{x[0]}, "the sum of ", count, " times 0.7");
    }
  });
}
