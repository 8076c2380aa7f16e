kernel void triad(int n, double s, global const double *restrict b, global const double *restrict c,
                  global double *restrict a) {
  size_t i = get_global_id(0);
  if (i < n) a[i] = b[i] + s * c[i];
}
