// See checkpoint.h.
#include "checkpoint.h"

#include <ATen/ops/scalar_tensor.h>
#include <torch/csrc/jit/serialization/pickle.h>

#include <fstream>

#include "files.h"
#include "model.h"

namespace digits {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kFormat = 1;
constexpr std::uintmax_t kMostBytes = 16 << 20;  // a hundred times what the model needs

// FNV-1a of all values, in the order of their names. torch does not check its archive's checksums.
std::int64_t checksum(const NamedTensors& tensors) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const auto& [name, tensor] : tensors) {
    if (name == "checksum") continue;
    const at::Tensor dense = tensor.cpu().contiguous();
    const auto* bytes = static_cast<const std::uint8_t*>(dense.const_data_ptr());
    for (std::size_t i = 0; i < dense.nbytes(); ++i) hash = (hash ^ bytes[i]) * 0x100000001b3;
  }
  return static_cast<std::int64_t>(hash);
}

[[noreturn]] void fail(const fs::path& path, const std::string& why) {
  throw std::runtime_error(path.string() + " " + why);
}

NamedTensors load_tensors(const fs::path& path) {
  std::ifstream file;
  if (fs::is_regular_file(path)) file.open(path, std::ios::binary);
  if (!file.is_open()) fail(path, "is not a file that can be read");
  if (fs::file_size(path) > kMostBytes) fail(path, "is too large to be this model's checkpoint");
  const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  try {
    NamedTensors tensors;
    const c10::IValue pairs = torch::jit::pickle_load(bytes);
    for (const c10::IValue& pair : pairs.toTupleRef().elements()) {
      const auto& both = pair.toTupleRef().elements();
      tensors[both.at(0).toStringRef()] = both.at(1).toTensor();
    }
    return tensors;
  } catch (const std::exception&) {
    fail(path, "is cut, or is not a checkpoint of this program");
  }
}

}  // namespace

void save_tensors(const fs::path& path, const NamedTensors& tensors) {
  // Tuples, because libtorch marks a dictionary in a way that `weights_only=True` refuses.
  std::vector<c10::IValue> pairs;
  for (const auto& [name, tensor] : tensors) pairs.emplace_back(std::tuple(name, tensor.cpu()));
  const std::vector<char> bytes = torch::jit::pickle_save(c10::ivalue::Tuple::create(pairs));
  write_atomically(path, {bytes.data(), bytes.size()});
}

void save_checkpoint(const fs::path& path, const Checkpoint& checkpoint) {
  NamedTensors tensors = checkpoint.state;
  tensors["format"] = at::scalar_tensor(kFormat, at::kLong);
  tensors["epochs"] = at::scalar_tensor(checkpoint.epochs, at::kLong);
  tensors["batch_size"] = at::scalar_tensor(checkpoint.recipe.batch_size, at::kLong);
  tensors["seed"] = at::scalar_tensor(checkpoint.recipe.seed, at::kLong);
  tensors["lr"] = at::scalar_tensor(checkpoint.recipe.lr, at::kDouble);
  tensors["lr_decay"] = at::scalar_tensor(checkpoint.recipe.lr_decay, at::kDouble);
  tensors["checksum"] = at::scalar_tensor(checksum(tensors), at::kLong);
  save_tensors(path, tensors);
}

Checkpoint load_checkpoint(const fs::path& path) {
  const NamedTensors found = load_tensors(path);
  NamedTensors checked;
  const auto entry = [&](const std::string& name, at::ScalarType dtype, at::IntArrayRef shape) {
    const auto it = found.find(name);
    if (it == found.end() || it->second.scalar_type() != dtype || it->second.sizes() != shape) {
      fail(path, c10::str("is not a checkpoint of this program: it has no '", name, "' of type ",
                          dtype, " and shape ", shape));
    }
    return checked[name] = it->second;
  };
  const auto whole = [&](const char* name) { return entry(name, at::kLong, {}).item().toLong(); };
  const auto real = [&](const char* name) {
    return entry(name, at::kDouble, {}).item().toDouble();
  };

  if (const std::int64_t format = whole("format"); format != kFormat) {
    fail(path, c10::str("has format ", format, ", but this build reads format ", kFormat));
  }
  Checkpoint made{
      {whole("batch_size"), whole("seed"), real("lr"), real("lr_decay")}, whole("epochs"), {}};
  for (const Layer& layer : layers()) {
    for (const std::string& name : {layer.name, "velocity." + layer.name}) {
      made.state[name + ".weight"] = entry(name + ".weight", at::kFloat, layer.shape);
      made.state[name + ".bias"] = entry(name + ".bias", at::kFloat, layer.shape[0]);
    }
  }
  const std::int64_t stored = whole("checksum");
  if (stored != checksum(checked) || made.recipe.batch_size < 1 || made.epochs < 0) {
    fail(path, "is damaged: its values are not the ones that were saved");
  }
  return made;
}

}  // namespace digits
