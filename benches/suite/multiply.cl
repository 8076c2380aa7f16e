// Without a loop and a barrier of their own, PoCL keeps the tiles' addresses for each work-item, and gathers.
kernel void multiply(int n, int m, int l, global const float *restrict a, global const float *restrict b,
                     global float *restrict c) {
  local float left[16][16], right[16][16];
  size_t x = get_local_id(0), y = get_local_id(1), i = get_global_id(0), j = get_global_id(1);
  float total = 0;
  for (size_t first = 0; first < m; first += 16) {
    left[y][x] = a[i + (first + y) * n];
    right[y][x] = b[first + x + j * m];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma nounroll
    for (int part = 0; part < 16; part += 8) {
      barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
      for (int k = 0; k < 8; k++) total += left[part + k][get_local_id(0)] * right[get_local_id(1)][part + k];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[i + j * n] = total;
}
