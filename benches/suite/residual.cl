// On a processor it is best to give each group one work-item and rows of its own.
#define RESIDUAL(at) \
  (at(f, 0) + at(u, -1) + at(u, 1) + at(u, -nx) + at(u, nx) + at(u, -plane) + at(u, plane) - 6 * at(u, 0))
#define FOUR(a, offset) vload4(0, a + point + (offset))
#define ONE(a, offset) a[point + (offset)]

kernel void residual(int nx, int ny, int nz, global const double *restrict u, global const double *restrict f,
                     global double *restrict partial, global double *totals) {
  long plane = nx * ny, rows = (ny - 2) * (nz - 2), me = get_global_id(0), groups = get_global_size(0);
  double4 squares = 0, largest = 0;
  for (long row = rows * me / groups; row < rows * (me + 1) / groups; row++) {
    long point = nx * (row % (ny - 2) + 1) + plane * (row / (ny - 2) + 1) + 1, end = point + nx - 2;
    for (; point + 4 <= end; point += 4) {
      double4 r = RESIDUAL(FOUR);
      squares += r * r, largest = fmax(largest, fabs(r));
    }
    for (; point < end; point++) {
      double r = RESIDUAL(ONE);
      squares.x += r * r, largest.x = fmax(largest.x, fabs(r));
    }
  }
  partial[2 * me] = squares.x + squares.y + squares.z + squares.w;
  partial[2 * me + 1] = fmax(fmax(largest.x, largest.y), fmax(largest.z, largest.w));
}

kernel void finish(int blocks, global const double *restrict partial, global double *restrict totals) {
  double squares = 0, largest = 0;
  for (int i = 0; i < blocks; i++) squares += partial[2 * i], largest = fmax(largest, partial[2 * i + 1]);
  totals[0] = squares, totals[1] = largest;
}
