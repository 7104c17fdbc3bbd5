// Runs a block with one OS thread for each GPU thread, ordered by nothing but its own barriers.
#include <algorithm>
#include <barrier>
#include <deque>
#include <exception>
#include <thread>
#include <vector>

#include "block.h"

namespace ladder::sim::runtime::os_threads {
namespace {

thread_local std::barrier<>* own_block = nullptr;
thread_local std::barrier<>* own_warp = nullptr;

}  // namespace

void run_block(const std::function<void()>& thread) {
  const int size = block_size();
  std::barrier<> block(size);
  std::deque<std::barrier<>> warps;
  for (int first = 0; first < size; first += warpSize) {
    warps.emplace_back(std::min(warpSize, size - first));
  }
  std::vector<std::exception_ptr> failures(size);
  std::vector<std::thread> threads;
  threads.reserve(size);
  for (int n = 0; n < size; ++n) {
    threads.emplace_back([&, n] {
      own_block = &block;
      own_warp = &warps[n / warpSize];
      become_thread(n);
      try {
        thread();
      } catch (...) {
        failures[n] = std::current_exception();
      }
      own_warp->arrive_and_drop();  // so that no one waits for a thread that has returned
      own_block->arrive_and_drop();
    });
  }
  for (std::thread& running : threads) running.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void wait(int place) { (place == kWarp ? own_warp : own_block)->arrive_and_wait(); }

}  // namespace ladder::sim::runtime::os_threads
