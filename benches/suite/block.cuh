// Combines a value over a block of 256 threads. Thread 0 gets the result.
template <class T, class Op> __device__ T across_block(T value, Op op) {
  __shared__ T of_warp[8];
  for (int step = 16; step > 0; step /= 2) value = op(value, __shfl_down_sync(~0u, value, step));
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x < 32) {
    value = of_warp[threadIdx.x % 8];
    for (int step = 4; step > 0; step /= 2) value = op(value, __shfl_down_sync(~0u, value, step));
  }
  return value;
}

struct Add {
  __device__ double operator()(double a, double b) const { return a + b; }
};

struct Max {
  __device__ double operator()(double a, double b) const { return fmax(a, b); }
};
