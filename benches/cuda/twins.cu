// The kernels of fortran/gpu.cuf, in CUDA C. Matrices are column-major.

constexpr int TILE = 16;

extern "C" __global__ void saxpy(int n, float a, const float *__restrict__ x, float *__restrict__ y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void tiled_matmul(int n, const float *__restrict__ a, const float *__restrict__ b,
                                        float *__restrict__ c) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int i = blockIdx.x * TILE + x, j = blockIdx.y * TILE + y;
  float total = 0;
  for (int start = 0; start < n; start += TILE) {
    a_tile[y][x] = a[i + n * (start + y)];
    b_tile[y][x] = b[start + x + n * j];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < TILE; k++) total += a_tile[k][x] * b_tile[y][k];
    __syncthreads();
  }
  c[i + n * j] = total;
}
