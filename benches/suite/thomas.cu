extern "C" __global__ void thomas(int systems, int n, const double *__restrict__ below,
                                  const double *__restrict__ diagonal, const double *__restrict__ above,
                                  const double *__restrict__ rhs, double *__restrict__ work, double *__restrict__ x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= systems) return;
  double c = 0, d = 0;
  for (int k = 0; k < n; k++) {
    int at = i + k * systems;
    double inverse = 1 / (diagonal[at] - below[at] * c);
    work[at] = c = above[at] * inverse;
    x[at] = d = (rhs[at] - below[at] * d) * inverse;
  }
  for (int k = n - 2; k >= 0; k--) {
    int at = i + k * systems;
    x[at] = d = x[at] - work[at] * d;
  }
}
