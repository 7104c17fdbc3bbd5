// The two ways to run the threads of one block, behind one interface.
#pragma once

#include <functional>
#include <string>

#include "ladder/sim.h"

namespace ladder::sim::runtime {

inline constexpr int kMaxThreads = 1024;

// Where a thread waits: kWarp, or the source line of a __syncthreads().
inline constexpr int kWarp = -1;

int block_size();
int thread_number();             // of the running thread: threadIdx as one number
void become_thread(int number);  // sets threadIdx
[[noreturn]] void fault(const std::string& what);

// Fast, repeatable, and able to tell why a block is stuck.
namespace fibers {
void run_block(const std::function<void()>& thread);
void wait(int place);
}  // namespace fibers

// Real concurrency, which ThreadSanitizer needs in order to see a race. Hundreds of times slower.
namespace os_threads {
void run_block(const std::function<void()>& thread);
void wait(int place);
}  // namespace os_threads

}  // namespace ladder::sim::runtime
