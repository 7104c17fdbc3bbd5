// Reads a parameter group's dictionary: the kernel's options, and the state that they call for.
#pragma once

#include <vector>

#include "ladder/optim.h"
#include "python.h"

namespace binding {

// What an optimizer says of itself at each step. All references are borrowed.
struct Request {
  ladder::Rule rule;
  PyObject* arrays;      // tuple: the state key of each array that the rule can have
  PyObject* state;       // dict: optimizer.state
  PyObject* groups;      // list: optimizer.param_groups
  PyObject* grad_scale;  // from GradScaler, or None
  PyObject* found_inf;   // likewise
  PyObject* order;       // bytearray: scratch space for find_sharers
  PyObject* readable;    // callable: see _native.readable
};

// group[key]. Raises KeyError if it is missing.
PyObject* setting(const Request& request, Py_ssize_t group, PyObject* key);

// How many of the request's arrays the group's settings use.
int count_arrays(const Request& request, Py_ssize_t group);

// Tensors among the options go by address. `alive` gains the references that keep those valid.
ladder::Options read_options(const Request& request, Py_ssize_t group, int device,
                             std::vector<Owned>& alive);

}  // namespace binding
