// Between the runtime and the library in torch/, which runs torch's own operators on the host.
// That library is compiled later, against the user's torch, so these calls use C's types alone.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

extern "C" {

// Where the host can read and write the bytes of a device pointer.
void* ladder_emulator_host_pointer(const void* pointer);

// A tensor has been placed in torch's memory pool, or has left it.
void ladder_emulator_add_tensor(const void* begin, std::size_t bytes);
void ladder_emulator_remove_tensor(const void* begin);

// Whether work for this stream must be queued: it is being captured, or is in torch.cuda._sleep().
bool ladder_emulator_must_queue(cudaStream_t stream);

// Queues or records run(data), which returns null or an error's text. destroy(data) follows its
// last run.
cudaError_t ladder_emulator_submit(cudaStream_t stream, const char* (*run)(void*),
                                   void (*destroy)(void*), void* data);

// The library's entry point.
void ladder_emulator_attach();
}

namespace emulator::runtime {

// If torch's CUDA library is in this process, loads the library in torch/, once. Call it without
// the lock.
void take_over_torch();

}  // namespace emulator::runtime
