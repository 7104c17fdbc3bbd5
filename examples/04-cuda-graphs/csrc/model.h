// The network: two convolutions and two linear layers, as a function of its weights.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/feature_dropout.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>

#include <cmath>
#include <string>
#include <vector>

namespace digits {

struct Layer {
  std::string name;
  std::vector<std::int64_t> shape;  // of the weight; the bias has its first size
};

inline std::vector<Layer> layers() {
  return {
      {"conv1", {10, 1, 5, 5}}, {"conv2", {20, 10, 5, 5}}, {"fc1", {50, 320}}, {"fc2", {10, 50}}};
}

// Each layer's weight and then its bias, drawn as torch.nn draws them.
inline std::vector<at::Tensor> initial_weights() {
  std::vector<at::Tensor> weights;
  for (const Layer& layer : layers()) {
    const at::Tensor weight = at::empty(layer.shape);
    const double bound = 1 / std::sqrt(weight[0].numel());
    weights.push_back(weight.uniform_(-bound, bound));
    weights.push_back(at::empty(layer.shape[0]).uniform_(-bound, bound));
  }
  return weights;
}

// Returns the logarithms of the ten classes' probabilities.
inline at::Tensor forward(const std::vector<at::Tensor>& w, at::Tensor x, bool is_training) {
  x = at::max_pool2d(at::conv2d(x, w[0], w[1]), 2).relu();
  x = at::max_pool2d(at::feature_dropout(at::conv2d(x, w[2], w[3]), 0.5, is_training), 2).relu();
  x = at::dropout(at::linear(x.flatten(1), w[4], w[5]).relu(), 0.5, is_training);
  return at::linear(x, w[6], w[7]).log_softmax(1);
}

}  // namespace digits
