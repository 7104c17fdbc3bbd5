// A Python tensor as the kernels see it: an address, a dtype, a device and a layout.
#pragma once

#include <cstdint>
#include <optional>

#include "ladder/dtype.h"
#include "torch_abi.h"

namespace binding {

inline constexpr int kHost = -1;  // a device is this or a GPU's index
inline constexpr int kNoDevice = -2;

#if defined(LADDER_WITH_HIP)
inline constexpr std::int32_t kGpuType = View::kRocm;
#elif defined(LADDER_WITH_CUDA)
inline constexpr std::int32_t kGpuType = View::kCuda;
#else
inline constexpr std::int32_t kGpuType = -1;
#endif

struct Tensor {
  View view;
  char* data;
  ladder::Dtype dtype;  // kInt8 stands for int16 too: see view.bits
  int device;
  std::int64_t size;   // elements
  std::int64_t bytes;  // from the first element to the end of the last, gaps included

  // Whether the elements fill their memory, in any order of the dimensions.
  [[nodiscard]] bool is_dense() const {
    for (std::int64_t filled = 1; filled < size;) {
      int d = view.dims - 1;
      while (d >= 0 && (view.shape[d] == 1 || view.strides[d] != filled)) --d;
      if (d < 0) return false;
      filled *= view.shape[d];
    }
    return true;
  }

  // Whether they do so with the last dimension varying fastest.
  [[nodiscard]] bool is_row_major() const {
    std::int64_t filled = 1;
    for (int d = view.dims - 1; d >= 0 && size > 0; filled *= view.shape[d--]) {
      if (view.shape[d] > 1 && view.strides[d] != filled) return false;
    }
    return true;
  }

  // Whether the same offset means the same element in both.
  [[nodiscard]] bool lies_like(const Tensor& other) const {
    if (device != other.device || view.dims != other.view.dims) return false;
    for (int d = 0; d < view.dims; ++d) {
      if (view.shape[d] != other.view.shape[d]) return false;
      if (size > 0 && view.shape[d] > 1 && view.strides[d] != other.view.strides[d]) return false;
    }
    return true;
  }
};

inline std::optional<ladder::Dtype> dtype_of(const View& view) {
  if (view.type_code == View::kFloat && view.bits == 32) return ladder::Dtype::kFloat32;
  if (view.type_code == View::kBFloat && view.bits == 16) return ladder::Dtype::kBFloat16;
  if (view.type_code == View::kFloat && view.bits == 16) return ladder::Dtype::kFloat16;
  if (view.type_code == View::kFloat && view.bits == 64) return ladder::Dtype::kFloat64;
  if (view.type_code == View::kInt && view.bits <= 16) return ladder::Dtype::kInt8;
  return std::nullopt;
}

// False unless `object` is a plain tensor of real numbers in memory that a kernel can reach.
inline bool read_tensor(PyObject* object, Tensor& out) {
  if (object == nullptr || !is_plain(object)) return false;
  const View& view = out.view;
  if (!describe(object, out.view)) return false;
  const auto dtype = dtype_of(view);
  if (!dtype || (view.device_type != View::kCpu && view.device_type != kGpuType)) return false;
  out.dtype = *dtype;
  out.device = view.device_type == View::kCpu ? kHost : view.device_index;
  out.size = 1;
  std::int64_t last = 0;
  for (int d = 0; d < view.dims; ++d) {
    out.size *= view.shape[d];
    last += (view.shape[d] - 1) * view.strides[d];
  }
  out.bytes = out.size == 0 ? 0 : (last + 1) * (view.bits / 8);
  out.data = view.data == nullptr ? nullptr : static_cast<char*>(view.data) + view.byte_offset;
  return out.data != nullptr || out.size == 0;
}

}  // namespace binding
