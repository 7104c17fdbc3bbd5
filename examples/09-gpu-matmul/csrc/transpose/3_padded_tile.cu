// Transpose 3: one unused element in each row of the tile. Each row then starts one bank further
// on, and a column lies in 32 different banks.
#include "../kernels.h"

namespace gpu_matmul {

// [kernel]
template <class T>
__global__ void transpose_padded_tile_kernel(Matrix<const T> in, Matrix<T> out) {
  __shared__ T tile[32][33];  // was [32][32]
  const auto [top, left] = tile_of_block(in, 32);
  const int x = threadIdx.x;
  for (int y = threadIdx.y; y < 32; y += 8) {
    tile[y][x] = in.or_zero(top + y, left + x);
  }
  __syncthreads();  // each thread goes on to read what others have written
  for (int y = threadIdx.y; y < 32; y += 8) {
    const T value = tile[x][y];
    if (out.has(left + y, top + x)) out(left + y, top + x) = value;
  }
}
// [/kernel]

template <class T>
void transpose_padded_tile(Matrix<const T> in, Matrix<T> out, cudaStream_t stream) {
  transpose_padded_tile_kernel<<<count_tiles(in, 32), dim3(32, 8), 0, stream>>>(in, out);
}
template void transpose_padded_tile(Matrix<const std::uint16_t>, Matrix<std::uint16_t>,
                                    cudaStream_t);
template void transpose_padded_tile(Matrix<const std::uint32_t>, Matrix<std::uint32_t>,
                                    cudaStream_t);
template void transpose_padded_tile(Matrix<const std::uint64_t>, Matrix<std::uint64_t>,
                                    cudaStream_t);

}  // namespace gpu_matmul
