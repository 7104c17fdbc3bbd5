// See api.h.
#include "runtime/api.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <sstream>
#include <utility>

#include "checks/report.h"
#include "runtime/host_faults.h"

namespace emulator::runtime {
namespace {

constexpr int kMostDevices = 64;

thread_local cudaError_t thread_error = cudaSuccess;
bool has_forked = false;

int count_devices() {
  const char* wanted = std::getenv("LADDER_EMULATE_DEVICES");
  const int installed =
      wanted == nullptr
          ? 2
          : static_cast<int>(std::clamp<long>(std::strtol(wanted, nullptr, 10), 0, kMostDevices));
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return installed;
  // As on a card, the list ends at the first entry that is no device. The devices are all alike.
  std::set<int> listed;
  std::istringstream list(visible);
  for (int index = 0; list >> index && index >= 0 && index < installed; list.ignore()) {
    listed.insert(index);
  }
  return static_cast<int>(listed.size());
}

}  // namespace

std::mutex& runtime_mutex() { return immortal<std::mutex>(); }

cudaError_t api(const char* name, const std::function<void()>& body) {
  // As with a card, a child of fork() cannot use what its parent has started.
  if (has_forked) return thread_error = cudaErrorInitializationError;
  static const bool is_ready = [] {
    explain_host_faults();
    return pthread_atfork([] { runtime_mutex().lock(); }, [] { runtime_mutex().unlock(); },
                          [] {
                            runtime_mutex().unlock();
                            has_forked = true;
                          }) == 0;
  }();
  if (!is_ready) return thread_error = cudaErrorInitializationError;
  try {
    const std::scoped_lock lock(runtime_mutex());
    body();
    return cudaSuccess;
  } catch (const Refusal& refusal) {
    if (!refusal.cause.empty()) {
      const std::string text = std::string(name) + " fails with " +
                               cudaGetErrorName(refusal.error) + ": " + refusal.cause;
      refusal.is_finding ? checks::report(text) : checks::note(text);
    }
    return refusal.error == cudaErrorNotReady ? refusal.error : thread_error = refusal.error;
  }
}

void require(bool condition, const char* cause, cudaError_t error) {
  if (!condition) throw Refusal{error, cause};
}

int device_count() {
  static const int count = count_devices();
  return count;
}

Device& device(int index) {
  require(device_count() > 0, "", cudaErrorNoDevice);
  if (index < 0 || index >= device_count()) {
    throw Refusal{cudaErrorInvalidDevice, "there is no device " + std::to_string(index) +
                                              ", as the last is " +
                                              std::to_string(device_count() - 1)};
  }
  return immortal<std::array<Device, kMostDevices>>()[index];
}

int& current_device() {
  thread_local int index = 0;
  return index;
}

void refuse_if_failed(int index) {
  require(device(index).sticky_error == cudaSuccess, "", device(index).sticky_error);
}

int healthy_device() {
  refuse_if_failed(current_device());
  device(current_device()).is_active = true;
  return current_device();
}

cudaError_t last_error(bool clears) {
  const cudaError_t error = clears ? std::exchange(thread_error, cudaSuccess) : thread_error;
  const std::scoped_lock lock(runtime_mutex());
  if (error != cudaSuccess || device_count() == 0) return error;
  return device(current_device()).sticky_error;
}

std::string binary_at(const void* address) {
  Dl_info info{};
  link_map* object = nullptr;
  const bool is_library =
      dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0 &&
      object->l_name[0] != '\0';
  std::error_code ignored;
  return std::filesystem::weakly_canonical(is_library ? object->l_name : "/proc/self/exe", ignored);
}

}  // namespace emulator::runtime
