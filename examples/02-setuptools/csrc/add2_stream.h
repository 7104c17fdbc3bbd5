// The one function that the C++ side needs from the GPU side.
#pragma once

#include <c10/core/Device.h>

#include "ladder/add2.h"

// ladder::gpu::add2 on `device`, in torch's current stream there.
void add2_in_current_stream(c10::Device device, ladder::Dtype dtype, const void* a, const void* b,
                            void* out, std::int64_t size);
