// The packed formats, alone: what they keep, and what they promise.
#include "support.h"

namespace ladder::test {
namespace {

template <class P, class Low>
void check_split(Dtype dtype, int kept_bits, float least) {
  // Every finite visible weight, with the codes that a user's overwrite may leave beside it.
  constexpr int kBits = 8 * sizeof(Low);
  const int most = (1 << (kept_bits - 1)) - 1;
  std::vector<P> visible;
  for (unsigned bits = 0; bits <= 0xffff; ++bits) {
    if (const P w{static_cast<std::uint16_t>(bits)}; std::isfinite(widen(w))) visible.push_back(w);
  }
  const std::int64_t size = std::ssize(visible);
  std::vector<float> full(size);
  for (const int code : {-most, -1, 0, 1, most}) {
    std::vector<Low> low(size, static_cast<Low>(code)), low_again(size);
    std::vector<P> visible_again(size);
    unpack(SplitWeights{visible.data(), low.data(), size, dtype, kBits}, full.data());
    pack(full.data(), SplitWeights{visible_again.data(), low_again.data(), size, dtype, kBits});
    for (std::int64_t i = 0; i < size; ++i) {
      ASSERT_EQ(widen(visible_again[i]), widen(visible[i])) << code;
      if (std::abs(full[i]) >= least) {
        ASSERT_EQ(low_again[i], code) << full[i];
      }
    }
  }
}

TEST(Packed, AnyFullWeightRoundsToItsVisibleOneAndSplitsBack) {
  check_split<BFloat16, std::int8_t>(Dtype::kBFloat16, 8, 1e-37F);
  check_split<BFloat16, std::int16_t>(Dtype::kBFloat16, 16, 1e-37F);
  check_split<Float16, std::int8_t>(Dtype::kFloat16, 8, 0);
  check_split<Float16, std::int16_t>(Dtype::kFloat16, 13, 0);
  EXPECT_THROW(unpack(SplitWeights{nullptr, nullptr, 0, Dtype::kFloat32, 8}, nullptr),
               std::invalid_argument);
}

TEST(Packed, StateIsWithinHalfACodeAndPacksBackExactly) {
  constexpr int kSize = 200 * kStateBlock + 5;
  std::mt19937 random(4);
  for (const bool is_squares : {false, true}) {
    std::vector<float> values(kSize), back(kSize), scales(201), scales_again(201);
    std::vector<std::int8_t> codes(kSize), codes_again(kSize);
    for (int i = 0; i < kSize; ++i) {
      const double x = std::pow(draw(random), 5) * std::pow(10, i / kStateBlock % 20 - 12);
      values[i] = i % 11 == 0 || i < kStateBlock ? 0 : static_cast<float>(is_squares ? x * x : x);
    }
    pack(values.data(), PackedState{codes.data(), scales.data(), kSize, is_squares});
    unpack(PackedState{codes.data(), scales.data(), kSize, is_squares}, back.data());
    pack(back.data(), PackedState{codes_again.data(), scales_again.data(), kSize, is_squares});
    EXPECT_EQ(scales, scales_again);
    for (int i = 0; i < kSize; ++i) {
      const auto root = [&](double x) {
        return std::copysign(std::pow(std::abs(x), is_squares ? 0.25 : 0.5), x);
      };
      const double step = scales[i / kStateBlock];
      const bool is_least = is_squares && codes[i] == -127;
      ASSERT_LE(std::abs(root(back[i]) - root(values[i])), step * (is_least ? 1.01 : 0.51)) << i;
      ASSERT_TRUE(values[i] == 0 ? back[i] == 0 : !is_squares || back[i] > 0) << i;
      ASSERT_TRUE(codes_again[i] == codes[i] || std::abs(back[i]) < 1e-37F) << i;
    }
  }
}

}  // namespace
}  // namespace ladder::test
