// A test that a whole row of the group passes spares PoCL a mask on each access.
#define STEP \
  v[at] = u[at] + rate * (u[at - 1] + u[at + 1] + u[at - nx] + u[at + nx] + u[at - plane] + u[at + plane] - 6 * u[at])

kernel void stencil(int nx, int ny, int nz, double rate, global const double *restrict u, global double *restrict v) {
  size_t i = get_global_id(0) + 1, j = get_global_id(1) + 1, k = get_global_id(2) + 1;
  if (j >= ny - 1 || k >= nz - 1) return;
  size_t at = i + nx * (j + ny * k), plane = nx * ny;
  if ((get_group_id(0) + 1) * get_local_size(0) <= nx - 2) STEP;
  else if (i < nx - 1) STEP;
}
