#include "block.cuh"

// Each warp takes rows, and its lanes the points along them.
extern "C" __global__ void residual(int nx, int ny, int nz, const double *__restrict__ u, const double *__restrict__ f,
                                    double *__restrict__ partial, double *) {
  double squares = 0, largest = 0;
  int plane = nx * ny, rows = (ny - 2) * (nz - 2);
  for (int row = blockIdx.x * 8 + threadIdx.x / 32; row < rows; row += gridDim.x * 8) {
    int start = nx * (row % (ny - 2) + 1) + plane * (row / (ny - 2) + 1);
    for (int at = start + threadIdx.x % 32 + 1; at < start + nx - 1; at += 32) {
      double r = f[at] + u[at - 1] + u[at + 1] + u[at - nx] + u[at + nx] + u[at - plane] + u[at + plane] - 6 * u[at];
      squares += r * r;
      largest = fmax(largest, fabs(r));
    }
  }
  squares = across_block(squares, Add()), largest = across_block(largest, Max());
  if (threadIdx.x == 0) partial[2 * blockIdx.x] = squares, partial[2 * blockIdx.x + 1] = largest;
}

extern "C" __global__ void finish(int blocks, const double *__restrict__ partial, double *__restrict__ totals) {
  double squares = 0, largest = 0;
  for (int i = threadIdx.x; i < blocks; i += 256) squares += partial[2 * i], largest = fmax(largest, partial[2 * i + 1]);
  squares = across_block(squares, Add()), largest = across_block(largest, Max());
  if (threadIdx.x == 0) totals[0] = squares, totals[1] = largest;
}
