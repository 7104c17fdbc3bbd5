// Generated digits, for a machine with no data set and no network.
#include <random>

#include "data.h"

namespace digits {
namespace {

struct Bar {
  int left, top, width, height;
};

// The seven segments in a box of 12 x 19, and as bits, those that each digit lights.
constexpr Bar kBars[] = {{0, 0, 12, 3}, {9, 0, 3, 11}, {9, 8, 3, 11}, {0, 16, 12, 3},
                         {0, 8, 3, 11}, {0, 0, 3, 11}, {0, 8, 12, 3}};
constexpr int kLit[kClasses] = {0x3f, 0x06, 0x5b, 0x4f, 0x66, 0x6d, 0x7d, 0x07, 0x7f, 0x6f};

Split draw(std::int64_t count, std::mt19937& random) {
  // Not a standard distribution: those differ between libraries.
  const auto below = [&](int n) { return static_cast<int>(random() % n); };
  Split split{std::vector<std::uint8_t>(count * kPixels), std::vector<std::uint8_t>(count)};
  for (std::int64_t n = 0; n < count; ++n) {
    std::uint8_t* image = &split.images[n * kPixels];
    const int digit = split.labels[n] = below(kClasses);
    const int left = 4 + below(9), top = 1 + below(8), slant = below(7) - 3;
    for (int b = 0; b < 7; ++b) {
      if ((kLit[digit] >> b & 1) == 0) continue;
      const Bar bar = kBars[b];
      const int ink = 120 + below(136);
      for (int y = bar.top; y < bar.top + bar.height; ++y) {
        const int start = left + bar.left + slant * (y - 9) / 9;
        for (int x = start; x < start + bar.width; ++x) image[(top + y) * kSide + x] = ink;
      }
    }
    for (int speck = 0; speck < 40; ++speck) {
      const int at = below(kPixels);
      image[at] = below(256);
    }
  }
  return split;
}

}  // namespace

Data synthetic_digits(std::int64_t train, std::int64_t test) {
  std::mt19937 random(0);
  return {"synthetic digits", draw(train, random), draw(test, random), {}};
}

}  // namespace digits
