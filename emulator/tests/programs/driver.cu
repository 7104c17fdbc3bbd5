// The driver API, on PTX that NVRTC has made. Every case holds on a card too.
#include <cuda.h>
#include <nvrtc.h>

#include <string>

#include "harness.h"

#define DRIVER(call) EXPECT((call) == CUDA_SUCCESS)

constexpr const char* kSource = R"(__device__ int launches;
extern "C" __global__ void add(char step, int* x, int count) {
  if (threadIdx.x == 0) ++launches;
  if (threadIdx.x < count) x[threadIdx.x] += step;
})";

CUmodule module;

CUfunction start() {
  nvrtcProgram program;
  const char* options[] = {"-arch=compute_75", "-lineinfo"};
  size_t size = 0;
  EXPECT(nvrtcCreateProgram(&program, kSource, "add.cu", 0, nullptr, nullptr) == NVRTC_SUCCESS);
  EXPECT(nvrtcCompileProgram(program, 2, options) == NVRTC_SUCCESS);
  nvrtcGetPTXSize(program, &size);
  std::string ptx(size, '\0');
  nvrtcGetPTX(program, ptx.data());

  CUdevice device;
  CUcontext context;
  CUfunction add;
  DRIVER(cuInit(0));
  DRIVER(cuDeviceGet(&device, 0));
  DRIVER(cuCtxCreate(&context, nullptr, 0, device));
  DRIVER(cuModuleLoadDataEx(&module, ptx.c_str(), 0, nullptr, nullptr));
  DRIVER(cuModuleGetFunction(&add, module, "add"));
  return add;
}

struct Arguments {
  char step = 2;
  CUdeviceptr x = 0;
  int count = 4;
};

CUresult launch(CUfunction add, Arguments given, CUstream stream = nullptr, unsigned threads = 32) {
  void* pointers[] = {&given.step, &given.x, &given.count};
  return cuLaunchKernel(add, 1, 1, 1, threads, 1, 1, 0, stream, pointers, nullptr);
}

Arguments four_sevens() {
  Arguments made;
  DRIVER(cuMemAlloc(&made.x, 4 * sizeof(int)));
  DRIVER(cuMemsetD32(made.x, 7, 4));
  return made;
}

CASE(arguments_come_in_both_ways_and_a_variable_is_kept) {
  const CUfunction add = start();
  Arguments given = four_sevens();
  DRIVER(launch(add, given));
  size_t size = offsetof(Arguments, count) + sizeof(int);
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &given, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  DRIVER(cuLaunchKernel(add, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra));
  int x[4], launches = 0;
  CUdeviceptr variable;
  DRIVER(cuMemcpyDtoH(x, given.x, sizeof x));
  DRIVER(cuModuleGetGlobal(&variable, &size, module, "launches"));
  DRIVER(cuMemcpyDtoH(&launches, variable, size));
  EXPECT(x[0] == 11 && x[3] == 11 && launches == 2);
  DRIVER(cuModuleUnload(module));
}

CASE(a_missing_launch_configuration_is_refused) {
  const CUfunction add = start();
  int clusters = 0;
  const char* name = nullptr;
  const CUresult result = cuOccupancyMaxActiveClusters(&clusters, add, nullptr);
  DRIVER(cuGetErrorName(result, &name));
  EXPECT(result == CUDA_ERROR_INVALID_VALUE);
}

CASE(events_order_streams) {
  const CUfunction add = start();
  const Arguments given = four_sevens();
  DRIVER(cuCtxSynchronize());
  CUstream first, second;
  CUevent done;
  DRIVER(cuStreamCreate(&first, CU_STREAM_NON_BLOCKING));
  DRIVER(cuStreamCreate(&second, CU_STREAM_NON_BLOCKING));
  DRIVER(cuEventCreate(&done, CU_EVENT_DEFAULT));
  DRIVER(launch(add, given, first));
  DRIVER(cuEventRecord(done, first));
  DRIVER(cuStreamWaitEvent(second, done, 0));
  int x = 0;
  DRIVER(cuMemcpyDtoHAsync(&x, given.x, sizeof x, second));
  DRIVER(cuStreamSynchronize(second));
  EXPECT(x == 9);
}

CASE(a_call_is_found_by_its_name) {
  start();
  void* found = nullptr;
  DRIVER(cuGetProcAddress("cuMemAlloc", &found, CUDA_VERSION, 0, nullptr));
  CUdeviceptr address = 0;
  DRIVER(reinterpret_cast<decltype(&cuMemAlloc)>(found)(&address, 4));
  DRIVER(cuMemFree(address));
}

CASE(errors_are_the_drivers_own) {
  CUfunction add = start();
  const char* name = nullptr;
  EXPECT(launch(add, four_sevens(), nullptr, 2000) == CUDA_ERROR_INVALID_VALUE);
  EXPECT(cuModuleLoad(&module, "nowhere.ptx") == CUDA_ERROR_FILE_NOT_FOUND);
  DRIVER(cuGetErrorName(cuModuleGetFunction(&add, module, "subtract"), &name));
  EXPECT(std::string(name) == "CUDA_ERROR_NOT_FOUND");
  OK(cudaGetLastError());
}

CASE(bug_past_the_end) {
  const CUfunction add = start();
  launch(add, {1, four_sevens().x, 5});
}

CASE(bug_machine_code) {
  start();
  cuModuleLoadData(&module, "\177ELF");
}

CASE(bug_broken_text) {
  start();
  cuModuleLoadData(&module, ".version 8.0\n.target sm_80\n.address_size 64\n.entry {");
}

CASE(bug_other_block_than_required) {
  CUfunction kernel = start();
  DRIVER(cuModuleLoadData(
      &module,
      ".version 8.0 .target sm_75 .address_size 64 .visible .entry k() .reqntid 64 { ret; }"));
  DRIVER(cuModuleGetFunction(&kernel, module, "k"));
  cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr);
}
