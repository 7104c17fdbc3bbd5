// See trainer.h.
#include "trainer.h"

#include <ATen/Context.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/nll_loss.h>
#include <ATen/ops/randperm.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/autograd.h>

#if defined(WITH_CUDA)
#include <c10/cuda/CUDAStream.h>
#endif

#include "ladder/optim.h"
#include "model.h"

namespace digits {
namespace {

using Tensors = std::vector<at::Tensor>;

constexpr double kMomentum = 0.5;
constexpr double kPixelMean = 0.1307, kPixelSpread = 0.3081;  // MNIST's
constexpr std::int64_t kTestBatch = 1000;

// One launch for all the weights. It reads the learning rate from the device when it runs.
void update(const Tensors& weights, Tensors grads, const Tensors& velocities,
            const at::Tensor& lr) {
  std::vector<ladder::Slot> slots;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    grads[i] = grads[i].contiguous();
    slots.push_back({.param = weights[i].data_ptr(),
                     .grad = grads[i].data_ptr(),
                     .state = {velocities[i].data_ptr()},
                     .size = weights[i].numel()});
  }
  const ladder::Options sgd{
      .rule = ladder::Rule::kSgd, .lr = {.address = lr.data_ptr()}, .momentum = {kMomentum}};
  const ladder::Batch batch{sgd, ladder::Dtype::kFloat32, ladder::Dtype::kFloat32, slots};
#if defined(WITH_CUDA)
  if (lr.is_cuda()) return ladder::gpu::step({&batch, 1}, c10::cuda::getCurrentCUDAStream());
#endif
  ladder::step_cpu({&batch, 1}, ladder::serial_for);  // too few weights for a second thread
}

// [train]
Pass::Body training_step(const Tensors& weights, const Tensors& velocities, const at::Tensor& lr,
                         const at::Tensor& loss_sum) {
  return [=](const at::Tensor& images, const at::Tensor& labels) {
    const at::Tensor loss = at::nll_loss(forward(weights, images, true), labels);
    update(weights, torch::autograd::grad({loss}, weights), velocities, lr);
    loss_sum.add_(loss.detach(), labels.size(0));
  };
}
// [/train]

Pass::Body testing_step(const Tensors& weights, const at::Tensor& correct) {
  return [=](const at::Tensor& images, const at::Tensor& labels) {
    const at::NoGradGuard no_grad;
    correct.add_(forward(weights, images, false).argmax(1).eq(labels).sum());
  };
}

Tensors seeded_weights(std::int64_t seed, at::Device device) {
  at::manual_seed(seed);
  Tensors weights = initial_weights();  // on the CPU, so that every device starts alike
  for (at::Tensor& weight : weights) weight = weight.to(device).requires_grad_();
  return weights;
}

Tensors zeros_like(Tensors tensors) {
  for (at::Tensor& tensor : tensors) tensor = at::zeros_like(tensor);
  return tensors;
}

Tensors joined(Tensors first, const Tensors& second, const at::Tensor& last) {
  first.insert(first.end(), second.begin(), second.end());
  first.push_back(last);
  return first;
}

}  // namespace

at::Tensor to_tensor(const std::vector<std::uint8_t>& bytes, at::IntArrayRef shape) {
  return at::from_blob(const_cast<std::uint8_t*>(bytes.data()), shape, at::kByte).clone();
}

Pass::Pass(const Split& split, std::int64_t batch_size, const Body& body, Tensors state,
           const Capture& capture)
    : whole_batches_(std::ssize(split.labels) / batch_size) {
  const std::int64_t count = std::ssize(split.labels);
  const at::Device device = state.front().device();
  const at::Tensor labels = to_tensor(split.labels, count).to(device, at::kLong);
  const at::Tensor images =
      to_tensor(split.images, {count, 1, kSide, kSide}).to(device, at::kFloat);
  images.div_(255).sub_(kPixelMean).div_(kPixelSpread);
  order_ = at::arange(count, labels.options());
  cursor_ = at::zeros({}, labels.options());
  state.push_back(cursor_);

  // [gather]
  const auto step_of = [&](std::int64_t size) {
    const at::Tensor offsets = at::arange(size, labels.options());
    const Step step = [=, order = order_, cursor = cursor_] {
      const at::Tensor batch = order.index_select(0, offsets.add(cursor));
      cursor.add_(size);
      body(images.index_select(0, batch), labels.index_select(0, batch));
    };
    return capture(step, state);
  };
  if (whole_batches_ > 0) whole_ = step_of(batch_size);
  if (count % batch_size > 0) last_ = step_of(count % batch_size);
  // [/gather]
}

void Pass::shuffle() const { order_.copy_(at::randperm(order_.size(0), at::kLong)); }

std::int64_t Pass::run(const Progress& progress) const {
  cursor_.zero_();
  for (std::int64_t batch = 0; batch < whole_batches_; ++batch) {
    whole_();
    if (progress) progress(static_cast<double>(batch + 1) / static_cast<double>(whole_batches_));
  }
  if (last_) last_();
  return cursor_.item<std::int64_t>();
}

Trainer::Trainer(const Data& data, const Recipe& recipe, at::Device device, const Capture& capture)
    : recipe_(recipe),
      weights_(seeded_weights(recipe.seed, device)),
      velocities_(zeros_like(weights_)),
      lr_(at::zeros({}, device).fill_(recipe.lr)),
      loss_sum_(at::zeros({}, at::dtype(at::kDouble).device(device))),
      correct_(at::zeros({}, at::dtype(at::kLong).device(device))),
      training_(data.train, recipe.batch_size, training_step(weights_, velocities_, lr_, loss_sum_),
                joined(weights_, velocities_, loss_sum_), capture),
      testing_(data.test, kTestBatch, testing_step(weights_, correct_), {correct_}, capture) {}

// [epoch]
Trainer::Epoch Trainer::train(std::int64_t epoch, const Progress& progress) {
  at::manual_seed(recipe_.seed + 1'000'003 * (epoch + 1));
  training_.shuffle();
  lr_.fill_(recipe_.lr * std::pow(recipe_.lr_decay, epoch));
  loss_sum_.zero_();
  const std::int64_t images = training_.run(progress);
  return {loss_sum_.item<double>() / static_cast<double>(images), images};
}
// [/epoch]

double Trainer::test_accuracy() {
  correct_.zero_();
  const auto images = static_cast<double>(testing_.run({}));
  return correct_.item<double>() / images;
}

NamedTensors Trainer::state() const {
  NamedTensors named;
  std::size_t i = 0;
  for (const Layer& layer : layers()) {
    for (const char* part : {".weight", ".bias"}) {
      named[layer.name + part] = weights_[i].detach();
      named["velocity." + layer.name + part] = velocities_[i++];
    }
  }
  return named;
}

}  // namespace digits
