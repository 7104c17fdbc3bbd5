// The limit that a kernel is measured against: the same bytes read and written and no math, or the
// same math and no bytes.
#include <algorithm>
#include <cstdint>

namespace {

using Vector = std::uint64_t __attribute__((vector_size(32), aligned(1), may_alias));
constexpr std::int64_t kLine = 64, kPage = 4096;

// Ways to prefetch, as bits. Which are best depends on the processor, the arrays and their size.
constexpr std::int64_t kEachLine = 1, kEachPage = 2;

// Arrays of one length: up to two that are only read, up to three read and written, one only
// written.
struct Arrays {
  char* read[2];
  char* update[3];
  char* write;
  std::int64_t bytes;
};

struct Work {
  const Arrays* sets;
  std::int64_t count;
  std::int64_t prefetch;
  std::uint64_t zero;  // unknown to the compiler, which therefore keeps every load and store
};

template <int kRead, int kUpdate, bool kWrite, bool kPrefetch>
[[gnu::always_inline]] inline void touch_lines(const Arrays a, std::int64_t at, std::int64_t end,
                                               std::uint64_t zero) {
  constexpr std::int64_t kAhead = 8 * kLine;
  const auto line = [&](char* array) { return reinterpret_cast<Vector*>(array + at); };
  Vector seen{};
  for (; at + kLine <= end; at += kLine) {
    Vector low = Vector{} | (kRead == 0 ? zero : 0), high = low, kept[kUpdate + 1][2];
    for (int k = 0; k < kRead; ++k) {
      if (kPrefetch) __builtin_prefetch(a.read[k] + at + kAhead);
      low |= line(a.read[k])[0] & zero;
      high |= line(a.read[k])[1] & zero;
    }
    for (int k = 0; k < kUpdate; ++k) {
      if (kPrefetch) __builtin_prefetch(a.update[k] + at + kAhead);
      kept[k][0] = line(a.update[k])[0] ^ low;
      kept[k][1] = line(a.update[k])[1] ^ high;
    }
    for (int k = 0; k < kUpdate; ++k) {
      line(a.update[k])[0] = kept[k][0];
      line(a.update[k])[1] = kept[k][1];
    }
    if (kWrite) {
      line(a.write)[0] = low;
      line(a.write)[1] = high;
    } else if (kUpdate == 0) {
      seen |= low | high;
    }
  }
  if ((seen[0] | seen[1] | seen[2] | seen[3]) != 0) __builtin_trap();  // so the loads have a use
}

[[gnu::always_inline]] inline void prefetch_page(const char* array, std::int64_t at) {
  const auto within = reinterpret_cast<std::uintptr_t>(array + at) % kPage;
  __builtin_prefetch(array + at + 8 * kPage - 1 - within);
}

template <int kRead, int kUpdate, bool kWrite = false>
[[gnu::always_inline]] inline void touch(const Arrays a, std::int64_t at, std::int64_t end,
                                         const Work work) {
  const bool by_page = (work.prefetch & kEachPage) != 0;
  for (std::int64_t next = 0; at < end; at = next) {
    next = by_page ? std::min(at + kPage, end) : end;
    if (by_page) {
      for (int k = 0; k < kRead; ++k) prefetch_page(a.read[k], at);
      for (int k = 0; k < kUpdate; ++k) prefetch_page(a.update[k], at);
      if (kWrite) prefetch_page(a.write, at);
    }
    if ((work.prefetch & kEachLine) != 0) {
      touch_lines<kRead, kUpdate, kWrite, true>(a, at, next, work.zero);
    } else {
      touch_lines<kRead, kUpdate, kWrite, false>(a, at, next, work.zero);
    }
  }
}

#if defined(__x86_64__) && defined(__ELF__)
[[gnu::target_clones("avx2", "default")]]
#endif
void touch_part(const Arrays& a, std::int64_t at, std::int64_t end, const Work& work) {
  if (a.write != nullptr) return touch<2, 0, true>(a, at, end, work);
  if (a.read[1] != nullptr) return touch<2, 0>(a, at, end, work);
  if (a.read[0] == nullptr) {
    return a.update[2] != nullptr ? touch<0, 3>(a, at, end, work) : touch<0, 2>(a, at, end, work);
  }
  if (a.update[2] != nullptr) return touch<1, 3>(a, at, end, work);
  if (a.update[1] != nullptr) return touch<1, 2>(a, at, end, work);
  if (a.update[0] != nullptr) return touch<1, 1>(a, at, end, work);
  touch<1, 0>(a, at, end, work);
}

// Twelve independent chains of multiply-adds in registers: enough to fill every unit.
using Floats4 = float __attribute__((vector_size(16)));
using Floats8 = float __attribute__((vector_size(32)));
using Floats16 = float __attribute__((vector_size(64)));
template <class Floats>
[[gnu::always_inline]] inline void multiply_add(std::int64_t flops) {
  constexpr int kBytes = sizeof(Floats);
  Floats sums[12], factor = Floats{} + 1 / static_cast<float>(flops);
  for (int n = 0; n < 12; ++n) sums[n] = factor * static_cast<float>(n);
  for (; flops > 0; flops -= 12 * 2 * kBytes / 4) {
    for (Floats& sum : sums) sum = sum * factor + factor;
  }
  for (const Floats& sum : sums) factor += sum;
  for (int lane = 0; lane < kBytes / 4; ++lane) {
    if (factor[lane] < 0) __builtin_trap();  // so the sums have a use
  }
}

#if defined(__x86_64__)
[[gnu::target("avx512f")]] void on_avx512(std::int64_t flops) { multiply_add<Floats16>(flops); }
[[gnu::target("avx2,fma")]] void on_avx2(std::int64_t flops) { multiply_add<Floats8>(flops); }
#endif

}  // namespace

// A task for torch_parallel_for: so many float32 operations, and no memory.
extern "C" void compute_range(std::int64_t begin, std::int64_t end, void* /*context*/) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return on_avx512(end - begin);
  if (__builtin_cpu_supports("avx2")) return on_avx2(end - begin);
#endif
  multiply_add<Floats4>(end - begin);
}

// A task for torch_parallel_for, over the bytes of all sets laid end to end.
extern "C" void touch_range(std::int64_t begin, std::int64_t end, void* context) {
  const Work& work = *static_cast<const Work*>(context);
  for (const Arrays* a = work.sets; a < work.sets + work.count && end > 0; ++a) {
    const std::int64_t first = begin > 0 ? begin & -kLine : 0;
    touch_part(*a, first, end < a->bytes ? end & -kLine : a->bytes, work);
    begin -= a->bytes;
    end -= a->bytes;
  }
}
