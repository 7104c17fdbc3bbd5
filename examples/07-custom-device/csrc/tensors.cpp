// The operators that no fallback can do, because the fallback is made of them: making, copying,
// resizing and viewing tensors.
#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/is_set_to_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <torch/library.h>

#include "vgpu.h"

namespace backend {

at::Tensor on_host(const at::Tensor& tensor) {
  if (tensor.device().type() != kType) return tensor;
  at::Tensor host = at::from_blob(tensor.mutable_data_ptr(), tensor.sizes(), tensor.strides(),
                                  tensor.options().device(at::kCPU));
  host._set_conj(tensor.is_conj());  // torch puts these two off until the values are used
  host._set_neg(tensor.is_neg());
  return host;
}

namespace {

using at::IntArrayRef;
using at::Tensor;
using std::optional;

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

// [factories]
Tensor empty_strided(IntArrayRef size, IntArrayRef stride, optional<at::ScalarType> dtype,
                     optional<at::Layout> /*layout*/, optional<at::Device> where,
                     optional<bool> /*pin*/) {
  check_device(where.value_or(device()));
  return at::detail::empty_strided_generic(size, stride, allocator(), kKeys,
                                           c10::dtype_or_default(dtype));
}

// Either tensor may be on the CPU. torch's CPU copy handles strides, dtypes and broadcasting.
Tensor copy_from(const Tensor& from, const Tensor& to, bool /*non_blocking*/) {
  at::assert_no_partial_overlap(to, from);  // the views on the host no longer know their storage
  on_host(to).copy_(on_host(from));
  return to;
}
// [/factories]

Tensor empty(IntArrayRef size, optional<at::ScalarType> dtype, optional<at::Layout> /*layout*/,
             optional<at::Device> where, optional<bool> /*pin*/,
             optional<at::MemoryFormat> format) {
  check_device(where.value_or(device()));
  return at::detail::empty_generic(size, allocator(), kKeys, c10::dtype_or_default(dtype), format);
}

// Some of torch's operators write an `out` argument with this.
Tensor copy_from_and_resize(const Tensor& from, const Tensor& to) {
  if (to.sizes() != from.sizes()) to.resize_(from.sizes());
  return copy_from(from, to, false);
}

// Takes the shape from a tensor with no data, where torch has checked it, and makes room for it.
void take_shape(const Tensor& self, const at::TensorBase& model, const at::Storage& storage,
                std::int64_t offset) {
  TORCH_CHECK(offset >= 0, "vgpu: storage offset is ", offset, ", but must be 0 or more");
  const std::size_t bytes =
      at::detail::computeStorageNbytes(model.sizes(), model.strides(), self.itemsize(), offset);
  if (bytes > storage.nbytes()) resize_storage(storage, bytes);
  if (!storage.is_alias_of(self.storage()))
    self.unsafeGetTensorImpl()->set_storage_keep_dtype(storage);
  self.unsafeGetTensorImpl()->set_sizes_and_strides(model.sizes(), model.strides(), offset);
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): the operator's signature
const Tensor& resize(const Tensor& self, IntArrayRef size, optional<at::MemoryFormat> format) {
  if (self.sizes() == size && !format) return self;
  take_shape(self, at::detail::empty_meta(size, self.scalar_type(), format), self.storage(),
             self.storage_offset());
  return self;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

// deepcopy and torch.load build a tensor around a storage.
// NOLINTNEXTLINE(performance-unnecessary-value-param): the operator's signature
Tensor& set_storage(Tensor& self, at::Storage storage, std::int64_t offset, IntArrayRef size,
                    IntArrayRef stride) {
  TORCH_CHECK(storage.device() == self.device(), "set_: the storage is on ", storage.device(),
              " but the tensor is on ", self.device());
  const at::TensorBase model =
      stride.empty() ? at::detail::empty_meta(size, self.scalar_type())
                     : at::detail::empty_strided_meta(size, stride, self.scalar_type());
  take_shape(self, model, storage, offset);
  return self;
}

Tensor& set_nothing(Tensor& self) {
  return set_storage(self, {{}, 0, allocator(), true}, 0, {0}, {});
}

// A view is only a shape on the same storage, so torch's own functions serve any device. Through
// the fallback, it would be a view of a copy.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("view", at::native::view);
  m.impl("as_strided", at::native::as_strided_tensorimpl);
  m.impl("_reshape_alias", at::native::_reshape_alias);
  m.impl("unfold", at::native::unfold);
  m.impl("view_as_real", at::native::view_as_real);
  m.impl("view_as_complex", at::native::view_as_complex);

  m.impl("empty.memory_format", empty);
  m.impl("empty_strided", empty_strided);
  m.impl("_copy_from", copy_from);
  m.impl("_copy_from_and_resize", copy_from_and_resize);
  m.impl("_local_scalar_dense", [](const Tensor& self) { return on_host(self).item(); });
  m.impl("resize_", resize);
  m.impl("set_", set_nothing);
  m.impl("set_.source_Storage_storage_offset", set_storage);
  m.impl("set_.source_Storage", static_cast<Tensor& (*)(Tensor&, at::Storage)>(at::native::set_));
  m.impl("set_.source_Tensor", at::native::set_tensor_);
  m.impl("is_set_to", at::native::is_set_to);
}

// Whether `param.data = other` may change the device. If not, `module.to()` makes new parameters,
// which unties tied weights and leaves an optimizer with the old ones.
bool can_swap_data(const Tensor& self, const Tensor& from) {
  const auto is_dense = [](const Tensor& t) {
    return t.layout() == at::kStrided && !t.is_nested() && !t.is_quantized() &&
           (t.is_cpu() || t.device().type() == kType);
  };
  return (is_dense(self) && is_dense(from)) ||
         self.unsafeGetTensorImpl()->has_compatible_shallow_copy_type(from.key_set());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  m.impl("_has_compatible_shallow_copy_type", can_swap_data);
  m.impl("record_stream",
         [](Tensor& /*self*/, c10::Stream /*only*/) {});  // no work is ever pending
}

// torch would resolve a pending conjugate or sign before the copy, by means of a copy, for ever.
TORCH_LIBRARY_IMPL(aten, Conjugate, m) {
  m.impl("_copy_from", torch::CppFunction::makeFallthrough());
}
TORCH_LIBRARY_IMPL(aten, Negative, m) {
  m.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

}  // namespace
}  // namespace backend
