extern "C" __global__ void transposed(int n, int m, const float *__restrict__ a, float *__restrict__ b) {
  __shared__ float tile[32][33];
  int i = blockIdx.x * 32 + threadIdx.x, j = blockIdx.y * 32 + threadIdx.y;
#pragma unroll
  for (int k = 0; k < 32; k += 8)
    if (i < n && j + k < m) tile[threadIdx.y + k][threadIdx.x] = a[i + (j + k) * n];
  __syncthreads();
  i = blockIdx.y * 32 + threadIdx.x, j = blockIdx.x * 32 + threadIdx.y;
#pragma unroll
  for (int k = 0; k < 32; k += 8)
    if (i < m && j + k < n) b[i + (j + k) * m] = tile[threadIdx.x][threadIdx.y + k];
}
