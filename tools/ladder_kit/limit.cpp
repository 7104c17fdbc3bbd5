// The limit that a kernel is measured against: the same bytes read and written, and no math.
#include <cstdint>

namespace {

using Vector = std::uint64_t __attribute__((vector_size(32), aligned(1), may_alias));
constexpr std::int64_t kLine = 64;
constexpr std::int64_t kAhead = 512;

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
  std::uint64_t zero;  // unknown to the compiler, which therefore keeps every load and store
};

template <int kRead, int kUpdate, bool kWrite = false>
[[gnu::always_inline]] inline void touch(const Arrays a, std::int64_t at, std::int64_t end,
                                         std::uint64_t zero) {
  const auto line = [&](char* array) { return reinterpret_cast<Vector*>(array + at); };
  Vector seen{};
  for (; at + kLine <= end; at += kLine) {
    Vector low = Vector{} | zero, high = low, kept[kUpdate + 1][2];
    for (int k = 0; k < kRead; ++k) {
      __builtin_prefetch(a.read[k] + at + kAhead);
      low |= line(a.read[k])[0] & zero;
      high |= line(a.read[k])[1] & zero;
    }
    for (int k = 0; k < kUpdate; ++k) {
      __builtin_prefetch(a.update[k] + at + kAhead);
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

#if defined(__x86_64__) && defined(__ELF__)
[[gnu::target_clones("avx2", "default")]]
#endif
void touch_part(const Arrays& a, std::int64_t at, std::int64_t end, std::uint64_t zero) {
  if (a.write != nullptr) return touch<2, 0, true>(a, at, end, zero);
  if (a.read[1] != nullptr) return touch<2, 0>(a, at, end, zero);
  if (a.read[0] == nullptr) {
    return a.update[2] != nullptr ? touch<0, 3>(a, at, end, zero) : touch<0, 2>(a, at, end, zero);
  }
  if (a.update[2] != nullptr) return touch<1, 3>(a, at, end, zero);
  if (a.update[1] != nullptr) return touch<1, 2>(a, at, end, zero);
  if (a.update[0] != nullptr) return touch<1, 1>(a, at, end, zero);
  touch<1, 0>(a, at, end, zero);
}

}  // namespace

// A task for torch_parallel_for, over the bytes of all sets laid end to end.
extern "C" void touch_range(std::int64_t begin, std::int64_t end, void* context) {
  const Work& work = *static_cast<const Work*>(context);
  for (const Arrays* a = work.sets; a < work.sets + work.count && end > 0; ++a) {
    const std::int64_t first = begin > 0 ? begin & -kLine : 0;
    touch_part(*a, first, end < a->bytes ? end & -kLine : a->bytes, work.zero);
    begin -= a->bytes;
    end -= a->bytes;
  }
}
