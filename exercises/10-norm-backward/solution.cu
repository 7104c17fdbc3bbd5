// One gradient reduces along rows, and the other down columns, so each has a kernel. In both,
// neighbouring lanes take neighbouring columns. The second cuts the rows among a block's warps, so
// that no thread walks them all, and adds up the warps' sums in a fixed order. Atomics would give
// other last bits in every run.
constexpr int kThreads = 256, kWarps = kThreads / 32;

// Every lane gets the sum of all 32 lanes' numbers. All 32 must call it together.
__device__ float warp_sum(float x) {
  for (int distance = 16; distance > 0; distance /= 2) x += __shfl_xor_sync(~0U, x, distance);
  return x;
}

// A warp for each row.
__global__ void grad_x_kernel(const float* grad, const float* n, const float* inverse_std,
                              const float* weight, float* grad_x, int rows, int width) {
  const int row = blockIdx.x * kWarps + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;  // a whole warp leaves, so no shuffle misses a lane
  float sum_g = 0, sum_gn = 0;
  for (int column = lane; column < width; column += 32) {
    const float g = grad[row * width + column] * weight[column];
    sum_g += g;
    sum_gn += g * n[row * width + column];
  }
  const float mean_g = warp_sum(sum_g) / width, mean_gn = warp_sum(sum_gn) / width;
  for (int column = lane; column < width; column += 32) {
    const int at = row * width + column;
    grad_x[at] = (grad[at] * weight[column] - mean_g - n[at] * mean_gn) * inverse_std[row];
  }
}

// A block for each 32 columns. Each of its warps takes every eighth row.
__global__ void grad_weight_kernel(const float* grad, const float* n, float* grad_weight, int rows,
                                   int width) {
  __shared__ float of_warp[kWarps][32];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, column = blockIdx.x * 32 + lane;
  float sum = 0;
  if (column < width) {  // outside the loop, so that the compiler can start several loads at once
    for (int row = warp; row < rows; row += kWarps) {
      sum += grad[row * width + column] * n[row * width + column];
    }
  }
  of_warp[warp][lane] = sum;
  __syncthreads();  // every warp's sums are there
  if (warp > 0 || column >= width) return;
  for (int other = 1; other < kWarps; ++other) sum += of_warp[other][lane];
  grad_weight[column] = sum;
}

void launch(const float* grad, const float* n, const float* inverse_std, const float* weight,
            float* grad_x, float* grad_weight, int rows, int width) {
  grad_x_kernel<<<(rows + kWarps - 1) / kWarps, kThreads>>>(grad, n, inverse_std, weight, grad_x,
                                                            rows, width);
  grad_weight_kernel<<<(width + 31) / 32, kThreads>>>(grad, n, grad_weight, rows, width);
}
