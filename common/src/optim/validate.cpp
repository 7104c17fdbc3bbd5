// The checks that both drivers make before they change anything.
#include <stdexcept>
#include <string>

#include "dispatch.h"

namespace ladder {

bool has_kernel(Dtype dtype, Dtype state_dtype) {
  if (dtype == Dtype::kBFloat16 && state_dtype == dtype) return true;
  return state_dtype == (dtype == Dtype::kFloat64 ? Dtype::kFloat64 : Dtype::kFloat32);
}

namespace detail {
namespace {

const char* fault_of(const Slot& slot, int required_states) {
  if (slot.size < 0) return "size is negative";
  if (required_states > 0 && slot.step == nullptr)
    return "step is null, but this rule counts steps";
  if (slot.size == 0) return nullptr;
  if (slot.param == nullptr || slot.grad == nullptr) return "param or grad is null";
  for (int k = 0; k < required_states; ++k) {
    if (slot.state[k] == nullptr) return "state lacks an array that this rule needs";
  }
  return nullptr;
}

}  // namespace

void validate(std::span<const Batch> batches) {
  for (std::size_t b = 0; b < batches.size(); ++b) {
    const Batch& batch = batches[b];
    const auto refuse = [&](const std::string& fault) {
      throw std::invalid_argument("step: batches[" + std::to_string(b) + "]." + fault);
    };
    if (!has_kernel(batch.dtype, batch.state_dtype)) {
      refuse("state_dtype does not go with its dtype; see has_kernel()");
    }
    with_kernel(batch, [&]<class R, class P, class S>() {
      for (std::size_t s = 0; s < batch.slots.size(); ++s) {
        if (const char* fault = fault_of(batch.slots[s], R::kRequiredStates)) {
          refuse("slots[" + std::to_string(s) + "]." + fault);
        }
      }
    });
  }
}

}  // namespace detail
}  // namespace ladder
