constant int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
constant float weight[9] = {16, 4, 4, 4, 4, 1, 1, 1, 1};

kernel void boltzmann(int nx, int ny, float omega, global const float *restrict old, global float *restrict next) {
  size_t i = get_global_id(0), j = get_global_id(1);
  if (i >= nx || j >= ny) return;
  size_t x[3] = {i == 0 ? nx - 1 : i - 1, i, i == nx - 1 ? 0 : i + 1};
  size_t y[3] = {j == 0 ? ny - 1 : j - 1, j, j == ny - 1 ? 0 : j + 1};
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
