kernel void stencil(int nx, int ny, int nz, double rate, global const double *restrict u, global double *restrict v) {
  size_t i = get_global_id(0) + 1, j = get_global_id(1) + 1, k = get_global_id(2) + 1;
  if (i >= nx - 1 || j >= ny - 1 || k >= nz - 1) return;
  size_t at = i + nx * (j + ny * k), plane = nx * ny;
  v[at] = u[at] + rate * (u[at - 1] + u[at + 1] + u[at - nx] + u[at + nx] + u[at - plane] + u[at + plane] - 6 * u[at]);
}
