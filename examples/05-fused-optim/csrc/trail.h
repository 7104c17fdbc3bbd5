// Asks early for the memory that describes each tensor. The update has pushed all of it out of the
// near caches, and one pointer leads to the next, so the walk would spend its time waiting.
#pragma once

#include <algorithm>
#include <span>

#include "ladder/simd.h"
#include "torch_abi.h"

namespace binding {

// Notes the addresses that a step passes, as hints for the next. A stale hint does no harm: a
// prefetch never faults.
class Trail {
 public:
  // Nobody else may use `bytearray` while this lives.
  explicit Trail(PyObject* bytearray) : bytes_(bytearray) {
    open();
    for (const Stop& stop : stops_.first(std::min(kAhead, stops_.size()))) ask_for(stop);
  }

  void pass_tensor(PyObject* tensor) {
    if (torch.shortcuts.view == nullptr) return;
    const Body* body = body_of(tensor);
    // A prefetch of null would cost a page walk.
    pass({tensor, body, body->storage, body->autograd != nullptr ? body->autograd : body});
  }

  // A dictionary's fifth word points to its entries.
  void pass_dictionary(PyObject* dictionary) {
    const void* entries = reinterpret_cast<const void* const*>(dictionary)[4];
    pass({dictionary, entries, entries, entries});
  }

 private:
  struct Stop {
    const void *object, *body, *storage, *autograd;
  };
  static constexpr std::size_t kAhead = 8;

  LADDER_INLINE static void ask_for(const Stop& stop) {
    using ladder::simd::prefetch;
    prefetch(stop.object, 0);
    for (const int bytes : {0, 64, 128, 168}) prefetch(stop.body, bytes);
    for (const int bytes : {16, 60}) prefetch(stop.storage, bytes);
    for (const int bytes : {0, 56}) prefetch(stop.autograd, bytes);
  }

  void pass(const Stop& here) {
    if (at_ + kAhead >= stops_.size()) grow(here);
    ask_for(stops_[at_ + kAhead]);
    stops_[at_++] = here;
  }

  void grow(const Stop& filler) {
    const std::size_t old = stops_.size(), bytes = 2 * (at_ + kAhead) * sizeof(Stop);
    check(PyByteArray_Resize(bytes_, static_cast<Py_ssize_t>(bytes)) == 0);
    open();
    std::ranges::fill(stops_.subspan(old), filler);
  }

  void open() {
    stops_ = {reinterpret_cast<Stop*>(PyByteArray_AsString(bytes_)),
              PyByteArray_Size(bytes_) / sizeof(Stop)};
  }

  PyObject* bytes_;
  std::span<Stop> stops_;
  std::size_t at_ = 0;
};

}  // namespace binding
