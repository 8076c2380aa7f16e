#include "block.cuh"

extern "C" __global__ void inner(int n, const double *__restrict__ x, const double *__restrict__ y,
                               double *__restrict__ partial, double *) {
  double sum = 0;
  // A stride that is a constant, here that of 1,024 blocks, costs nothing in an unrolled loop.
  for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += 1024 * 256) sum += x[i] * y[i];
  sum = across_block(sum, Add());
  if (threadIdx.x == 0) partial[blockIdx.x] = sum;
}

extern "C" __global__ void finish(int blocks, const double *__restrict__ partial, double *__restrict__ total) {
  double sum = 0;
  for (int i = threadIdx.x; i < blocks; i += 256) sum += partial[i];
  sum = across_block(sum, Add());
  if (threadIdx.x == 0) *total = sum;
}
