/// @file
/// How CPU kernels borrow the caller's threads. A second pool would fight the framework's for
/// cores.
#pragma once

#include <cstdint>
#include <functional>

namespace ladder {

/// Work on the indices `[begin, end)`.
using RangeTask = std::function<void(std::int64_t begin, std::int64_t end)>;

/// Cuts `[0, size)` into ranges of about `grain` indices or more, runs `task` on each, on any
/// threads, and returns when all are done.
using ParallelFor =
    std::function<void(std::int64_t size, std::int64_t grain, const RangeTask& task)>;

/// The ParallelFor of a caller that has no pool.
inline void serial_for(std::int64_t size, std::int64_t /*grain*/, const RangeTask& task) {
  task(0, size);
}

}  // namespace ladder
