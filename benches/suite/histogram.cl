// The barrier in the loop makes the group read neighbouring values together.
kernel void histogram(int n, global const float *restrict x, global int *restrict counts) {
  local int own[256];
  own[get_local_id(0)] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (size_t first = 0; first < n; first += get_global_size(0)) {
    size_t i = first + get_global_id(0);
    if (i < n) atomic_inc(&own[(int)(x[i] * 256)]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&counts[get_local_id(0)], own[get_local_id(0)]);
}
