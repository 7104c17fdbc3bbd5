// add2 gives the correctly rounded sum, and writes nothing else.
#include "support.h"

namespace ladder::test {
namespace {

using Add2 = testing::TestWithParam<Target>;

TEST_P(Add2, RoundsTheExactSumAtEverySizeAndAlignment) {
  std::mt19937 random(1);
  for (const Dtype dtype : kDtypes) {
    for (const std::int64_t size : {0, 1, 7, 8, 9, 255, 256, 257, 4099, 20011}) {
      const Array a(GetParam(), dtype, size, 1), b(GetParam(), dtype, size, 2);
      const Array out(GetParam(), dtype, size, 3), expected({}, dtype, size);
      for (std::int64_t i = 0; i < size; ++i) {
        a.set(i, draw(random));
        b.set(i, draw(random));
        expected.set(i, a[i] + b[i]);
      }
      GetParam().add2(dtype, a.data(), b.data(), out.data(), size);
      for (std::int64_t i = 0; i < size; ++i) ASSERT_EQ(out[i], expected[i]) << i << " of " << size;
      EXPECT_TRUE(out.guards_intact()) << size;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, Add2, testing::ValuesIn(targets()), target_name);

}  // namespace
}  // namespace ladder::test
