// A CUDA kernel that reverses each block's numbers, with a bug of your choice planted in it.
// Usage: planted-bugs none|overrun|shared-overrun|race|misaligned
#include <iostream>
#include <numeric>
#include <string_view>
#include <vector>

#include "ladder/gpu.h"

namespace {

constexpr int kThreads = 64;

// [kernel]
__global__ void reverse_kernel(const float* in, float* out, int last, bool has_barrier) {
  __shared__ float tile[kThreads];
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = in[i];
  if (has_barrier) __syncthreads();  // every thread has written before any reads
  out[i] = tile[last - threadIdx.x];
}
// [/kernel]

__global__ void first_of_packet_kernel(const float* in, float* out) {
  *out = ladder::sim::load_packet(in).element[0];
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view bug = argc == 2 ? argv[1] : "";
  if (bug != "none" && bug != "overrun" && bug != "shared-overrun" && bug != "race" &&
      bug != "misaligned") {
    std::cerr << "usage: planted-bugs none|overrun|shared-overrun|race|misaligned\n";
    return 2;
  }
  constexpr int kSize = 2 * kThreads;
  std::vector<float> in(kSize), out(kSize);
  std::iota(in.begin(), in.end(), 1.0F);

  ladder::sim::launch(first_of_packet_kernel, 1, 1, nullptr, &in[bug == "misaligned" ? 1 : 4],
                      out.data());
  ladder::sim::launch(reverse_kernel, bug == "overrun" ? 3 : 2, kThreads, nullptr, in.data(),
                      out.data(), bug == "shared-overrun" ? kThreads : kThreads - 1, bug != "race");

  for (int i = 0; i < kSize; ++i) {
    if (out[i] != in[i ^ (kThreads - 1)]) {
      std::cout << "wrong result: out[" << i << "] is " << out[i] << '\n';
      return 1;
    }
  }
  std::cout << "right result\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
