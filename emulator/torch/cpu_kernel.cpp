// See cpu_kernel.h.
#include "torch/cpu_kernel.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/PhiloxRNGEngine.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <c10/util/ScopeExit.h>

#include "runtime/torch_hooks.h"

namespace emulator::aten {
namespace {

// Only CUDA's softmax widens float16 as it goes. For its backward, autograd narrows the result.
void widen_softmax(const c10::FunctionSchema& schema, torch::jit::Stack& arguments) {
  if (const auto widens = schema.argumentIndexWithName("half_to_float");
      widens && arguments[*widens].toBool()) {
    arguments[0] = arguments[0].toTensor().to(at::kFloat);
    arguments[*widens] = false;
  }
  if (const auto dtype = schema.argumentIndexWithName("input_dtype");
      dtype && schema.name().ends_with("softmax_backward_data")) {
    arguments[*dtype] = arguments[0].toTensor().scalar_type();
  }
}

}  // namespace

CpuKernel::CpuKernel(const c10::OperatorHandle& op, const torch::jit::Stack& arguments,
                     at::Device device)
    : op_(op) {
  if (!op.hasTag(at::Tag::nondeterministic_seeded)) return;
  const std::optional<int> index = op.schema().argumentIndexWithName("generator");
  auto* generator = at::get_generator_or_default<at::CUDAGeneratorImpl>(
      index ? arguments[*index].toOptional<at::Generator>() : std::nullopt,
      at::cuda::detail::getDefaultCUDAGenerator(device.index()));
  const std::scoped_lock lock(generator->mutex_);
  random_ = generator->philox_cuda_state(4);
}

// In a graph, the generator's state is in device memory, which torch fills before each replay.
std::uint64_t CpuKernel::seed() const {
  const at::PhiloxCudaState state = random_.value_or(at::PhiloxCudaState());
  const auto read = [&](at::PhiloxCudaState::Payload payload) {
    return state.captured_
               ? *static_cast<const std::uint64_t*>(ladder_emulator_host_pointer(payload.ptr))
               : payload.val;
  };
  return at::Philox4_32(read(state.seed_), 0, read(state.offset_) + state.offset_intragraph_)();
}

torch::jit::Stack CpuKernel::operator()(torch::jit::Stack arguments) const {
  // Autograd, autocast and any modes have had their turn, with the GPU's tensors.
  const c10::impl::ForceDispatchKeyGuard plain(
      c10::DispatchKeySet(c10::DispatchKey::BackendSelect),
      c10::default_excluded_set | c10::autograd_dispatch_keyset_with_ADInplaceOrView);
  const c10::FunctionSchema& schema = op_.schema();
  widen_softmax(schema, arguments);
  for (c10::IValue& argument : arguments) {
    if (argument.isDevice()) argument = at::Device(at::kCPU);
  }
  const std::optional<int> generator = schema.argumentIndexWithName("generator");
  if (random_ && generator) arguments[*generator] = at::detail::createCPUGenerator(seed());
  if (!random_ || generator) {
    op_.callBoxed(arguments);
    return arguments;
  }
  // One such as native_dropout takes no generator, so it borrows the CPU's default.
  at::Generator borrowed = at::detail::getDefaultCPUGenerator();
  const auto give_back =
      c10::make_scope_exit([&, state = borrowed.get_state()] { borrowed.set_state(state); });
  borrowed.set_current_seed(seed());
  op_.callBoxed(arguments);
  return arguments;
}

}  // namespace emulator::aten
