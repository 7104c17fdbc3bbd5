// See torch_hooks.h.
#include "runtime/torch_hooks.h"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstdio>

#include "checks/report.h"
#include "machine/fault.h"
#include "machine/global_memory.h"
#include "runtime/streams.h"

namespace emulator::runtime {
namespace {

std::string quoted_for_shell(const std::string& text) {
  std::string quoted = "'";
  for (const char letter : text)
    quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

// Only the process knows which torch it has, so it asks the launcher's script to build for that
// one.
std::string library_for(const std::string& torch_library) {
  const char* builder = std::getenv("LADDER_EMULATE_TORCH_BUILDER");
  if (builder == nullptr) return "";
  const std::string command = quoted_for_shell(builder) + " " + quoted_for_shell(torch_library);
  // NOLINTNEXTLINE(bugprone-command-processor): both words are quoted
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(command.c_str(), "r"), pclose);
  std::string path;
  for (int letter = 0; output && (letter = std::fgetc(output.get())) != EOF;)
    path += static_cast<char>(letter);
  return path;
}

}  // namespace

void take_over_torch() {
  void* const torch = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
  static std::atomic_flag is_done;
  if (torch == nullptr || is_done.test_and_set()) return;
  link_map* loaded = nullptr;
  dlinfo(torch, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  const std::string path = library_for(loaded->l_name);
  void* const library = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) {
    checks::report(std::string("torch's operators cannot run: ") +
                   (path.empty() ? "their library did not build, as shown above" : dlerror()));
    return;
  }
  reinterpret_cast<decltype(&ladder_emulator_attach)>(dlsym(library, "ladder_emulator_attach"))();
}

}  // namespace emulator::runtime

using namespace emulator::runtime;
using emulator::machine::address_of;
using emulator::machine::Fault;
using emulator::machine::GlobalMemory;

void* ladder_emulator_host_pointer(const void* pointer) {
  return GlobalMemory::instance().host_pointer(address_of(pointer));
}

void ladder_emulator_add_tensor(const void* begin, std::size_t bytes) {
  GlobalMemory::instance().add_tensor({address_of(begin), bytes});
}

void ladder_emulator_remove_tensor(const void* begin) {
  GlobalMemory::instance().remove_tensor(address_of(begin));
}

bool ladder_emulator_must_queue(cudaStream_t handle) {
  bool must = false;
  api(__func__, [&] { must = stream_of(handle).capture || stream_of(handle).is_asleep(); });
  return must;
}

cudaError_t ladder_emulator_submit(cudaStream_t stream, const char* (*run)(void*),
                                   void (*destroy)(void*), void* data) {
  const std::shared_ptr<void> owned(data, destroy);
  return api("One of torch's operators", [&] {
    submit(stream_of(stream), cudaGraphNodeTypeKernel, [run, owned] {
      if (const char* error = run(owned.get())) throw Fault(Fault::kAssertion, error);
    });
  });
}
