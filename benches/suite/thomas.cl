// PoCL runs a loop's passes as vectors across the group only if the loop has a barrier.
kernel void thomas(int systems, int n, global const double *restrict below,
                   global const double *restrict diagonal, global const double *restrict above,
                   global const double *restrict rhs, global double *restrict work, global double *restrict x) {
  double c = 0, d = 0;
  for (size_t k = 0; k < n; k++) {
    barrier(CLK_LOCAL_MEM_FENCE);
    size_t at = get_global_id(0) + k * systems;
    if (get_global_id(0) < systems) {
      double inverse = 1 / (diagonal[at] - below[at] * c);
      work[at] = c = above[at] * inverse;
      x[at] = d = (rhs[at] - below[at] * d) * inverse;
    }
  }
  for (long k = n - 2; k >= 0; k--) {
    barrier(CLK_LOCAL_MEM_FENCE);
    size_t at = get_global_id(0) + k * systems;
    if (get_global_id(0) < systems) x[at] = d = x[at] - work[at] * d;
  }
}
