// See gather.h.
#include "gather.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "hints.h"
#include "overlap.h"
#include "tensor.h"
#include "trail.h"

namespace binding {
namespace {

using ladder::Dtype;

PyObject* if_dictionary(PyObject* object) {
  return object != nullptr && (PyDict_CheckExact(object) || PyDict_Check(object)) ? object
                                                                                  : nullptr;
}

// Finds `optimizer.state[param]`. Hashing a tensor runs Python code, so first try the dictionary's
// next entry: it is nearly always in the order of the parameters.
class StateFinder {
 public:
  explicit StateFinder(PyObject* state) : state_(state) {}

  PyObject* find(PyObject* param, bool needed) {
    Py_ssize_t after = position_;
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    if (PyDict_Next(state_, &after, &key, &value) != 0 && key == param) {
      position_ = after;
      return value;
    }
    return needed ? lookup(state_, param) : nullptr;
  }

 private:
  PyObject* state_;
  Py_ssize_t position_ = 0;
};

// A parameter that has a gradient.
struct Entry {
  Py_ssize_t group, index;
  ladder::Slot slot;
  int device;
  Format format;
  bool is_ready;
};

class Walk {
 public:
  explicit Walk(const Request& request)
      : request_(request),
        finder_(request.state),
        hints_(request.attributes),
        trail_(hints_.trail()) {
    for (Py_ssize_t k = 0; k < ladder::kMaxStates && k < PyTuple_Size(request.keys); ++k) {
      PyObject* names = item(request.keys, k);
      keys_[k] = {item(names, 0), item(names, 1), item(names, 2)};
    }
  }

  void add_group(Py_ssize_t group) {
    const Owned params = own(PySequence_Tuple(setting(request_, group, str<"params">())));
    const Py_ssize_t count = PyTuple_Size(params.get());
    const Layout layout = read_layout(request_, group);
    out_.needs_python |= layout.clips;
    if (group == 0) {
      entries_.reserve(count);
      read_.reserve(count);
      out_.grads.reserve(count);
      written_.reserve(count * (layout.arrays + 2));
      out_.written.reserve(written_.capacity());
    }
    const std::size_t before = entries_.size();
    for (Py_ssize_t index = 0; index < count; ++index) {
      PyObject* param = PyTuple_GetItem(params.get(), index);
      const Owned grad = grad_of(param);
      PyObject* state = if_dictionary(finder_.find(param, grad.get() != Py_None));
      if (grad.get() == Py_None) continue;
      if (state != nullptr) trail_.pass_dictionary(state);
      Entry& entry = entries_.emplace_back(blank_);
      entry.group = group;
      entry.index = index;
      entry.is_ready = fill(entry, param, grad.get(), state, layout);
    }
    // A bad setting is reported before the first step makes any state.
    if (entries_.size() > before && !entries_.back().is_ready) {
      read_options(request_, group, kNoDevice, out_.numbers);
    }
  }

  Plan finish() {
    PyObject* order = hints_.order();
    const auto bytes = static_cast<Py_ssize_t>(written_.size() * sizeof(std::uint32_t));
    check(PyByteArray_Resize(order, bytes) == 0);
    auto* guess = reinterpret_cast<std::uint32_t*>(PyByteArray_AsString(order));
    for (const std::size_t owner : find_sharers(written_, read_, {guess, written_.size()})) {
      entries_[owner].is_ready = false;
    }
    for (const Entry& entry : entries_) {
      out_.needs_python |= !entry.is_ready || entry.device != kHost;
      if (entry.is_ready) {
        bucket_of(entry).slots.push_back(entry.slot);
      } else {
        append(out_.rest, own(Py_BuildValue("nn", entry.group, entry.index)).get());
      }
    }
    hints_.put_back();
    return std::move(out_);
  }

 private:
  // Reads a tensor of the newest entry, and notes the memory that it takes.
  LADDER_INLINE bool visit(PyObject* object, Tensor& tensor, bool is_written) {
    if (!read_tensor(object, tensor)) {
      tensor = {};
      tensor.device = kNoDevice;  // so it lies like no other
      return false;
    }
    trail_.pass_tensor(object);
    Py_INCREF(object);
    (is_written ? out_.written : out_.grads).emplace_back(object);
    const auto begin = reinterpret_cast<std::uintptr_t>(tensor.data);
    if (tensor.size > 0) {
      (is_written ? written_ : read_).push_back({begin, begin + tensor.bytes, entries_.size() - 1});
    }
    return !is_negated(object);
  }

