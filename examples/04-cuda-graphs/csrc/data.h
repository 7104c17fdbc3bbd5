// A data set of 28 x 28 grey images in ten classes, and where one comes from. No torch here.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace digits {

inline constexpr std::int64_t kSide = 28, kPixels = kSide * kSide, kClasses = 10;

struct Split {
  std::vector<std::uint8_t> images;  // kPixels for each label
  std::vector<std::uint8_t> labels;
};

struct Data {
  std::string name;
  Split train, test;
  std::filesystem::path folder;  // of its files, if it has any
};

// Reads MNIST's four IDX files, gzipped or not, from `folder` or from torchvision's places in it.
// Throws std::runtime_error with the name of the file at fault. Memory is taken as bytes arrive,
// never on a header's word.
Data read_idx(const std::filesystem::path& folder);

// Seven-segment digits, shifted, slanted and noisy. Always the same ones.
Data synthetic_digits(std::int64_t train = 60000, std::int64_t test = 10000);

}  // namespace digits
