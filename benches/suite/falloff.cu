extern "C" __global__ void falloff(int n, double beta, double energy, const double *__restrict__ temperature,
                                   const double *__restrict__ density, double *__restrict__ rate) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double t = temperature[i], high = pow(t, beta) * exp(-energy / t), reduced = density[i] / high;
  double centre = 0.4 * exp(-0.01 * t) + 0.6 * exp(-0.0005 * t);
  double shift = (log(reduced) - 0.9) / (1.7 - 1.27 * log(centre));
  rate[i] = high * reduced / (1 + reduced) * pow(centre, 1 / (1 + shift * shift));
}
