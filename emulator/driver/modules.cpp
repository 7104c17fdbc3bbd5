// The driver API: loading PTX text, and launching its kernels. A CUfunction is the handle by which
// the runtime knows a kernel.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "driver/driver.h"
#include "runtime/find_ptx.h"
#include "runtime/registry.h"
#include "runtime/work.h"

using namespace emulator;
using driver::api;
using driver::forward;
using runtime::given;
using runtime::Refusal;

namespace {

auto& modules() { return runtime::immortal<runtime::Handles<CUmodule, runtime::Unit*>>(); }

CUmodule load(const std::string& image) {
  if (image.find(".version") == std::string::npos) {
    throw Refusal{cudaErrorNoKernelImageForDevice,
                  "that is not PTX text, and the emulator reads no machine code. Compile it with "
                  "`nvcc -ptx`, or take it from nvrtcGetPTX. If Triton made it, leave "
                  "TRITON_PTXAS_PATH as ladder-emulate sets it",
                  true};
  }
  return modules().add(
      std::make_shared<runtime::Unit*>(&runtime::add_unit(runtime::keep_ptx(image))));
}

// The arguments come as a pointer to each, or in `extra` as one buffer.
CUresult launch(const char* name, runtime::LaunchRequest request, CUstream stream, void** extra) {
  const runtime::OnBehalfOf caller(name);
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == machine::pointer_to(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT))
      request.packed_arguments = static_cast<std::byte*>(extra[1]);
    if (extra[0] == machine::pointer_to(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT))
      request.packed_bytes = *static_cast<std::size_t*>(extra[1]);
  }
  return driver::result_of(runtime::launch(request, stream));
}

cudaLaunchConfig_t for_runtime(const CUlaunchConfig& config) {
  static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute));
  return {{config.gridDimX, config.gridDimY, config.gridDimZ},
          {config.blockDimX, config.blockDimY, config.blockDimZ},
          config.sharedMemBytes,
          config.hStream,
          reinterpret_cast<cudaLaunchAttribute*>(config.attrs),
          config.numAttrs};
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return api(__func__, [&] { given(module) = load(&given(static_cast<const char*>(image))); });
}

// The options are for the driver's compiler, and a log that they ask for stays empty.
CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  for (unsigned i = 0; i < count; ++i) {
    const bool is_log =
        options[i] == CU_JIT_INFO_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER;
    if (is_log && values[i] != nullptr) *static_cast<char*>(values[i]) = '\0';
  }
  return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return api(__func__, [&] {
    const std::ifstream file(&given(path));
    if (!file) throw Refusal{cudaErrorFileNotFound, std::string(path) + " cannot be read"};
    const std::string whole = (std::ostringstream() << file.rdbuf()).str();
    given(module) = load(whole.substr(0, whole.find('\0')));
  });
}

// Its kernels stay loaded, since a stream or a graph may still have launches of them.
CUresult cuModuleUnload(CUmodule module) {
  return api(__func__, [&] { modules().remove(module); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return api(__func__, [&] {
    given(function) =
        static_cast<CUfunction>(runtime::kernel_in(**modules().at(module), &given(name)));
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return api(__func__, [&] {
    const runtime::Symbol symbol =
        runtime::symbol_in(**modules().at(module), &given(name), runtime::healthy_device());
    if (address != nullptr) *address = symbol.address;
    if (bytes != nullptr) *bytes = symbol.size;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  cudaFuncAttributes all{};
  const CUresult result = forward(__func__, cudaFuncGetAttributes, &all, function);
  if (result != CUDA_SUCCESS) return result;
  const std::map<CUfunction_attribute, std::int64_t> values = {
      {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, all.maxThreadsPerBlock},
      {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, all.sharedSizeBytes},
      {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, all.localSizeBytes},
      {CU_FUNC_ATTRIBUTE_NUM_REGS, all.numRegs},
      {CU_FUNC_ATTRIBUTE_PTX_VERSION, all.ptxVersion},
      {CU_FUNC_ATTRIBUTE_BINARY_VERSION, all.binaryVersion},
      {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, all.maxDynamicSharedSizeBytes},
      {CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, all.preferredShmemCarveout}};
  return api(__func__, [&] {
    given(value) = values.contains(attribute) ? static_cast<int>(values.at(attribute)) : 0;
  });
}

// Programs try an attribute that is newer than this driver, to see whether it is there.
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute > CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
    return CUDA_ERROR_INVALID_VALUE;
  return forward(__func__, cudaFuncSetAttribute, function,
                 static_cast<cudaFuncAttribute>(attribute), value);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference) {
  return forward(__func__, cudaFuncSetCacheConfig, function,
                 static_cast<cudaFuncCache>(preference));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
  return forward(__func__, cudaOccupancyMaxActiveBlocksPerMultiprocessor, blocks, function, threads,
                 shared_bytes);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  return launch(
      __func__,
      {function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, arguments, shared_bytes},
      stream, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void** arguments) {
  return launch(__func__,
                {function,
                 {grid_x, grid_y, grid_z},
                 {block_x, block_y, block_z},
                 arguments,
                 shared_bytes,
                 true},
                stream, nullptr);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  const CUresult result = api(__func__, [&] { given(config); });
  if (result != CUDA_SUCCESS) return result;
  return launch(__func__, runtime::request_of(for_runtime(*config), function, arguments),
                config->hStream, extra);
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction function,
                                      const CUlaunchConfig* config) {
  const CUresult result = api(__func__, [&] { given(config); });
  if (result != CUDA_SUCCESS) return result;
  const cudaLaunchConfig_t same = for_runtime(*config);
  return forward(__func__, cudaOccupancyMaxActiveClusters, clusters, function, &same);
}
