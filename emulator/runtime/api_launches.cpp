// The runtime API: launching kernels, and asking about them.
#include <cstdio>
#include <cstring>
#include <span>

#include "machine/card.h"
#include "machine/launch.h"
#include "runtime/registry.h"
#include "runtime/streams.h"
#include "runtime/work.h"

namespace emulator::runtime {
namespace {

// What <<< >>> has said, for the launch that follows. Its arguments may launch kernels themselves.
struct Configuration {
  dim3 grid, block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): a dim3 is three numbers
thread_local std::array<Configuration, 64> configurations;
thread_local std::size_t configuration_count = 0;

std::uint64_t most_dynamic_shared_bytes(RegisteredKernel& registered, int index) {
  const auto asked = registered.most_dynamic_shared_bytes.find(index);
  if (asked != registered.most_dynamic_shared_bytes.end()) return asked->second;
  return card::kSharedPerBlock - loaded_kernel(registered, index).static_shared_bytes;
}

void check_shape(const char* what, machine::Dim3 shape, const int (&most)[3],
                 std::uint64_t most_in_all, const std::string& kernel) {
  const machine::Dim3 limits{static_cast<unsigned>(most[0]), static_cast<unsigned>(most[1]),
                             static_cast<unsigned>(most[2])};
  std::string cause;
  if (shape.x == 0 || shape.y == 0 || shape.z == 0) {
    cause = "no side may be 0";
  } else if (shape.x > limits.x || shape.y > limits.y || shape.z > limits.z) {
    cause = "the limits are " + limits.text();
  } else if (shape.volume() > most_in_all) {
    cause = "the limit is " + std::to_string(most_in_all) + " threads in all";
  } else {
    return;
  }
  throw Refusal{cudaErrorInvalidConfiguration,
                kernel + " has a " + what + " of " + shape.text() + ", but " + cause};
}

void check_launch(const machine::Launch& launch, RegisteredKernel& registered,
                  bool is_cooperative) {
  const machine::Kernel& kernel = *launch.kernel;
  const std::string name = kernel.name();
  check_shape("grid", launch.grid, card::kGridSides, UINT64_MAX, name);
  check_shape("block", launch.block, card::kBlockSides, card::kThreadsPerBlock, name);
  const int threads = static_cast<int>(launch.block.volume());
  if (const std::uint64_t most = kernel.entry->function->max_threads;
      launch.block.volume() > most) {
    throw Refusal{cudaErrorInvalidValue, name + " has a block of " + std::to_string(threads) +
                                             " threads, but its __launch_bounds__ say " +
                                             std::to_string(most)};
  }
  if (const std::uint64_t most = most_dynamic_shared_bytes(registered, launch.device);
      launch.dynamic_shared_bytes > most) {
    throw Refusal{
        cudaErrorInvalidValue,
        name + " asks for " + std::to_string(launch.dynamic_shared_bytes) +
            " bytes of dynamic shared memory, but may have " + std::to_string(most) +
            ". Raise cudaFuncAttributeMaxDynamicSharedMemorySize with cudaFuncSetAttribute"};
  }
  require(!is_cooperative || launch.grid.volume() <= launch.resident_blocks(),
          "a cooperative launch may have no more blocks than the card holds at once",
          cudaErrorCooperativeLaunchTooLarge);
}

void run_alone(machine::Launch launch, bool is_cooperative) {
  static std::mutex one_at_a_time;  // which is what makes the atomics atomic
  const std::scoped_lock lock(one_at_a_time);
  machine::GlobalMemory& memory = machine::GlobalMemory::instance();
  if (is_cooperative)
    launch.cooperative_workspace =
        memory.allocate(256, machine::Allocation::kDevice, launch.device);
  machine::run(launch);
  memory.free(launch.cooperative_workspace);
  std::fflush(stdout);
}

cudaError_t launch(const LaunchRequest& request, cudaStream_t handle) {
  return api("A kernel launch", [&] {
    Stream& stream = stream_of(handle);
    require(stream.device == healthy_device(),
            "its stream belongs to another device than the current one",
            cudaErrorInvalidResourceHandle);
    // torch.cuda._sleep(), with which tests make a stream late.
    const RegisteredKernel& registered = registered_kernel(request.function);
    if (std::strstr(registered.name, "spin_kernel") != nullptr && is_torchs(registered)) {
      submit(stream, cudaGraphNodeTypeKernel, {});
      stream.sleeps_until = stream.submitted;
      return;
    }
    submit(stream, cudaGraphNodeTypeKernel, kernel_work(request));
    static const char* const blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
    if (blocking != nullptr && blocking[0] == '1' && !stream.capture) synchronise(stream);
  });
}

}  // namespace

Work kernel_work(const LaunchRequest& request) {
  RegisteredKernel& registered = registered_kernel(request.function);
  machine::Launch launch;
  launch.device = healthy_device();
  launch.kernel = &loaded_kernel(registered, launch.device);
  launch.grid = {request.grid.x, request.grid.y, request.grid.z};
  launch.block = {request.block.x, request.block.y, request.block.z};
  launch.dynamic_shared_bytes = request.shared_bytes;
  check_launch(launch, registered, request.is_cooperative);

  launch.parameters.resize(launch.kernel->parameter_bytes);
  void** argument = request.arguments;
  for (const machine::Placed& parameter : launch.kernel->parameters) {
    std::memcpy(&launch.parameters[parameter.offset],
                &given(static_cast<std::byte*>(given(argument++))), parameter.size);
  }
  launch.peers = device(launch.device).peers;
  launch.tensors = machine::GlobalMemory::instance().tensors();
  if (const char* most = std::getenv("LADDER_EMULATE_MAX_INSTRUCTIONS")) {
    launch.most_instructions = std::strtoull(most, nullptr, 10);
  }
  return [launch = std::move(launch), is_cooperative = request.is_cooperative] {
    run_alone(launch, is_cooperative);
  };
}

}  // namespace emulator::runtime

