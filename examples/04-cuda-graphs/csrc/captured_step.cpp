// See captured_step.h.
#include "captured_step.h"

#include <ATen/Context.h>

#if defined(WITH_CUDA)
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>
#endif

namespace digits {
namespace {

// [warm-up]
// A library's first calls allocate workspaces and try out algorithms, which a capture forbids.
// They have to be real steps, so each is undone.
void warm_up(const Step& step, const std::vector<at::Tensor>& state) {
  at::Generator generator = at::globalContext().defaultGenerator(state.front().device());
  const at::Tensor random_state = generator.get_state();
  std::vector<at::Tensor> saved;
  saved.reserve(state.size());
  for (const at::Tensor& tensor : state) saved.push_back(tensor.detach().clone());
  for (int round = 0; round < 3; ++round) {
    step();
    for (std::size_t i = 0; i < state.size(); ++i) state[i].detach().copy_(saved[i]);
  }
  generator.set_state(random_state);
}
// [/warm-up]

#if defined(WITH_CUDA)
// [capture]
Step capture_on_gpu(const Step& step, const std::vector<at::Tensor>& state) {
  const c10::DeviceIndex gpu = state.front().device().index();
  c10::cuda::getCurrentCUDAStream(gpu).synchronize();  // the state may still be being written
  const c10::cuda::CUDAStream side = c10::cuda::getStreamFromPool(false, gpu);
  const c10::cuda::CUDAStreamGuard guard(side);  // the default stream cannot be captured
  warm_up(step, state);
  side.synchronize();

  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  graph->capture_begin();
  step();  // recorded, not run
  graph->capture_end();
  side.synchronize();  // capture_begin may have queued a reset of the random numbers there
  return [graph, step] { graph->replay(); };  // `step` keeps alive the tensors that it holds
}
// [/capture]
#endif

}  // namespace

Step capture(const Step& step, const std::vector<at::Tensor>& state) {
  TORCH_CHECK(!state.empty(), "capture: state is empty, but must list what the step writes");
  for (const at::Tensor& tensor : state) {
    TORCH_CHECK(tensor.device() == state.front().device(), "capture: state has tensors on ",
                state.front().device(), " and on ", tensor.device(), "; a graph covers one device");
  }
#if defined(WITH_CUDA)
  if (state.front().is_cuda()) return capture_on_gpu(step, state);
#endif
  TORCH_CHECK(state.front().is_cpu(), "capture: this build has no graphs for ",
              state.front().device());
  warm_up(step, state);
  return step;
}

}  // namespace digits
