// add2 on the CPU: a plain loop, which the compiler vectorises and the caller's pool shares out.
#include "ladder/add2.h"

namespace ladder {
namespace {

// [loop]
template <class T>
LADDER_INLINE void add2_loop(const T* a, const T* b, T* out, std::int64_t size) {
  for (std::int64_t i = 0; i < size; ++i) {
    out[i] = narrow<T>(widen(a[i]) + widen(b[i]));
  }
}
// [/loop]

// The same loop, compiled again for 256-bit registers: giving the whole file that flag would crash
// on processors without them. It goes in blocks, and asks for the memory of a later block first.
template <class T>
#if defined(__x86_64__)
[[gnu::target("avx2")]]
#endif
void add2_loop_avx2(const T* __restrict a, const T* __restrict b, T* __restrict out,
                    std::int64_t size) {
  std::int64_t at = 0;
#if defined(__x86_64__)
  constexpr std::int64_t kLine = 64 / sizeof(T), kBlock = 4 * kLine, kAhead = 16 * kLine;
  for (; at + kAhead + kBlock <= size; at += kBlock) {
    for (std::int64_t line = at + kAhead; line < at + kAhead + kBlock; line += kLine) {
      for (const T* array : {a, b, static_cast<const T*>(out)}) __builtin_prefetch(array + line);
    }
    add2_loop(a + at, b + at, out + at, kBlock);
  }
#endif
  add2_loop(a + at, b + at, out + at, size - at);
}

constexpr std::int64_t kGrain = 32768;  // less than this is done before another thread wakes up

}  // namespace

void add2_cpu(Dtype dtype, const void* a, const void* b, void* out, std::int64_t size,
              const ParallelFor& parallel_for, Backend backend) {
  require(backend);
#if defined(LADDER_WITH_SIM)
  if (backend == Backend::kGpuSim) return sim::add2(dtype, a, b, out, size, nullptr);
#endif
  const bool wide = backend == Backend::kAvx2 || backend == Backend::kAvx512;
  with_type(dtype, [&]<class T>(T) {
    const auto add_range = [&](std::int64_t begin, std::int64_t end) {
      const auto loop = wide ? add2_loop_avx2<T> : add2_loop<T>;
      loop(static_cast<const T*>(a) + begin, static_cast<const T*>(b) + begin,
           static_cast<T*>(out) + begin, end - begin);
    };
    parallel_for(size, kGrain, std::cref(add_range));  // a reference needs no allocation
  });
}

}  // namespace ladder