using namespace emulator;
using namespace emulator::runtime;

// NOLINTBEGIN(bugprone-reserved-identifier,misc-use-internal-linkage): nvcc calls these names
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  if (configuration_count == configurations.size()) return 1;
  configurations[configuration_count++] = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       void* stream) {
  if (configuration_count == 0) return cudaErrorMissingConfiguration;
  const Configuration& last = configurations[--configuration_count];
  *grid = last.grid;
  *block = last.block;
  *shared_bytes = last.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = last.stream;
  return cudaSuccess;
}

// A kernel's handle is the address of its host stub.
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(function));
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return launch({kernel, grid, block, arguments, shared_bytes}, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier,misc-use-internal-linkage)

cudaError_t cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  return api(__func__, [&] { __cudaGetKernel(&given(kernel), function); });
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return launch({function, grid, block, arguments, shared_bytes}, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block,
                                        void** arguments, size_t shared_bytes,
                                        cudaStream_t stream) {
  return launch({function, grid, block, arguments, shared_bytes, true}, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function,
                                void** arguments) {
  bool is_cooperative = false;
  const cudaError_t error = api(__func__, [&] {
    for (const cudaLaunchAttribute& attribute : std::span(given(config).attrs, config->numAttrs)) {
      is_cooperative |=
          attribute.id == cudaLaunchAttributeCooperative && attribute.val.cooperative != 0;
      if (attribute.id == cudaLaunchAttributeClusterDimension) {
        throw Refusal{cudaErrorNotSupported,
                      "clusters need Hopper (sm_90), and the emulator plays an sm_80", true};
      }
    }
  });
  if (error != cudaSuccess) return error;
  return launch({function, config->gridDim, config->blockDim, arguments, config->dynamicSmemBytes,
                 is_cooperative},
                config->stream);
}

// numRegs stays 0: ptxas allots the registers, after the PTX.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return api(__func__, [&] {
    RegisteredKernel& registered = registered_kernel(function);
    const machine::Kernel& kernel = loaded_kernel(registered, healthy_device());
    given(attributes) = {};
    attributes->sharedSizeBytes = kernel.static_shared_bytes;
    attributes->localSizeBytes = kernel.entry->frame_bytes;
    attributes->maxThreadsPerBlock = static_cast<int>(kernel.entry->function->max_threads);
    attributes->ptxVersion = kernel.program->module->target;
    attributes->binaryVersion = card::kArchitecture;
    attributes->maxDynamicSharedSizeBytes =
        static_cast<int>(most_dynamic_shared_bytes(registered, current_device()));
    attributes->preferredShmemCarveout = cudaSharedmemCarveoutDefault;
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return api(__func__, [&] {
    RegisteredKernel& registered = registered_kernel(function);
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) return;
    require(attribute == cudaFuncAttributeMaxDynamicSharedMemorySize,
            "an sm_80 has no such attribute");
    const std::uint64_t fixed = loaded_kernel(registered, healthy_device()).static_shared_bytes;
    require(value >= 0 && fixed + value <= card::kSharedPerBlockOptIn,
            "a block can have at most 163 KB of shared memory on an sm_80");
    registered.most_dynamic_shared_bytes[current_device()] = value;
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* function, cudaFuncCache /*preference*/) {
  return api(__func__, [&] { registered_kernel(function); });
}

cudaError_t cudaFuncGetName(const char** name, const void* function) {
  return api(__func__, [&] { given(name) = registered_kernel(function).name; });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                          int threads, size_t shared_bytes) {
  return api(__func__, [&] {
    const machine::Kernel& kernel = loaded_kernel(registered_kernel(function), healthy_device());
    require(threads > 0, "a block needs at least one thread");
    const bool fits =
        threads <= card::kThreadsPerBlock && shared_bytes <= card::kSharedPerBlockOptIn;
    given(blocks) =
        fits ? card::blocks_per_multiprocessor(threads, kernel.static_shared_bytes + shared_bytes)
             : 0;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                   const void* function,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}
