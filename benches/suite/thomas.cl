kernel void thomas(int systems, int n, global const double *restrict below,
                   global const double *restrict diagonal, global const double *restrict above,
                   global const double *restrict rhs, global double *restrict work, global double *restrict x) {
  size_t i = get_global_id(0);
  if (i >= systems) return;
  double c = 0, d = 0;
  for (int k = 0; k < n; k++) {
    size_t at = i + k * systems;
    double inverse = 1 / (diagonal[at] - below[at] * c);
    work[at] = c = above[at] * inverse;
    x[at] = d = (rhs[at] - below[at] * d) * inverse;
  }
  for (int k = n - 2; k >= 0; k--) {
    size_t at = i + k * systems;
    x[at] = d = x[at] - work[at] * d;
  }
}
