// The matrix counts from 1, as Fortran's does. Moving the pointers once makes that free.
extern "C" __global__ void sparse(int n, int entries, const int *__restrict__ start, const int *__restrict__ column,
                                  const double *__restrict__ a, const double *__restrict__ x, double *__restrict__ y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  column--, a--, x--;
  double total = 0;
  for (int k = start[i], end = start[i + 1]; k < end; k++) total += a[k] * x[column[k]];
  y[i] = total;
}
