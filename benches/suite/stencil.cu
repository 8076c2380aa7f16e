extern "C" __global__ void stencil(int nx, int ny, int nz, double rate, const double *__restrict__ u,
                                   double *__restrict__ v) {
  int i = blockIdx.x * blockDim.x + threadIdx.x + 1, j = blockIdx.y * blockDim.y + threadIdx.y + 1;
  int k = blockIdx.z * blockDim.z + threadIdx.z + 1;
  if (i >= nx - 1 || j >= ny - 1 || k >= nz - 1) return;
  int at = i + nx * (j + ny * k), plane = nx * ny;
  v[at] = u[at] + rate * (u[at - 1] + u[at + 1] + u[at - nx] + u[at + nx] + u[at - plane] + u[at + plane] - 6 * u[at]);
}
