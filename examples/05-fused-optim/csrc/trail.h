// Asks early for the memory that describes each tensor. The update has pushed all of it out of the
// near caches, and one pointer leads to the next, so the walk would spend its time waiting.
#pragma once

#include <cstring>

#include "ladder/simd.h"
#include "torch_abi.h"

namespace binding {

// Notes the addresses that a step passes, as hints for the next. A stale hint does no harm: a
// prefetch never faults.
class Trail {
 public:
  explicit Trail(PyObject* bytearray) : bytes_(bytearray) {}

  // `object` is a tensor that is being read, or a dictionary.
  void pass(PyObject* object, bool is_tensor) {
    reopen();  // another thread may have resized it while Python code ran
    if (at_ + kAhead >= count_) {
      check(PyByteArray_Resize(bytes_, 2 * (at_ + kAhead) * Py_ssize_t{sizeof(Stop)}) == 0);
      const Py_ssize_t old = count_;
      reopen();
      std::memset(static_cast<void*>(stops_ + old), 0, (count_ - old) * sizeof(Stop));
    }
    const Stop& soon = stops_[at_ + kAhead];
    for (const void* address : {soon.object, soon.parts[0], soon.parts[1], soon.parts[2]}) {
      if (address != nullptr) ladder::simd::prefetch(address, 0);  // null would cost a page walk
    }
    if (soon.body != nullptr) {
      for (const int bytes : {0, 64, 128, 184}) ladder::simd::prefetch(soon.body, bytes);
    }

    // A tensor's body starts with a virtual table and its reference counts. Then come pointers to
    // its storage, its autograd data and, after another, its version.
    Stop& here = stops_[at_++] = {object, nullptr, {}};
    if (!is_tensor || torch.shortcuts.view == nullptr) return;
    const auto* words = *static_cast<const void* const* const*>(payload(object));
    here = {object, static_cast<const void*>(words), {words[2], words[3], words[5]}};
  }

 private:
  struct Stop {
    const void *object, *body, *parts[3];
  };
  static constexpr Py_ssize_t kAhead = 8;

  void reopen() {
    stops_ = reinterpret_cast<Stop*>(PyByteArray_AsString(bytes_));
    count_ = PyByteArray_Size(bytes_) / Py_ssize_t{sizeof(Stop)};
  }

  PyObject* bytes_;
  Stop* stops_ = nullptr;
  Py_ssize_t count_ = 0, at_ = 0;
};

}  // namespace binding
