// See streams.h.
#include "runtime/streams.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <map>
#include <thread>
#include <utility>

#include "checks/report.h"
#include "machine/fault.h"

namespace emulator::runtime {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kPause = std::chrono::milliseconds(250);
constexpr std::size_t kLongestQueue = 1024;  // a card's is about as long; then a launch waits

struct Streams {
  std::map<cudaStream_t, std::shared_ptr<Stream>> by_handle;
  std::map<int, std::shared_ptr<Stream>> legacy;  // by device
  std::vector<std::shared_ptr<Stream>> busy;      // those with work, even if they were destroyed
  std::vector<Marker> queried;
  std::uint64_t made = 0, submissions = 0;
  Clock::time_point last_submission;
  std::condition_variable_any progress, wake_background;
};

Streams& streams() { return immortal<Streams>(); }

cudaError_t error_of(machine::Fault::Kind kind) {
  switch (kind) {
    case machine::Fault::kIllegalAddress:
      return cudaErrorIllegalAddress;
    case machine::Fault::kMisaligned:
      return cudaErrorMisalignedAddress;
    case machine::Fault::kAssertion:
      return cudaErrorAssert;
    case machine::Fault::kHang:
      return cudaErrorLaunchTimeout;
    case machine::Fault::kOther:
      break;
  }
  return cudaErrorLaunchFailure;
}

// After a fault, a device drops the rest of its work.
void run_unlocked(Work work, int index) {
  cudaError_t error = device(index).sticky_error;
  runtime_mutex().unlock();
  try {
    if (error == cudaSuccess && work) work();
  } catch (const machine::Fault& fault) {
    checks::report(fault.what());
    error = error_of(fault.kind);
  }
  work = nullptr;  // what it holds may call the runtime as it goes
  runtime_mutex().lock();
  if (error != cudaSuccess) device(index).sticky_error = error;
}

void reach(Marker marker) {  // NOLINT(performance-unnecessary-value-param): it keeps the stream
  Stream& stream = *marker.stream;
  while (stream.done < marker.count) {
    if (stream.is_running) {  // in another thread
      streams().progress.wait(runtime_mutex());
      continue;
    }
    const std::vector<Marker>& after = stream.queue.front().after;
    const auto missing =
        std::ranges::find_if(after, [](const Marker& m) { return m.stream->done < m.count; });
    if (missing != after.end()) {
      reach(*missing);
      continue;
    }
    Work work = std::move(stream.queue.front().work);
    stream.queue.pop_front();
    stream.is_running = true;
    run_unlocked(std::move(work), stream.device);
    stream.is_running = false;
    if (++stream.done == stream.submitted) std::erase(streams().busy, marker.stream);
    streams().progress.notify_all();
  }
}

void reach_ends(const std::function<bool(const Stream&)>& is_wanted) {
  std::vector<Marker> ends;
  for (const auto& stream : streams().busy) {
    if (is_wanted(*stream)) ends.push_back(stream->end());
  }
  std::ranges::sort(ends, std::greater{}, [](const Marker& end) {
    return std::pair(!end.stream->is_asleep(), end.stream->last_fed);
  });
  for (const Marker& end : ends) reach(end);
}

[[noreturn]] void work_in_background() {
  Streams& all = streams();
  const std::scoped_lock lock(runtime_mutex());
  for (;;) {
    if (all.queried.empty()) all.wake_background.wait_for(runtime_mutex(), kPause);
    for (const Marker& marker : std::exchange(all.queried, {})) reach(marker);
    if (Clock::now() - all.last_submission < kPause) continue;
    reach_ends([](const Stream& stream) { return !stream.is_asleep(); });
  }
}

// The legacy default stream and the blocking streams of its device take turns.
std::vector<Marker> implicit_waits(const Stream& stream) {
  std::vector<Marker> waits;
  for (const auto& other : streams().busy) {
    if (other.get() != &stream && other->device == stream.device &&
        (stream.is_legacy ? other->is_blocking() : stream.is_blocking() && other->is_legacy)) {
      waits.push_back(other->end());
    }
  }
  return waits;
}

std::shared_ptr<Stream> new_stream() {
  auto made = std::make_shared<Stream>();
  made->device = current_device();
  made->id = ++streams().made;
  return made;
}

}  // namespace

