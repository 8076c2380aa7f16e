// On a processor it is best to give each group one work-item and a stretch of its own.
kernel void inner(int n, global const double *restrict x, global const double *restrict y,
                 global double *restrict partial, global double *total) {
  size_t groups = get_global_size(0), each = ((n + groups - 1) / groups + 15) / 16 * 16;
  size_t i = get_global_id(0) * each, end = min(i + each, (size_t)n);
  double16 sums = 0;
  for (; i + 16 <= end; i += 16) sums += vload16(0, x + i) * vload16(0, y + i);
  double4 four = sums.lo.lo + sums.lo.hi + sums.hi.lo + sums.hi.hi;
  double sum = four.x + four.y + four.z + four.w;
  for (; i < end; i++) sum += x[i] * y[i];
  partial[get_global_id(0)] = sum;
}

kernel void finish(int blocks, global const double *restrict partial, global double *restrict total) {
  double sum = 0;
  for (int i = 0; i < blocks; i++) sum += partial[i];
  *total = sum;
}
