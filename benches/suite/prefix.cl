// PoCL has no shuffles, so this is the work-efficient scan in local memory: rows of 16, then the rows' totals.
kernel void prefix(int n, int m, global const int *restrict a, global int *restrict sums) {
  local int tile[256], before[17];
  size_t me = get_local_id(0), mine = get_group_id(0) * n + me;
  if (me == 0) before[16] = 0;
  for (size_t first = 0; first < n; first += 256) {
    tile[me] = a[mine + first];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < 16)
      for (int k = 1; k < 16; k++) tile[16 * me + k] += tile[16 * me + k - 1];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me == 0) {
      before[0] = before[16];
      for (int row = 0; row < 16; row++) before[row + 1] = before[row] + tile[16 * row + 15];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[mine + first] = tile[me] + before[me / 16];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
