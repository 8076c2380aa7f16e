extern "C" __global__ void multiply(int n, int m, int l, const float *__restrict__ a, const float *__restrict__ b,
                                    float *__restrict__ c) {
  __shared__ float left[16][16], right[16][16];
  int x = threadIdx.x, y = threadIdx.y, i = blockIdx.x * 16 + x, j = blockIdx.y * 16 + y;
  float total = 0;
  for (int first = 0; first < m; first += 16) {
    left[y][x] = a[i + (first + y) * n];
    right[y][x] = b[first + x + j * m];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 16; k++) total += left[k][x] * right[y][k];
    __syncthreads();
  }
  c[i + j * n] = total;
}
