// What a capture relies on, tested on the device that the argument names. It needs no test library,
// because a machine with a GPU may have none.
#include <ATen/Context.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/zeros.h>
#include <ATen/record_function.h>

#include <iostream>

#include "trainer.h"

namespace digits {
namespace {

using Tensors = std::vector<at::Tensor>;

// Each operator that `step` calls, with its tensors' shapes and its other arguments' values.
std::vector<std::string> trace(const Step& step) {
  static std::vector<std::string> calls;
  const auto note = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
    std::string text = call.name();
    for (const c10::IValue& input : call.inputs()) {
      if (input.isTensor() && input.toTensor().defined())
        text += c10::str(input.toTensor().sizes());
      if (input.isScalar()) text += c10::str(" ", input);
    }
    calls.push_back(text);
    return nullptr;
  };
  const auto handle =
      at::addThreadLocalCallback(at::RecordFunctionCallback(note).needsInputs(true));
  step();
  at::removeCallback(handle);
  return std::exchange(calls, {});
}

bool reads_back(const std::vector<std::string>& calls) {
  return std::any_of(calls.begin(), calls.end(), [](const std::string& call) {
    return call.starts_with("aten::_local_scalar_dense") || call.starts_with("aten::nonzero") ||
           call.starts_with("aten::equal");
  });
}

void warm_up_leaves_no_trace(at::Device device) {
  at::manual_seed(5);
  const at::Tensor first = at::rand(3, device), second = at::rand(3, device);
  at::manual_seed(5);
  const at::Tensor sum = at::zeros(3, device), gain = at::zeros({}, device).fill_(1);
  int calls = 0;
  const Step step = capture(
      [&] {
        ++calls;
        sum.add_(at::rand(3, device).mul(gain));
      },
      {sum});
  TORCH_CHECK(calls >= 3, "there was no warm-up");
  TORCH_CHECK(!sum.any().item<bool>(), "the warm-up changed the state");
  calls = 0;
  step();
  TORCH_CHECK(sum.equal(first), "the warm-up used up random numbers");
  gain.fill_(2);
  step();
  TORCH_CHECK(sum.equal(first.add(second.mul(2))), "a replay missed new input");
  TORCH_CHECK(calls == (device.is_cuda() ? 0 : 2), "only a graph replays without the C++");
}

// A graph would replay the first call, so every later one must be the same as that.
void every_step_could_be_a_replay(at::Device device) {
  const at::Tensor number = at::zeros({}, device);
  TORCH_CHECK(reads_back(trace([&] { number.item(); })), "this test cannot see a read");

  int steps = 0;
  const Capture watched = [&](const Step& step, const Tensors& state) -> Step {
    capture(step, state);
    std::vector<const void*> addresses;
    for (const at::Tensor& tensor : state) addresses.push_back(tensor.const_data_ptr());
    return [=, &steps, first = std::vector<std::string>()]() mutable {
      const std::vector<std::string> calls = trace(step);
      if (first.empty()) first = calls;
      TORCH_CHECK(calls.size() > 20 && calls == first, "a step's operators or arguments changed");
      TORCH_CHECK(!reads_back(calls), "a step reads a value back");
      for (std::size_t i = 0; i < state.size(); ++i) {
        TORCH_CHECK(state[i].const_data_ptr() == addresses[i], "a buffer moved");
      }
      ++steps;
    };
  };
  Trainer trainer(synthetic_digits(50, 1010), {.batch_size = 16, .lr_decay = 0.5}, device, watched);
  const NamedTensors before = trainer.state();
  for (int epoch = 0; epoch < 2; ++epoch) {
    TORCH_CHECK(trainer.train(epoch, {}).images == 50, "the last batch was dropped");
    trainer.test_accuracy();
  }
  TORCH_CHECK(steps == 2 * (4 + 2), "there were ", steps, " steps");
  for (const auto& [name, tensor] : trainer.state()) {
    TORCH_CHECK(tensor.const_data_ptr() == before.at(name).const_data_ptr(), name, " moved");
  }
}

}  // namespace
}  // namespace digits

int main(int argc, char** argv) try {
  const at::Device device(argc > 1 ? argv[1] : "cpu");
  digits::warm_up_leaves_no_trace(device);
  digits::every_step_could_be_a_replay(device);
  std::cout << "passed\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
