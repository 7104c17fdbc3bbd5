// A kernel writes behind autograd's back. Unless each tensor's version goes up, backward() could
// use the new weights.
#pragma once

#include <cstddef>
#include <vector>

#include "ladder/simd.h"
#include "torch_abi.h"

namespace binding {

inline void increment_versions(const std::vector<Owned>& tensors) {
  if (torch.shortcuts.bump_version != nullptr) {
    try {
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        // Each is three pointers away, and an atomic addition lets no later load pass it.
        if (i + 12 < tensors.size()) {
          ladder::simd::prefetch(payload(tensors[i + 12].get()), 0);
          ladder::simd::prefetch(body_of(tensors[i + 8].get()), offsetof(Body, version));
          ladder::simd::prefetch(body_of(tensors[i + 4].get())->version, 16);
        }
        torch.shortcuts.bump_version(payload(tensors[i].get()));
      }
      return;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // An inference tensor has no version. The public function knows to pass over it.
    }
  }
  const Owned list = own(PyList_New(0));
  for (const Owned& tensor : tensors) append(list, tensor.get());
  own(PyObject_CallFunctionObjArgs(torch.increment_version, list.get(), nullptr));
}

}  // namespace binding