cudaStream_t create_stream(unsigned flags, int priority) {
  healthy_device();
  const std::shared_ptr<Stream> made = new_stream();
  made->flags = flags;
  made->priority = priority;
  auto* const handle = handle_numbered<cudaStream_t>(made->id);
  streams().by_handle[handle] = made;
  return handle;
}

void destroy_stream(cudaStream_t handle) {
  require(streams().by_handle.erase(handle) == 1, "that is no stream, or it was destroyed",
          cudaErrorInvalidResourceHandle);
}

Stream& stream_of(cudaStream_t handle) {
  device(current_device());
  if (handle == cudaStreamPerThread) {
    thread_local std::map<int, cudaStream_t> own;
    cudaStream_t& stream = own[current_device()];
    if (stream == nullptr) stream = create_stream(cudaStreamDefault, 0);
    handle = stream;
  }
  if (handle == nullptr || handle == cudaStreamLegacy) {
    std::shared_ptr<Stream>& legacy = streams().legacy[current_device()];
    if (!legacy) legacy = new_stream();
    legacy->is_legacy = true;
    return *legacy;
  }
  const auto found = streams().by_handle.find(handle);
  require(found != streams().by_handle.end(), "that is no stream, or it was destroyed",
          cudaErrorInvalidResourceHandle);
  return *found->second;
}

std::vector<std::shared_ptr<Stream>> all_streams() {
  std::vector<std::shared_ptr<Stream>> all;
  for (const auto& [handle, stream] : streams().by_handle) all.push_back(stream);
  return all;
}

void submit(Stream& stream, cudaGraphNodeType type, Work work, std::vector<Marker> after) {
  refuse_if_failed(stream.device);
  if (stream.capture) return record(stream, type, std::move(work));
  forbid_legacy_stream_in_capture(stream);
  static std::once_flag started;
  std::call_once(started, [] {
    std::thread(work_in_background).detach();
    // So that a bug in the last kernel is still reported.
    std::atexit([] { api("Exit", [] { finish_work_of(std::nullopt); }); });
  });

  Streams& all = streams();
  std::ranges::copy(implicit_waits(stream), std::back_inserter(after));
  if (stream.done == stream.submitted) all.busy.push_back(stream.shared_from_this());
  stream.queue.push_back({std::move(work), std::move(after)});
  ++stream.submitted;
  stream.last_fed = ++all.submissions;
  all.last_submission = Clock::now();
  if (stream.queue.size() > kLongestQueue) reach({stream.shared_from_this(), stream.done + 1});
}

void wait_for(const Marker& marker) {
  const int index = marker.stream->device;
  reach(marker);
  refuse_if_failed(index);
}

void synchronise(Stream& stream) {
  forbid_waiting_in_capture(stream);
  const Marker end = stream.end();
  for (const Marker& marker : implicit_waits(stream)) reach(marker);
  wait_for(end);
}

void synchronise_device(int index) {
  for (const auto& stream : all_streams()) {
    if (stream->device == index) forbid_waiting_in_capture(*stream);
  }
  finish_work_of(index);
  refuse_if_failed(index);
}

void query(const Marker& marker) {
  refuse_if_failed(marker.stream->device);
  if (marker.stream->done >= marker.count) return;
  if (streams().queried.size() < kLongestQueue) streams().queried.push_back(marker);
  streams().wake_background.notify_one();
  throw Refusal{cudaErrorNotReady, ""};
}

void finish_work_of(std::optional<int> index) {
  reach_ends([&](const Stream& stream) { return !index || stream.device == *index; });
}

}  // namespace emulator::runtime
