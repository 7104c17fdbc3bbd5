// Times the matmul versions and torch's mm with Google Benchmark, with no Python in the way.
#include <ATen/ops/empty.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/rand.h>
#include <benchmark/benchmark.h>

#include <chrono>
#include <iostream>

#include "torch_threads.h"

namespace {

struct Case {
  std::int64_t m, n, k;
  int threads;
};

constexpr Case kCases[] = {{8, 128, 8, 1},     {8, 128, 128, 1},      {8, 128, 2048, 1},
                           {8, 128, 32768, 1}, {1000, 1000, 1000, 1}, {1000, 1000, 1000, 2}};
bool any_was_wrong = false;

double seconds_of_torch(const at::Tensor& a, const at::Tensor& b, at::Tensor& c) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  int calls = 0;
  for (; Clock::now() - start < std::chrono::milliseconds(200); calls += 4) {
    for (int i = 0; i < 4; ++i) at::mm_out(c, a, b);
  }
  return std::chrono::duration<double>(Clock::now() - start).count() / calls;
}

void measure(benchmark::State& state, matmul::Version<float> version, Case shape) {
  const auto [m, n, k, count] = shape;
  at::set_num_threads(count);
  const at::Tensor a = at::rand({m, k}), b = at::rand({k, n});
  at::Tensor c = at::empty({m, n});
  const matmul::Product<float> product{
      {a.data_ptr<float>(), k, 1}, {b.data_ptr<float>(), n, 1}, c.data_ptr<float>(), m, n, k};
  const matmul::Threads threads = backend::torch_threads();
  const double theirs = seconds_of_torch(a, b, c);
  try {
    version.run(product, threads);
  } catch (const std::runtime_error& error) {  // no BLAS
    return state.SkipWithError(error.what());
  }
  if (!c.allclose(a.mm(b), 1e-4)) {
    any_was_wrong = true;
    return state.SkipWithError("wrong result");
  }
  for ([[maybe_unused]] auto round : state) version.run(product, threads);
  constexpr auto kRate = benchmark::Counter::kIsIterationInvariantRate;
  state.counters["FLOP"] = {2.0 * static_cast<double>(m * n * k), kRate};
  state.counters["percent_of_torch"] = {100 * theirs, kRate};
}

}  // namespace

int main(int argc, char** argv) try {
  for (const Case& c : kCases) {
    for (const auto& version : matmul::kVersions<float>) {
      const std::string name =
          c10::str(version.name, "/", c.m, "x", c.n, "x", c.k, "/threads:", c.threads);
      benchmark::RegisterBenchmark(name.c_str(), measure, version, c)->UseRealTime();
    }
  }
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  return benchmark::RunSpecifiedBenchmarks() == 0 || any_was_wrong ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