  // [fill]
  // Whether a kernel can take this parameter as it is. Goes on after a no, to see all its memory.
  bool fill(Entry& entry, PyObject* param_object, PyObject* grad_object, PyObject* state,
            const Layout& layout) {
    Tensor param, other;
    ladder::Slot& slot = entry.slot;
    const auto has = [&](PyObject* key) { return visit(lookup(state, key), other, true); };
    bool ready = visit(param_object, param, true) && param.is_dense();
    slot.param = param.data;
    slot.size = param.size;
    entry.device = param.device;
    Format& format = entry.format = format_for(param, layout);

    ready &=
        visit(grad_object, other, false) && other.lies_like(param) && other.dtype == param.dtype;
    slot.grad = other.data;

    if (format.extra_weight_bits != 0) {
      ready &= has(str<"weight_low_bits">()) && other.lies_like(param) &&
               other.dtype == Dtype::kInt8 &&
               std::cmp_equal(other.view.bits, format.extra_weight_bits);
      slot.low_bits = other.data;
    }
    const bool is_coded = format.state_dtype == Dtype::kInt8;
    for (int k = 0; k < layout.arrays; ++k) {
      ready &= has(is_coded ? keys_[k].codes : keys_[k].floats) && other.lies_like(param);
      if (k == 0 && !layout.state_dtype && param.dtype == Dtype::kBFloat16 &&
          other.dtype == Dtype::kFloat32) {
        format.state_dtype = other.dtype;  // more precise state was loaded
      }
      ready &= other.dtype == format.state_dtype && (!is_coded || other.view.bits == 8);
      slot.state[k] = other.data;
      if (!is_coded) continue;
      ready &= has(keys_[k].scales) && are_scales(other, param);
      slot.scales[k] = reinterpret_cast<float*>(other.data);
    }

    // SGD needs a count only for its first step, or for int8.
    const bool has_more =
        layout.arrays > 0 && state != nullptr && PyDict_Size(state) > layout.arrays;
    PyObject* step = has_more ? lookup(state, str<"step">()) : nullptr;
    if (step != nullptr || is_coded || request_.rule != ladder::Rule::kSgd) {
      ready &= visit(step, other, true) && is_step_count(other, param.device);
      slot.step = reinterpret_cast<float*>(other.data);
    }
    return ready && ladder::has_kernel(format.dtype, format.state_dtype);
  }
  // [/fill]

  // As _state.py's dtype_for() and low_dtype_for().
  static Format format_for(const Tensor& param, const Layout& layout) {
    const Dtype usual = param.dtype == Dtype::kFloat16 ? Dtype::kFloat32 : param.dtype;
    const bool may_choose = layout.arrays > 0 && param.dtype != Dtype::kFloat64;
    return {param.dtype, may_choose ? layout.state_dtype.value_or(usual) : usual,
            param.view.bits == 16 ? layout.extra_weight_bits : 0};
  }

  // Blocks follow the order of the indices, so that no change of layout can part them from these.
  static bool are_scales(const Tensor& scales, const Tensor& param) {
    return scales.size == (param.size + ladder::kStateBlock - 1) / ladder::kStateBlock &&
           scales.dtype == Dtype::kFloat32 && scales.device == param.device &&
           scales.is_row_major() && param.is_row_major();
  }

  static bool is_step_count(const Tensor& step, int device) {
    if (step.size != 1 || step.dtype != Dtype::kFloat32 || step.device != device) return false;
    if (device != kHost) return true;  // looking would synchronise
    const float count = *reinterpret_cast<const float*>(step.data);
    return count >= 0 && count < 0x1p62F && count == std::trunc(count);
  }

  Bucket& bucket_of(const Entry& entry) {
    auto& buckets = out_.buckets;
    for (auto it = buckets.rbegin(); it != buckets.rend() && it->group == entry.group; ++it) {
      if (it->device == entry.device && it->format == entry.format) return *it;
    }
    const auto options = read_options(request_, entry.group, entry.device, out_.numbers);
    buckets.push_back({entry.group, entry.device, entry.format, options, {}});
    if (buckets.size() == 1) buckets[0].slots.reserve(entries_.size());  // often the only one
    return buckets.back();
  }

  const Request& request_;
  struct {
    PyObject *floats, *codes, *scales;
  } keys_[ladder::kMaxStates] = {};
  StateFinder finder_;
  Hints hints_;
  Trail trail_;
  std::vector<Entry> entries_;
  Entry blank_{};  // GCC copies this faster than it writes as many zeros
  std::vector<Extent> written_, read_;
  Plan out_{{}, {}, {}, {}, own(PyList_New(0))};
};

}  // namespace

Plan gather(const Request& request) {
  Walk walk(request);
  for (Py_ssize_t group = 0; group < PyList_Size(request.groups); ++group) walk.add_group(group);
  return walk.finish();
}

}  // namespace binding
