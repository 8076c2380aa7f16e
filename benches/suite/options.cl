// PoCL does not vectorize its math library across work-items, so each takes a vector. `n` is a multiple of it.
#define POINTS 8

float8 normal(float8 d) {
  float8 k = 1 / (1 + 0.2316419f * fabs(d));
  float8 tail = 0.39894228f * exp(-0.5f * d * d) * k *
                (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  return d > 0 ? 1 - tail : tail;
}

kernel void options(int n, float rate, float volatility, global const float8 *restrict spot,
                    global const float8 *restrict strike, global const float8 *restrict years,
                    global float8 *restrict price) {
  size_t i = get_global_id(0);
  if (i >= n / POINTS) return;
  float8 width = volatility * sqrt(years[i]);
  float8 d = (log(spot[i] / strike[i]) + (rate + 0.5f * (volatility * volatility)) * years[i]) / width;
  float8 first = normal(d), second = normal(d - width), discounted = strike[i] * exp(-rate * years[i]);
  price[i] = spot[i] * first - discounted * second;
  price[i + n / POINTS] = discounted * (1 - second) - spot[i] * (1 - first);
}
