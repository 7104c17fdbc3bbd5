// A step that is recorded once as a CUDA graph and then replayed. Copy this file and its .cpp.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

namespace digits {

// [interface]
using Step = std::function<void()>;

// Returns a call that does what `step` does. `state` lists every tensor that `step` writes and that
// outlives it, all on one device. Their values and the random generator are left as they were.
//
// A replay repeats the step's kernels, with the same addresses and the same arguments. So `step`
//  - finds all that may change in tensors, and changes those only in place;
//  - reads no value back: no item(), no cpu(), no branch on data;
//  - launches on the current stream.
//
// The CPU has no graphs. There the warm-up is the same, and the result is `step` itself.
Step capture(const Step& step, const std::vector<at::Tensor>& state);
// [/interface]

}  // namespace digits
