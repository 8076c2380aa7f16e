// PoCL runs a loop's passes as vectors across the group only if the loop has a barrier.
kernel void nbody(int n, global const float *restrict x, global const float *restrict mass,
                  global float *restrict acceleration) {
  local float4 tile[256];
  size_t i = get_global_id(0), me = get_local_id(0);
  float hx = x[i], hy = x[i + n], hz = x[i + 2 * n], ax = 0, ay = 0, az = 0;
  for (size_t first = 0; first < n; first += 256) {
    tile[me] = (float4)(x[first + me], x[first + me + n], x[first + me + 2 * n], mass[first + me]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < 256; j++) {
      barrier(CLK_LOCAL_MEM_FENCE);
      float4 other = tile[j];
      float dx = other.x - hx, dy = other.y - hy, dz = other.z - hz;
      float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f), pull = other.w * (inverse * inverse * inverse);
      ax += pull * dx, ay += pull * dy, az += pull * dz;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  acceleration[i] = ax, acceleration[i + n] = ay, acceleration[i + 2 * n] = az;
}
