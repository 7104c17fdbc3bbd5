// Runs a block on one OS thread. Each GPU thread goes as far as its next barrier, in order. Only a
// thread that waits keeps a stack, so a kernel without barriers runs as a plain loop.
#if defined(__APPLE__)
#define _XOPEN_SOURCE 700
#endif
#include <ucontext.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <utility>

#include "block.h"

// Defined when AddressSanitizer is linked in. It has to be told of each change of stack.
#if defined(__ELF__)
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, std::size_t);
extern "C" [[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, std::size_t*);
// NOLINTEND(bugprone-reserved-identifier)
#else
constexpr void (*__sanitizer_start_switch_fiber)(void**, const void*, std::size_t) = nullptr;
constexpr void (*__sanitizer_finish_switch_fiber)(void*, const void**, std::size_t*) = nullptr;
#endif

namespace ladder::sim::runtime::fibers {
namespace {

constexpr std::size_t kStackBytes = std::size_t{640} << 10;  // a GPU thread may use 512 KB

// A thread's state is one of these, kWarp, or the line of the __syncthreads() where it waits.
constexpr int kRunnable = 0;
constexpr int kDone = -2;

struct Context {
  ucontext_t registers{};
  const void* stack = nullptr;
  std::size_t stack_bytes = 0;
};

struct Fiber : Context {
  std::unique_ptr<char[]> memory;
};

struct Thread {
  int state = kRunnable;
  Fiber* fiber = nullptr;  // null until it first waits
};

Fiber pool[kMaxThreads];
Thread threads[kMaxThreads];
Context scheduler;
Context* previous = nullptr;
Fiber* running = nullptr;
int current = 0;
const std::function<void()>* kernel = nullptr;
std::exception_ptr failure;

void arrive(void* sanitizer_state) {
  if (__sanitizer_finish_switch_fiber == nullptr) return;
  __sanitizer_finish_switch_fiber(sanitizer_state, &previous->stack, &previous->stack_bytes);
}

void switch_context(Context& from, Context& to, bool comes_back = true) {
  void* sanitizer_state = nullptr;
  previous = &from;
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(comes_back ? &sanitizer_state : nullptr, to.stack,
                                   to.stack_bytes);
  }
  swapcontext(&from.registers, &to.registers);
  arrive(sanitizer_state);
}

// Runs the current thread to its end, and then its successors as long as they have not started.
void fiber_main() {
  arrive(nullptr);
  try {
    for (;; ++current) {
      become_thread(current);
      (*kernel)();
      threads[current].state = kDone;
      const int next = current + 1;
      if (next == block_size() || threads[next].state == kDone || threads[next].fiber != nullptr) {
        break;
      }
    }
  } catch (...) {
    failure = std::current_exception();
  }
  switch_context(*running, scheduler, false);
}

Fiber* start(Fiber& fiber) {
  if (!fiber.memory) fiber.memory.reset(new char[kStackBytes]);  // untouched pages cost nothing
  getcontext(&fiber.registers);
  fiber.stack = fiber.registers.uc_stack.ss_sp = fiber.memory.get();
  fiber.stack_bytes = fiber.registers.uc_stack.ss_size = kStackBytes;
  makecontext(&fiber.registers, fiber_main, 0);
  return &fiber;
}

std::string describe(int state) {
  if (state == kDone) return "has returned";
  if (state == kWarp) return "waits in a warp shuffle";
  return "waits at the __syncthreads() of line " + std::to_string(state);
}

// Lets the threads [begin, end) go on. All must wait at `place`; a shuffle may lack some lanes.
void release(int begin, int end, int place) {
  for (int n = begin; n < end; ++n) {
    if (place == kWarp && threads[n].state == kDone) continue;
    if (threads[n].state != place) {
      become_thread(n);
      fault("divergent barrier: it " + describe(threads[n].state) + " while another " +
            describe(place));
    }
    threads[n].state = kRunnable;
  }
}

// Opens the barriers that the threads have reached. False once all have returned.
bool release_waiting(int size) {
  bool shuffled = false;
  for (int begin = 0; begin < size; begin += warpSize) {
    const int end = std::min(begin + warpSize, size);
    if (std::any_of(threads + begin, threads + end, [](Thread t) { return t.state == kWarp; })) {
      release(begin, end, kWarp);
      shuffled = true;
    }
  }
  if (shuffled) return true;
  const Thread* waiting =
      std::find_if(threads, threads + size, [](Thread t) { return t.state != kDone; });
  if (waiting == threads + size) return false;
  release(0, size, waiting->state);
  return true;
}

}  // namespace

void run_block(const std::function<void()>& thread) {
  const int size = block_size();
  kernel = &thread;
  std::fill_n(threads, size, Thread{});
  Fiber* unused = pool;
  do {
    for (current = 0; current < size; ++current) {
      if (threads[current].state != kRunnable) continue;
      running = threads[current].fiber != nullptr ? threads[current].fiber : start(*unused++);
      become_thread(current);
      switch_context(scheduler, *running);
      if (failure) std::rethrow_exception(std::exchange(failure, nullptr));
    }
  } while (release_waiting(size));
}

void wait(int place) {
  threads[current] = {place, running};
  switch_context(*running, scheduler);
}

}  // namespace ladder::sim::runtime::fibers
