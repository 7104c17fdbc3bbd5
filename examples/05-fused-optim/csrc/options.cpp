// See options.h.
#include "options.h"

#include <stdexcept>

#include "tensor.h"

namespace binding {
namespace {

using ladder::Dtype;
using ladder::Rule;

bool is_true(PyObject* object) {
  const int truth = PyObject_IsTrue(object);
  check(truth >= 0);
  return truth != 0;
}

struct Reader {
  const Request& request;
  Py_ssize_t group;
  int device;
  std::vector<Owned>& alive;

  bool flag(PyObject* name) const { return is_true(setting(request, group, name)); }

  ladder::Number number(PyObject* name) const {
    return number(name, setting(request, group, name));
  }

  ladder::Number attribute(PyObject* name, ladder::Number otherwise) const {
    PyObject* value = if_set(request.attributes, name);
    return value != nullptr ? number(name, own(Py_NewRef(value)).get()) : otherwise;
  }

  ladder::Number number(PyObject* name, PyObject* value) const {
    if (PyFloat_CheckExact(value)) return {.value = PyFloat_AsDouble(value)};
    if (PyLong_CheckExact(value)) return number(name, own(PyNumber_Float(value)).get());
    alive.push_back(
        own(PyObject_CallFunction(request.readable, "OOni", value, name, group, device)));
    value = alive.back().get();
    if (PyFloat_CheckExact(value)) return number(name, value);
    Tensor tensor{};
    if (!read_tensor(value, tensor)) throw std::logic_error("readable() gave no plain tensor");
    return {.address = tensor.data, .is_double = tensor.dtype == Dtype::kFloat64};
  }
};

int count_arrays(const Request& request, Py_ssize_t group) {
  if (request.rule == Rule::kAdagrad) return 1;
  if (request.rule == Rule::kAdam) {
    return is_true(setting(request, group, str<"amsgrad">())) ? 3 : 2;
  }
  PyObject* momentum = setting(request, group, str<"momentum">());
  Tensor tensor{};  // looking at a momentum on a GPU would synchronise: take it to be in use
  return (read_tensor(momentum, tensor) && tensor.device != kHost) || is_true(momentum) ? 1 : 0;
}

}  // namespace

PyObject* setting(const Request& request, Py_ssize_t group, PyObject* key) {
  PyObject* dictionary = PyList_GetItem(request.groups, group);
  check(dictionary != nullptr);
  PyObject* value = PyDict_Check(dictionary) ? lookup(dictionary, key) : nullptr;
  if (value == nullptr) PyErr_Format(PyExc_KeyError, "param_groups[%zd] lacks %R", group, key);
  check(value != nullptr);
  return value;
}

Layout read_layout(const Request& request, Py_ssize_t group) {
  Layout layout{count_arrays(request, group), std::nullopt, 0, false};
  PyObject* dictionary = PyList_GetItem(request.groups, group);
  layout.clips = if_set(dictionary, str<"max_grad_norm">()) != nullptr;
  const auto refuse = [&](PyObject* key, PyObject* value, const char* choices) {
    PyErr_Format(PyExc_ValueError, "param_groups[%zd]: %S is %R, but must be %s", group, key, value,
                 choices);
    throw PythonError{};
  };
  if (PyObject* dtype = if_set(dictionary, str<"state_dtype">())) {
    constexpr Dtype kChoices[] = {Dtype::kFloat32, Dtype::kBFloat16, Dtype::kInt8};
    for (int i = 0; i < 3; ++i) {
      if (dtype == PyTuple_GetItem(request.dtypes, i)) layout.state_dtype = kChoices[i];
    }
    if (!layout.state_dtype) {
      refuse(str<"state_dtype">(), dtype, "None, torch.float32, torch.bfloat16 or torch.int8");
    }
  }
  if (PyObject* bits = if_set(dictionary, str<"extra_weight_bits">())) {
    int overflow = 0;
    const long count = PyLong_CheckExact(bits) ? PyLong_AsLongAndOverflow(bits, &overflow) : -1;
    if (count != 0 && count != 8 && count != 16)
      refuse(str<"extra_weight_bits">(), bits, "0, 8 or 16");
    layout.extra_weight_bits = static_cast<int>(count);
  }
  return layout;
}

ladder::Options read_options(const Request& request, Py_ssize_t group, int device,
                             std::vector<Owned>& alive) {
  const Reader read{request, group, device, alive};
  ladder::Options o{.rule = request.rule, .maximize = read.flag(str<"maximize">())};
  o.lr = read.number(str<"lr">());
  o.weight_decay = read.number(str<"weight_decay">());
  if (o.rule == Rule::kSgd) {
    o.momentum = read.number(str<"momentum">());
    o.dampening = read.number(str<"dampening">());
    o.nesterov = read.flag(str<"nesterov">());
  } else if (o.rule == Rule::kAdagrad) {
    o.lr_decay = read.number(str<"lr_decay">());
    o.eps = read.number(str<"eps">());
  } else {
    PyObject* betas = setting(request, group, str<"betas">());
    if (PySequence_Size(betas) != 2) {
      PyErr_Clear();
      PyErr_Format(PyExc_TypeError, "param_groups[%zd]: betas is %R, but must be a pair", group,
                   betas);
      throw PythonError{};
    }
    o.beta1 = read.number(str<"betas">(), own(PySequence_GetItem(betas, 0)).get());
    o.beta2 = read.number(str<"betas">(), own(PySequence_GetItem(betas, 1)).get());
    o.eps = read.number(str<"eps">());
    o.decoupled_weight_decay = read.flag(str<"decoupled_weight_decay">());
  }
  o.grad_scale = read.attribute(str<"grad_scale">(), o.grad_scale);
  o.found_inf = read.attribute(str<"found_inf">(), o.found_inf);
  return o;
}

}  // namespace binding
