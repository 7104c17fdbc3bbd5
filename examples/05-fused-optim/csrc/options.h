// Reads a parameter group's dictionary: the kernel's options, and the state that they call for.
#pragma once

#include <optional>
#include <vector>

#include "ladder/optim.h"
#include "python.h"

namespace binding {

// What an optimizer says of itself at each step. All references are borrowed.
struct Request {
  ladder::Rule rule;
  PyObject* keys;        // tuple: of each array that the rule can have, its three state keys
  PyObject* attributes;  // dict: the optimizer's own, where GradScaler puts its two tensors
  PyObject* state;       // dict: optimizer.state
  PyObject* groups;      // list: optimizer.param_groups
  PyObject* dtypes;      // tuple: torch's float32, bfloat16 and int8
  PyObject* readable;    // callable: see _native.readable
};

// group[key]. Raises KeyError if it is missing.
PyObject* setting(const Request& request, Py_ssize_t group, PyObject* key);

// How a group wants its parameters' state kept.
struct Layout {
  int arrays;                                // how many of the request's arrays its settings use
  std::optional<ladder::Dtype> state_dtype;  // empty: any that has a kernel, but int8
  int extra_weight_bits;
  bool clips;
};
Layout read_layout(const Request& request, Py_ssize_t group);

// Tensors among the options go by address. `alive` gains the references that keep those valid.
ladder::Options read_options(const Request& request, Py_ssize_t group, int device,
                             std::vector<Owned>& alive);

}  // namespace binding
