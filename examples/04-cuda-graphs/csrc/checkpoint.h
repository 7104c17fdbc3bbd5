// Checkpoints: pairs of a name and a CPU tensor. Python reads them with dict(torch.load(path)).
#pragma once

#include <filesystem>

#include "trainer.h"

namespace digits {

struct Checkpoint {
  Recipe recipe;
  std::int64_t epochs = 0;  // that are done
  NamedTensors state;
};

// Atomic.
void save_tensors(const std::filesystem::path& path, const NamedTensors& tensors);
void save_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint);

// Throws std::runtime_error, naming the file, unless it is whole and fits the model.
Checkpoint load_checkpoint(const std::filesystem::path& path);

}  // namespace digits
