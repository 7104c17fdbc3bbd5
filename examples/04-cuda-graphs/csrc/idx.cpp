// The reader of IDX files: a magic number, big-endian 32-bit sizes, then one byte for each value.
#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>

#if defined(WITH_ZLIB)
#include <zlib.h>
#endif

#include "data.h"

namespace digits {
namespace {

namespace fs = std::filesystem;
using std::to_string;

class IdxFile {
 public:
  // Opens the file and checks its header: labels have one dimension, images three.
  IdxFile(fs::path path, std::uint32_t dimensions) : path_(std::move(path)) {
    if (!file_) fail(std::string("cannot be opened: ") + std::strerror(errno));
    const std::uint32_t magic = word();
    if (magic >> 16 == 0x1f8b) fail(kStillGzipped);
    if (magic != (0x800 | dimensions)) {
      fail(std::string("is not an IDX file of ") + (dimensions == 1 ? "labels" : "images") +
           ": it starts with the number " + to_string(magic) + ", not " +
           to_string(0x800 | dimensions));
    }
    bytes_ = count_ = word();
    if (count_ == 0) fail("holds no examples");
    if (dimensions == 3) {
      const std::int64_t rows = word(), columns = word();
      if (rows != kSide || columns != kSide) {
        fail("has images of " + to_string(rows) + " x " + to_string(columns) + ", not 28 x 28");
      }
      bytes_ *= kPixels;
    }
    constexpr std::uintmax_t kBestCompression = 1032;  // of gzip
    if (bytes_ / (is_compressed() ? kBestCompression : 1) > fs::file_size(path_)) fail_short();
  }

  std::vector<std::uint8_t> values() {
    std::vector<std::uint8_t> all;
    // Asking for one byte too many makes zlib go on to the checksum at the end.
    for (std::size_t piece = 0, got = 0; got == piece && all.size() <= bytes_;) {
      const std::size_t before = all.size();
      piece = std::min<std::uintmax_t>(bytes_ + 1 - before, 1 << 20);
      all.resize(before + piece);
      got = read(all.data() + before, piece);
      all.resize(before + got);
    }
    if (all.size() < bytes_) fail_short();
    if (all.size() > bytes_) {
      fail("goes on after the " + to_string(count_) + " examples that its header counts");
    }
    return all;
  }

  [[nodiscard]] std::uint32_t count() const { return count_; }

  [[noreturn]] void fail(const std::string& why) const {
    throw std::runtime_error(path_.string() + " " + why);
  }

 private:
  [[noreturn]] void fail_short() const {
    fail("is too short for the " + to_string(count_) + " examples that its header counts; " +
         "download it again");
  }

  std::uint32_t word() {
    std::array<std::uint8_t, 4> bytes{};
    if (read(bytes.data(), 4) != 4) fail("is too short for an IDX header");
    std::uint32_t value = 0;
    for (const std::uint8_t byte : bytes) value = value << 8 | byte;
    return value;
  }

  fs::path path_;
  std::uint32_t count_ = 0;
  std::uintmax_t bytes_ = 0;

#if defined(WITH_ZLIB)
  // zlib goes by the content, and passes a plain file through.
  static constexpr const char* kStillGzipped = "is gzipped twice; gunzip it";
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_{gzopen(path_.string().c_str(), "rb"), gzclose};

  bool is_compressed() { return gzdirect(file_.get()) == 0; }
  std::size_t read(void* to, std::size_t bytes) {
    const std::size_t got = gzfread(to, 1, bytes, file_.get());
    int error = Z_OK;
    gzerror(file_.get(), &error);
    if (error == Z_ERRNO) fail(std::string("cannot be read: ") + std::strerror(errno));
    if (error != Z_OK) fail("is a cut or damaged gzip file; download it again");
    return got;
  }
#else
  static constexpr const char* kStillGzipped =
      "is gzipped, and this build has no zlib; gunzip it, or install zlib1g-dev and build again";
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{std::fopen(path_.string().c_str(), "rb"),
                                                        std::fclose};

  static bool is_compressed() { return false; }
  std::size_t read(void* to, std::size_t bytes) { return std::fread(to, 1, bytes, file_.get()); }
#endif
};

// The file under any of its usual names, or an empty path.
fs::path find(const fs::path& folder, const std::string& stem, int dimensions) {
  for (const char* ending : {"", ".gz"}) {
    for (const char* joint : {"-idx", ".idx"}) {
      fs::path path = folder / (stem + joint + to_string(dimensions) + "-ubyte" + ending);
      if (fs::is_regular_file(path)) return path;
    }
  }
  return {};
}

Split read_split(const fs::path& folder, const std::string& split) {
  const auto require = [&](const std::string& stem, int dimensions) {
    fs::path path = find(folder, stem, dimensions);
    if (!path.empty()) return path;
    throw std::runtime_error(folder.string() + " has no " + stem + "-idx" + to_string(dimensions) +
                             "-ubyte, gzipped or not");
  };
  const fs::path labels_path = require(split + "-labels", 1);
  IdxFile images(require(split + "-images", 3), 3), labels(labels_path, 1);
  if (images.count() != labels.count()) {
    images.fail("has " + to_string(images.count()) + " images, but " + labels_path.string() +
                " has " + to_string(labels.count()) + " labels");
  }
  Split made{{}, labels.values()};
  for (std::size_t i = 0; i < made.labels.size(); ++i) {
    if (made.labels[i] >= kClasses) {
      labels.fail("has the label " + to_string(made.labels[i]) + " for example " + to_string(i) +
                  ", but labels must be 0 to 9");
    }
  }
  made.images = images.values();
  return made;
}

}  // namespace

Data read_idx(const fs::path& folder) {
  if (!fs::is_directory(folder)) throw std::runtime_error(folder.string() + " is not a folder");
  fs::path place = folder;
  for (const char* inner : {"raw", "MNIST/raw", "FashionMNIST/raw"}) {
    if (find(place, "train-images", 3).empty() && fs::is_directory(folder / inner)) {
      place = folder / inner;
    }
  }
  return {place.string(), read_split(place, "train"), read_split(place, "t10k"), place};
}

}  // namespace digits
