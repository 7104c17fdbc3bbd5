// Training and evaluation, each as a step that reads and writes only tensors on the device.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <string>

#include "captured_step.h"
#include "data.h"

namespace digits {

using NamedTensors = std::map<std::string, at::Tensor>;

// What decides a run's result, beside the data.
struct Recipe {
  std::int64_t batch_size = 64;
  std::int64_t seed = 1;
  double lr = 0.01;
  double lr_decay = 1;  // the learning rate is multiplied by this after each epoch
};

// Is told the share of an epoch that has been started.
using Progress = std::function<void(double done)>;

// `capture`, or something that stands in for it.
using Capture = std::function<Step(const Step&, const std::vector<at::Tensor>&)>;

// One walk over a split. Its steps gather their own batches, so a replay needs no argument.
class Pass {
 public:
  using Body = std::function<void(const at::Tensor& images, const at::Tensor& labels)>;

  // `state` is what `body` writes.
  Pass(const Split& split, std::int64_t batch_size, const Body& body, std::vector<at::Tensor> state,
       const Capture& capture);

  void shuffle() const;
  // Returns how many images the device has counted.
  std::int64_t run(const Progress& progress) const;

 private:
  at::Tensor order_, cursor_;
  Step whole_, last_;  // a graph has one batch size, so a smaller last batch has a graph of its own
  std::int64_t whole_batches_;
};

class Trainer {
 public:
  struct Epoch {
    double loss;
    std::int64_t images;
  };

  Trainer(const Data& data, const Recipe& recipe, at::Device device, const Capture& capture);

  // `epoch` counts from 0. With the seed it decides the order and the dropout, so a run that is
  // resumed needs no generator's state.
  Epoch train(std::int64_t epoch, const Progress& progress);
  double test_accuracy();

  // The weights and their velocities. Change them only in place.
  [[nodiscard]] NamedTensors state() const;

 private:
  Recipe recipe_;
  std::vector<at::Tensor> weights_, velocities_;
  at::Tensor lr_, loss_sum_, correct_;
  Pass training_, testing_;
};

// A copy of bytes as a CPU tensor of this shape.
at::Tensor to_tensor(const std::vector<std::uint8_t>& bytes, at::IntArrayRef shape);

}  // namespace digits
