kernel void transposed(int n, int m, global const float *restrict a, global float *restrict b) {
  local float tile[32][33];
  size_t x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 32, top = get_group_id(1) * 32;
#pragma unroll
  for (int k = 0; k < 32; k += 8)
    if (left + x < n && top + y + k < m) tile[y + k][x] = a[left + x + (top + y + k) * n];
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int k = 0; k < 32; k += 8)
    if (top + x < m && left + y + k < n) b[top + x + (left + y + k) * m] = tile[x][y + k];
}
