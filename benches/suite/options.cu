__device__ float normal(float d) {
  float k = 1 / (1 + 0.2316419f * fabsf(d));
  float tail = 0.39894228f * expf(-0.5f * d * d) * k *
               (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  return d > 0 ? 1 - tail : tail;
}

extern "C" __global__ void options(int n, float rate, float volatility, const float *__restrict__ spot,
                                   const float *__restrict__ strike, const float *__restrict__ years,
                                   float *__restrict__ price) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float width = volatility * sqrtf(years[i]);
  float d = (logf(spot[i] / strike[i]) + (rate + 0.5f * (volatility * volatility)) * years[i]) / width;
  float first = normal(d), second = normal(d - width), discounted = strike[i] * expf(-rate * years[i]);
  price[i] = spot[i] * first - discounted * second;
  price[i + n] = discounted * (1 - second) - spot[i] * (1 - first);
}
