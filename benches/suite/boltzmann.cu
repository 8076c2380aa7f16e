extern "C" __global__ void boltzmann(int nx, int ny, float omega, const float *__restrict__ old,
                                     float *__restrict__ next) {
  constexpr int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  constexpr float weight[9] = {16, 4, 4, 4, 4, 1, 1, 1, 1};
  int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i >= nx || j >= ny) return;
  int x[3] = {i == 0 ? nx - 1 : i - 1, i, i == nx - 1 ? 0 : i + 1};
  int y[3] = {j == 0 ? ny - 1 : j - 1, j, j == ny - 1 ? 0 : j + 1};
  float f[9], rho = 0, ux = 0, uy = 0;
#pragma unroll
  for (int q = 0; q < 9; q++) {
    f[q] = old[x[1 - cx[q]] + nx * (y[1 - cy[q]] + ny * q)];
    rho += f[q], ux += cx[q] * f[q], uy += cy[q] * f[q];
  }
  ux /= rho, uy /= rho;
#pragma unroll
  for (int q = 0; q < 9; q++) {
    float along = 3 * (cx[q] * ux + cy[q] * uy);
    float rest = weight[q] / 36 * rho * (1 - 1.5f * (ux * ux + uy * uy) + along + 0.5f * (along * along));
    next[i + nx * (j + ny * q)] = f[q] + omega * (rest - f[q]);
  }
}
