// All that this module knows of torch. Python hands over the addresses at import: nothing is
// linked, so no torch release can leave a symbol undefined.
#pragma once

#include <cstdint>
#include <exception>

#include "python.h"

namespace binding {

// DLPack 1.x's description of a tensor. A test compares the layout with torch's own header.
struct View {
  static constexpr std::int32_t kCpu = 1, kCuda = 2, kRocm = 10;    // device_type
  static constexpr std::uint8_t kInt = 0, kFloat = 2, kBFloat = 4;  // type_code

  void* data;
  std::int32_t device_type, device_index;
  std::int32_t dims;
  std::uint8_t type_code, bits;
  std::uint16_t lanes;
  const std::int64_t* shape;    // these two point into the tensor itself
  const std::int64_t* strides;  // in elements
  std::uint64_t byte_offset;
};

// The table in the capsule `torch.Tensor.__dlpack_c_exchange_api__`.
struct ExchangeApi {
  std::uint32_t major, minor;
  const ExchangeApi* older;
  void* unused[3];
  int (*view)(void* tensor, View* out);  // allocates nothing; nonzero with a Python error set
};

// `torch_parallel_for` of torch's stable ABI.
using TorchParallelFor = std::int32_t (*)(std::int64_t begin, std::int64_t end, std::int64_t grain,
                                          void (*task)(std::int64_t, std::int64_t, void*),
                                          void* context);

// [shortcuts]
// C++ functions that torch exports, each taking the `at::Tensor` inside a Python tensor. They do
// what the stable interfaces do in a fraction of the time. If any is missing, none is used.
struct Shortcuts {
  void (*view)(const void* tensor, View* out, bool read_only) = nullptr;
  bool (*is_neg)(const void* tensor) = nullptr;
  void (*bump_version)(const void* tensor) = nullptr;
  const void* (*grad)(const void* body) = nullptr;  // but this takes what the tensor points to
  PyObject* (*wrap)(const void* tensor) = nullptr;
};
// [/shortcuts]

struct Torch {
  const ExchangeApi* exchange = nullptr;
  TorchParallelFor parallel_for = nullptr;
  PyObject* tensor_type = nullptr;
  PyObject* parameter_type = nullptr;
  PyObject* grad = nullptr;  // the descriptor `Tensor.grad`, and the function that reads it
  descrgetfunc get_grad = nullptr;
  PyObject* increment_version = nullptr;
  Shortcuts shortcuts;
};

inline Torch torch;

// The `at::Tensor` follows the object's header. Python checks that before it offers shortcuts.
inline const void* payload(PyObject* tensor) { return tensor + 1; }

// What that points to starts with a virtual table and reference counts. Then come these pointers,
// which serve only as hints for prefetching.
struct Body {
  const void *table, *counts, *storage, *autograd, *extra, *version;
};
inline const Body* body_of(PyObject* tensor) {
  return *static_cast<const Body* const*>(payload(tensor));
}

inline bool is_plain(PyObject* object) {
  const auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  return type == torch.tensor_type || type == torch.parameter_type;
}

// `param.grad`. The getter refuses what is no tensor.
inline Owned grad_of(PyObject* param) {
  const Shortcuts& fast = torch.shortcuts;
  if (fast.grad == nullptr || !is_plain(param))
    return own(torch.get_grad(torch.grad, param, nullptr));
  return own(fast.wrap(fast.grad(body_of(param))));
}

// False for what DLPack cannot describe: sparse, meta, nested and the like.
inline bool describe(PyObject* tensor, View& out) {
  if (torch.shortcuts.view == nullptr) {
    if (torch.exchange->view(tensor, &out) == 0) return true;
    PyErr_Clear();
    return false;
  }
  try {
    torch.shortcuts.view(payload(tensor), &out, false);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

// Whether torch has put off negating the tensor, so that its memory has the wrong sign.
inline bool is_negated(PyObject* tensor) {
  if (torch.shortcuts.is_neg != nullptr) return torch.shortcuts.is_neg(payload(tensor));
  return own(PyObject_CallMethod(tensor, "is_neg", nullptr)).get() == Py_True;
}

}  // namespace binding
