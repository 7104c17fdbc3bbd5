// The 16-bit conversions, checked at every value and between every two neighbours.
#include "support.h"

namespace ladder::test {
namespace {

template <class T>
void check_rounding(std::uint16_t infinity) {
  for (std::uint16_t bits = 0; bits < infinity; ++bits) {
    const float value = widen(T{bits});
    ASSERT_EQ(narrow<T>(value).bits, bits);
    ASSERT_EQ(narrow<T>(-value).bits, bits | 0x8000);
    const auto above = static_cast<std::uint16_t>(bits + 1),
               below = static_cast<std::uint16_t>(bits - 1);
    const float gap = above == infinity ? value - widen(T{below}) : widen(T{above}) - value;
    const float tie = value + gap / 2;
    ASSERT_EQ(narrow<T>(std::nextafter(tie, 0.0F)).bits, bits);
    ASSERT_EQ(narrow<T>(tie).bits, bits % 2 == 0 ? bits : above);
    ASSERT_EQ(narrow<T>(std::nextafter(tie, INFINITY)).bits, above);
  }
  EXPECT_EQ(widen(T{infinity}), INFINITY);
  EXPECT_EQ(narrow<T>(INFINITY).bits, infinity);
  for (const std::uint32_t nan : {0x7f800001U, 0x7fc00000U, 0x7fffffffU, 0xffffffffU}) {
    EXPECT_TRUE(std::isnan(widen(narrow<T>(__builtin_bit_cast(float, nan))))) << nan;
  }
}

TEST(Dtypes, BFloat16RoundsToNearestEven) { check_rounding<BFloat16>(0x7f80); }
TEST(Dtypes, Float16RoundsToNearestEven) { check_rounding<Float16>(0x7c00); }

TEST(Dtypes, Float16HasTheValuesOfTheStandard) {
  for (std::uint16_t bits = 0; bits < 0x7c00; ++bits) {
    const int exponent = bits >> 10, fraction = bits & 0x3ff;
    const double value =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    ASSERT_EQ(widen(Float16{bits}), value);
  }
}

}  // namespace
}  // namespace ladder::test
