// The matrix counts from 1, as Fortran's does. Moving the pointers once makes that free.
kernel void sparse(int n, int entries, global const int *restrict start, global const int *restrict column,
                   global const double *restrict a, global const double *restrict x, global double *restrict y) {
  size_t i = get_global_id(0);
  if (i >= n) return;
  column--, a--, x--;
  double total = 0;
  for (int k = start[i], end = start[i + 1]; k < end; k++) total += a[k] * x[column[k]];
  y[i] = total;
}
