// A test that the whole group passes spares PoCL a mask on each store.
kernel void triad(int n, double s, global const double *restrict b, global const double *restrict c,
                  global double *restrict a) {
  size_t i = get_global_id(0);
  if ((get_group_id(0) + 1) * get_local_size(0) <= n) a[i] = b[i] + s * c[i];
  else if (i < n) a[i] = b[i] + s * c[i];
}
