// PoCL does not vectorize its math library across work-items, so each takes a vector. `n` is a multiple of it.
#define POINTS 4

kernel void falloff(int n, double beta, double energy, global const double4 *restrict temperature,
                    global const double4 *restrict density, global double4 *restrict rate) {
  size_t i = get_global_id(0);
  if (i >= n / POINTS) return;
  double4 t = temperature[i], high = pow(t, (double4)beta) * exp(-energy / t), reduced = density[i] / high;
  double4 centre = 0.4 * exp(-0.01 * t) + 0.6 * exp(-0.0005 * t);
  double4 shift = (log(reduced) - 0.9) / (1.7 - 1.27 * log(centre));
  rate[i] = high * reduced / (1 + reduced) * pow(centre, 1 / (1 + shift * shift));
}
