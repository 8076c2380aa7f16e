#include "block.cuh"

extern "C" __global__ void inner(int n, const double *__restrict__ x, const double *__restrict__ y,
                               double *__restrict__ partial, double *) {
  double sum = 0;
#pragma unroll 4
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) sum += x[i] * y[i];
  sum = across_block(sum, Add());
  if (threadIdx.x == 0) partial[blockIdx.x] = sum;
}

extern "C" __global__ void finish(int blocks, const double *__restrict__ partial, double *__restrict__ total) {
  double sum = 0;
  for (int i = threadIdx.x; i < blocks; i += 256) sum += partial[i];
  sum = across_block(sum, Add());
  if (threadIdx.x == 0) *total = sum;
}
