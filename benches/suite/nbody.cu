extern "C" __global__ void nbody(int n, const float *__restrict__ x, const float *__restrict__ mass,
                                 float *__restrict__ acceleration) {
  __shared__ float4 tile[256];
  int i = blockIdx.x * 256 + threadIdx.x;
  float3 here = {x[i], x[i + n], x[i + 2 * n]}, total = {0, 0, 0};
  for (int first = 0; first < n; first += 256) {
    int mine = first + threadIdx.x;
    tile[threadIdx.x] = {x[mine], x[mine + n], x[mine + 2 * n], mass[mine]};
    __syncthreads();
#pragma unroll 16
    for (int j = 0; j < 256; j++) {
      float4 other = tile[j];
      float dx = other.x - here.x, dy = other.y - here.y, dz = other.z - here.z;
      float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), pull = other.w * (inverse * inverse * inverse);
      total.x += pull * dx, total.y += pull * dy, total.z += pull * dz;
    }
    __syncthreads();
  }
  acceleration[i] = total.x, acceleration[i + n] = total.y, acceleration[i + 2 * n] = total.z;
}
