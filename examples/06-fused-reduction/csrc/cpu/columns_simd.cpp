// Sums down columns. Neighbouring columns are separate sums, so the compiler can vectorise this.
#include "../kernels.h"
#include "ladder/simd.h"

namespace ladder::cpu {

template <Backend>
void sum_columns(const Along& along, std::int64_t slice, std::int64_t first) {
  with_type(along.factors.dtype, [&]<class T>(T) {
    const std::int64_t inner = along.inner, start = slice * along.count * inner + first;
    const std::int64_t width = inner - first < kColumnTile ? inner - first : kColumnTile;
    const T* a = static_cast<const T*>(along.factors.a) + start;
    const T* b = static_cast<const T*>(along.factors.b) + start;
    double sums[kColumnTile];
    for (std::int64_t c = 0; c < width; ++c) sums[c] = 0;
    for (std::int64_t at = 0; at < along.count * inner; at += inner) {
      for (std::int64_t c = 0; c < width; ++c) sums[c] += widen(a[at + c]) * widen(b[at + c]);
    }
    T* out = static_cast<T*>(along.out) + slice * inner + first;
    for (std::int64_t c = 0; c < width; ++c) out[c] = narrow<T>(static_cast<Math<T>>(sums[c]));
  });
}
template void sum_columns<simd::kBackend>(const Along&, std::int64_t, std::int64_t);

}  // namespace ladder::cpu
