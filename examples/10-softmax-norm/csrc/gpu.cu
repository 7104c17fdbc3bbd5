// The CUDA kernels. A block works on one row at a time, so neighbouring threads read neighbouring
// elements.
#include <algorithm>

#include "kernels.h"
#include "ladder/gpu.h"

namespace softmax_norm {
namespace {

constexpr int kThreads = 256, kWarp = 32;
constexpr Index kMostBlocks = 1 << 20;  // with more rows than this, a block does several

// [block-sum]
// Gives every thread of the block the sum of their values. All of them must call it.
template <class M>
__device__ M block_sum(M value) {
  __shared__ M of_warp[kThreads / kWarp];
  for (int bit = kWarp / 2; bit > 0; bit /= 2) value += __shfl_xor_sync(~0U, value, bit);
  __syncthreads();  // all have read the results of the call before
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();  // every warp has written its sum
  M total = 0;
  for (const M part : of_warp) total += part;
  return total;
}
// [/block-sum]

// [forward]
template <class T>
__global__ void forward_kernel(const Forward<T> c) {
  for (Index row = blockIdx.x; row < c.rows; row += gridDim.x) {
    Math<T> own = 0;
    for (Index i = threadIdx.x; i < c.width; i += kThreads) own += c.square(row, i);
    const Math<T> scale = c.inverse_rms_of(block_sum(own));
    if (threadIdx.x == 0) c.inverse_rms[row] = scale;
    for (Index i = threadIdx.x; i < c.width; i += kThreads) c.write(row, i, scale);
  }
}
// [/forward]

// [backward]
// A thread meets the same columns in every row, so no other thread touches its partial sums.
template <class T>
__global__ void backward_kernel(const Backward<T> c) {
  const Index group = blockIdx.x, end = c.first_row(group + 1);
  for (Index row = c.first_row(group); row < end; ++row) {
    if (c.grad_x != nullptr) {
      Math<T> own = 0;
      for (Index i = threadIdx.x; i < c.width; i += kThreads) own += c.g(row, i) * c.n(row, i);
      const Math<T> total = block_sum(own);
      for (Index i = threadIdx.x; i < c.width; i += kThreads) c.write_grad_x(row, i, total);
    }
    if (c.grad_weight != nullptr) {
      for (Index i = threadIdx.x; i < c.width; i += kThreads) c.add_to_partial_sum(group, row, i);
    }
  }
}

// A kernel of its own, because it has to wait for every block of the one above.
template <class T>
__global__ void grad_weight_kernel(const Backward<T> c) {
  const Index i = Index{blockIdx.x} * kThreads + threadIdx.x;
  if (i < c.width) c.write_grad_weight(i);
}
// [/backward]

template <class Call>
void launch(void (*kernel)(Call), Index blocks, void* stream, const Call& call) {
  if (blocks == 0) return;  // a grid of no blocks is an error
  ladder::gpu::launch(kernel, static_cast<unsigned>(blocks), kThreads, stream, call);
}

}  // namespace

template <class T>
void GpuKernels<T>::run(const Forward<T>& call, void* stream) {
  launch(forward_kernel<T>, std::min(call.rows, kMostBlocks), stream, call);
}

template <class T>
void GpuKernels<T>::run(const Backward<T>& call, void* stream) {
  launch(backward_kernel<T>, call.groups, stream, call);
  if (call.grad_weight == nullptr) return;
  launch(grad_weight_kernel<T>, (call.width + kThreads - 1) / kThreads, stream, call);
}

template struct GpuKernels<float>;
template struct GpuKernels<double>;
template struct GpuKernels<ladder::BFloat16>;
template struct GpuKernels<ladder::Float16>;

}  // namespace softmax_norm
