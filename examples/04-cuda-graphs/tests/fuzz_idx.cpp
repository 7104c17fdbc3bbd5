// Damages good IDX files at random. The reader must return sound data, or name the damaged file.
// Usage: FOLDER [ROUNDS]. CTest runs it under sanitizers, which also forbid a large allocation.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <random>

#if defined(WITH_ZLIB)
#include <zlib.h>
#endif

#include "data.h"

namespace {

namespace fs = std::filesystem;

std::string idx(const std::vector<std::uint32_t>& header, std::size_t values) {
  std::string bytes;
  for (const std::uint32_t word : header) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(word >> shift);
  }
  for (std::size_t i = 0; i < values; ++i) bytes += static_cast<char>(i * i % 10);
  return bytes;
}

void write(const fs::path& path, const std::string& bytes) {
  fs::remove(path);  // overwriting makes some file systems wait for the disk
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string gzipped([[maybe_unused]] const fs::path& scratch, std::string bytes) {
#if defined(WITH_ZLIB)
  fs::remove(scratch);
  gzFile file = gzopen(scratch.string().c_str(), "wb1");
  gzfwrite(bytes.data(), 1, bytes.size(), file);
  gzclose(file);
  std::ifstream in(scratch, std::ios::binary);
  bytes.assign(std::istreambuf_iterator<char>(in), {});
#endif
  return bytes;
}

std::string damaged(std::string bytes, std::mt19937& random) {
  const std::size_t anywhere = random() % bytes.size();
  const std::size_t early = random() % std::min<std::size_t>(16, bytes.size());
  const auto byte = static_cast<char>(random());
  switch (random() % 5) {
    case 0:
      return bytes.substr(0, anywhere);
    case 1:
      return bytes.insert(anywhere, 1 + random() % 800, byte);
    case 2:
      return bytes.replace(early, 4, 4, '\xff');
    default:
      bytes[random() % 2 == 0 ? early : anywhere] = byte;
      return bytes;
  }
}

bool is_sound(const digits::Split& split) {
  return split.labels.size() == 3 && split.images.size() == 3 * digits::kPixels &&
         *std::max_element(split.labels.begin(), split.labels.end()) < digits::kClasses;
}

}  // namespace

int main(int argc, char** argv) try {
  const fs::path folder = argc > 1 ? argv[1] : "fuzz";
  const int rounds = argc > 2 ? std::stoi(argv[2]) : 3000;
  const std::string images = idx({0x803, 3, 28, 28}, 3 * digits::kPixels);
  const std::string labels = idx({0x801, 3}, 3);
  const std::pair<const char*, std::string> files[] = {{"train-images-idx3-ubyte", images},
                                                       {"train-labels-idx1-ubyte", labels},
                                                       {"t10k-images-idx3-ubyte", images},
                                                       {"t10k-labels-idx1-ubyte", labels}};
  fs::create_directories(folder);
  for (const auto& [name, bytes] : files) write(folder / name, bytes);

  std::mt19937 random(0);
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    const auto& [name, good] = files[random() % 4];
    const fs::path path = folder / name;
    const auto order = random() % 3;  // plain; damaged and then gzipped; the other way round
    const std::string bad = damaged(order == 2 ? gzipped(path, good) : good, random);
    write(path, order == 1 ? gzipped(path, bad) : bad);
    std::string fault;
    try {
      const digits::Data data = digits::read_idx(folder);
      if (!is_sound(data.train) || !is_sound(data.test)) fault = "unsound data was accepted";
    } catch (const std::runtime_error& error) {
      ++refused;
      if (std::string(error.what()).find(name) == std::string::npos) fault = error.what();
    }
    if (!fault.empty()) throw std::logic_error("round " + std::to_string(round) + ": " + fault);
    write(path, good);
  }
  std::cout << refused << " of " << rounds << " refused\n";
  return refused > rounds / 2 && refused < rounds ? 0 : 1;  // a changed pixel is still good data
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
