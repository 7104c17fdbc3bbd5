// The device's memory: host memory with our device's name on it, and statistics.
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/Storage.h>
#include <c10/core/impl/alloc_cpu.h>

#include <cstring>
#include <mutex>

#include "vgpu.h"

namespace backend {
namespace {

using c10::CachingDeviceAllocator::DeviceStats;

std::mutex counting;
DeviceStats stats;  // NOLINT(bugprone-throwing-static-initialization): it only holds numbers

template <class F>
void for_each_stat(std::size_t bytes, const F& f) {
  const std::scoped_lock lock(counting);
  f(stats.allocation[0], 1);
  for (auto* kind : {&stats.allocated_bytes, &stats.reserved_bytes}) f((*kind)[0], bytes);
}

// [allocator]
struct Block {
  void* data;
  std::size_t bytes;
};

void release(void* context) {
  const std::unique_ptr<Block> block(static_cast<Block*>(context));
  for_each_stat(block->bytes, [](auto& stat, std::size_t amount) { stat.decrease(amount); });
  c10::free_cpu(block->data);
}

struct Allocator final : c10::DeviceAllocator {
  c10::DataPtr allocate(std::size_t bytes) override {
    if (bytes == 0) return {nullptr, device()};
    void* data = c10::alloc_cpu(bytes);  // your driver's malloc goes here
    for_each_stat(bytes, [](auto& stat, std::size_t amount) { stat.increase(amount); });
    return {data, new Block{data, bytes}, release, device()};
  }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
  // [/allocator]

  // These are behind torch.accelerator.memory_allocated() and its kin.
  DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    check_device({kType, index});
    const std::scoped_lock lock(counting);
    return stats;
  }
  void resetPeakStats(c10::DeviceIndex /*index*/) override {
    for_each_stat(0, [](auto& stat, std::size_t) { stat.reset_peak(); });
  }
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {
    for_each_stat(0, [](auto& stat, std::size_t) { stat.reset_accumulated(); });
  }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}
};

}  // namespace

c10::Allocator* allocator() {
  static auto* const only = new Allocator;  // never freed: tensors outlive static objects
  return only;
}

void resize_storage(const c10::Storage& storage, std::size_t bytes) {
  TORCH_CHECK(storage.resizable(), "vgpu: this storage cannot be resized");
  c10::DataPtr data = allocator()->allocate(bytes);
  const std::size_t kept = std::min(bytes, storage.nbytes());
  if (kept > 0) std::memcpy(data.get(), storage.data(), kept);
  storage.set_data_ptr_noswap(std::move(data));
  storage.set_nbytes(bytes);
}

}  // namespace backend
