extern "C" __global__ void prefix(int n, int m, const int *__restrict__ a, int *__restrict__ sums) {
  __shared__ __align__(16) int of_warp[8];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, mine = blockIdx.x * n + threadIdx.x, carry = 0;
  for (int first = 0; first < n; first += 256) {
    int running = a[mine + first];
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      int below = __shfl_up_sync(~0u, running, step);
      if (lane >= step) running += below;
    }
    if (lane == 31) of_warp[warp] = running;
    __syncthreads();
    running += carry;
#pragma unroll
    for (int w = 0; w < 8; w++) {
      if (w < warp) running += of_warp[w];
      carry += of_warp[w];
    }
    sums[mine + first] = running;
    __syncthreads();
  }
}
