// add2 as a TensorFlow op: check, unwrap, call common/. nvcc never sees TensorFlow's headers.
#if defined(WITH_CUDA)
#define EIGEN_USE_GPU  // defines Eigen::GpuDevice, which knows the stream
#endif

#include "ladder/add2.h"

#include <algorithm>

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/platform/threadpool.h"

namespace {

namespace tf = tensorflow;

// [op]
// The shape function refuses what it can already see to differ, and passes on all that is known.
REGISTER_OP("Add2Tf")
    .Input("a: T")
    .Input("b: T")
    .Output("out: T")
    .Attr("T: {float, double, bfloat16, half}")
    .SetShapeFn(tf::shape_inference::MergeBothInputsShapeFn);
// [/op]

ladder::Dtype dtype_of(const tf::Tensor& t) {
  if (t.dtype() == tf::DT_FLOAT) return ladder::Dtype::kFloat32;
  if (t.dtype() == tf::DT_DOUBLE) return ladder::Dtype::kFloat64;
  return t.dtype() == tf::DT_HALF ? ladder::Dtype::kFloat16 : ladder::Dtype::kBFloat16;
}

// [devices]
void add_on_cpu(tf::OpKernelContext* context, const tf::Tensor& a, const tf::Tensor& b,
                tf::Tensor& out) {
  const auto* pool = context->device()->tensorflow_cpu_worker_threads();
  const auto on_tf_threads = [&](std::int64_t size, std::int64_t grain,
                                 const ladder::RangeTask& task) {
    const std::int64_t share = (size + pool->num_threads - 1) / pool->num_threads;
    using Scheduling = tf::thread::ThreadPool::SchedulingParams;
    pool->workers->ParallelFor(size, Scheduling::Fixed(std::max(grain, share)), task);
  };
  ladder::add2_cpu(dtype_of(a), a.data(), b.data(), out.data(), out.NumElements(), on_tf_threads);
}

#if defined(WITH_CUDA)
void add_on_gpu(tf::OpKernelContext* context, const tf::Tensor& a, const tf::Tensor& b,
                tf::Tensor& out) {
  ladder::gpu::add2(dtype_of(a), a.data(), b.data(), out.data(), out.NumElements(),
                    context->eigen_gpu_device().stream());
}
#endif
// [/devices]

// [kernel]
template <auto kAdd>
struct Kernel : tf::OpKernel {
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    const tf::Tensor &a = context->input(0), &b = context->input(1);
    OP_REQUIRES(context, a.IsSameSize(b),
                absl::InvalidArgumentError("add2: b has shape " + b.shape().DebugString() +
                                           " but a has shape " + a.shape().DebugString()));
    tf::Tensor* out = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, a.shape(), &out));
    try {
      if (out->NumElements() > 0) kAdd(context, a, b, *out);
    } catch (const std::exception& error) {  // TensorFlow catches none, and would abort
      context->SetStatus(absl::InternalError(error.what()));
    }
  }
};

REGISTER_KERNEL_BUILDER(Name("Add2Tf").Device(tf::DEVICE_CPU), Kernel<add_on_cpu>);
#if defined(WITH_CUDA)
REGISTER_KERNEL_BUILDER(Name("Add2Tf").Device(tf::DEVICE_GPU), Kernel<add_on_gpu>);
#endif
// [/kernel]

}  // namespace
