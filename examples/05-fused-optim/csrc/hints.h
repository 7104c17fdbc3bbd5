// What one step leaves for the next, to make it faster. Wrong hints change no result.
#pragma once

#include "python.h"

namespace binding {

// Takes two bytearrays out of the optimizer's attributes, so that no other thread has them too.
// If they are not there, or an error keeps them from being put back, new ones serve.
class Hints {
 public:
  explicit Hints(PyObject* attributes) : attributes_(attributes) {
    PyObject* kept = if_set(attributes, str<"_hints">());
    pair_ = own(kept != nullptr ? Py_NewRef(kept) : Py_BuildValue("NN", empty(), empty()));
    keep(Py_None);
  }

  [[nodiscard]] PyObject* order() const { return item(pair_.get(), 0); }  // for find_sharers
  [[nodiscard]] PyObject* trail() const { return item(pair_.get(), 1); }  // for Trail
  void put_back() const { keep(pair_.get()); }

 private:
  static PyObject* empty() { return PyByteArray_FromStringAndSize(nullptr, 0); }
  void keep(PyObject* value) const {
    check(PyDict_SetItem(attributes_, str<"_hints">(), value) == 0);
  }

  PyObject* attributes_;
  Owned pair_;
};

}  // namespace binding
