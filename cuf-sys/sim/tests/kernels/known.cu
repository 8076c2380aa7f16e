// Correct kernels. Each has a known result, and must draw no report.
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdio.h>

#define KERNEL extern "C" __global__ void
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
#define FULL 0xffffffffu

KERNEL saxpy(int n, float a, const float *__restrict__ x, float *y) {
  if (ID < n) y[ID] = a * x[ID] + y[ID];
}

KERNEL coordinates(int *out) {
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int id = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[id] = id;
}

KERNEL __launch_bounds__(256, 2) matmul(int n, const float *a, const float *b, float *c) {
  __shared__ float left[16][16], right[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int tile = 0; tile < n; tile += 16) {
    left[y][x] = a[row * n + tile + x];
    right[y][x] = b[(tile + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

KERNEL heat(int n, const double *old, double *next) {
  int i = ID, j = blockIdx.y * blockDim.y + threadIdx.y, at = j * n + i;
  bool edge = i == 0 || j == 0 || i == n - 1 || j == n - 1;
  next[at] = edge ? old[at] : 0.25 * (old[at - 1] + old[at + 1] + old[at - n] + old[at + n]);
}

KERNEL transpose_naive(int n, const float *in, float *out) {
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  out[x * n + y] = in[y * n + x];  // @naive_store
}

template <int PAD> __device__ void transpose_tile(int n, const float *in, float *out) {
  __shared__ float tile[32][32 + PAD];
  int x = threadIdx.x, y = threadIdx.y;
  tile[y][x] = in[(blockIdx.y * 32 + y) * n + blockIdx.x * 32 + x];
  __syncthreads();
  out[(blockIdx.x * 32 + y) * n + blockIdx.y * 32 + x] = tile[x][y];  // @tiled_store
}
KERNEL transpose_tiled(int n, const float *in, float *out) { transpose_tile<0>(n, in, out); }
KERNEL transpose_padded(int n, const float *in, float *out) { transpose_tile<1>(n, in, out); }

KERNEL sum_tree(const int *in, int *out) {
  extern __shared__ int partial[];
  partial[threadIdx.x] = in[ID];
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(out, partial[0]);
}

KERNEL sum_shuffle(const int *in, int *out) {
  double sum = in[ID];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(FULL, sum, step);
  if (threadIdx.x % 32 == 0) atomicAdd(out, (int)sum);
}

KERNEL sum_redux(const int *in, int *out) {
  int sum = __reduce_add_sync(FULL, in[ID]);
  if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

KERNEL sum_last_block(const int *in, int *out) {
  static __device__ unsigned finished;
  static __device__ int sums[64];
  __shared__ int sum;
  __shared__ bool last;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, in[ID]);
  __syncthreads();
  if (threadIdx.x == 0) {
    sums[blockIdx.x] = sum;
    __threadfence();
    last = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (last && threadIdx.x < gridDim.x) atomicAdd(out, sums[threadIdx.x]);
}

KERNEL sum_locked(const int *in, int *out) {
  static __device__ int lock;
  while (atomicCAS(&lock, 0, 1) != 0) {}
  __threadfence();
  *out += in[ID];
  __threadfence();
  atomicExch(&lock, 0);
}

KERNEL sum_locked_plainly(const int *in, int *out) {
  static __device__ int lock;
  for (int wait = 8; atomicCAS(&lock, 0, 1) == 1; wait *= 2) __nanosleep(wait & 255);
  *out += in[ID];
  __threadfence();
  lock = 0;
}

KERNEL sum_swapping(const int *in, int *out) {
  int seen = *out, expected;
  do {
    expected = seen;
    seen = atomicCAS(out, expected, expected + in[ID]);
  } while (seen != expected);
}

KERNEL sum_grid(const int *in, int *out) {
  static __device__ int values[1024];
  int n = gridDim.x * blockDim.x;
  values[ID] = in[ID];
  for (int half = n / 2; half > 0; half /= 2) {
    cooperative_groups::this_grid().sync();
    if (ID < half) values[ID] += values[ID + half];
  }
  if (ID == 0) *out = values[0];
}

// Each block waits for the next, which has not started, and reads what all later ones wrote.
KERNEL relay(int *out, volatile int *ready) {
  int sum = 1;
  if (blockIdx.x + 1 < gridDim.x) while (!ready[blockIdx.x + 1]) {}
  __threadfence();
  for (int later = blockIdx.x + 1; later < gridDim.x; later++) sum += out[later];
  out[blockIdx.x] = sum;
  __threadfence();
  ready[blockIdx.x] = 1;
}

KERNEL producer_consumer(int *out) {
  __shared__ int slot[32];
  int lane = threadIdx.x % 32;
  for (int round = 0; round < 4; round++) {
    if (threadIdx.x < 32) {
      slot[lane] = round * 32 + lane;
      asm volatile("bar.arrive 1, 64;" ::: "memory");
      asm volatile("bar.sync 2, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      out[round * 32 + 31 - lane] = slot[31 - lane];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}

KERNEL prefix_sum(const int *in, int *out) {
  int sum = in[ID];
  for (int step = 1; step < 8; step *= 2) {
    int below = __shfl_up_sync(FULL, sum, step, 8);
    if (threadIdx.x % 8 >= step) sum += below;
  }
  out[ID] = sum;
}

KERNEL bitonic(int *keys) {
  __shared__ int s[256];
  int i = threadIdx.x;
  s[i] = keys[i];
  for (int k = 2; k <= 256; k *= 2)
    for (int j = k / 2; j > 0; j /= 2) {
      __syncthreads();
      int other = i ^ j;
      if (other > i && (s[i] > s[other]) == ((i & k) == 0)) {
        int kept = s[i];
        s[i] = s[other];
        s[other] = kept;
      }
    }
  __syncthreads();
  keys[i] = s[i];
}

KERNEL histogram(const unsigned char *bytes, unsigned long long *bins) {
  __shared__ unsigned local[256];
  local[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&local[bytes[ID]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

KERNEL atomics(int *out, float *single, double *wide) {
  int i = ID;
  atomicMin(out, i - 50);
  atomicMax((unsigned *)out + 1, i - 1);
  atomicAnd(out + 2, ~(1 << i % 8));
  atomicOr(out + 3, 1 << i % 8);
  atomicXor(out + 4, i);
  atomicInc((unsigned *)out + 5, 6);
  atomicDec((unsigned *)out + 6, 6);
  atomicSub(out + 7, i);
  atomicAdd(single, 0.5f);
  atomicAdd(wide, 0.25);
}

KERNEL votes(unsigned *out) {
  int lane = threadIdx.x, same;
  if (lane >= 24) return;
  unsigned *mine = out + 8 * lane;
  mine[0] = __ballot_sync(FULL, lane % 3 == 0);
  mine[1] = __all_sync(FULL, lane < 24) + 2 * __any_sync(FULL, lane == 30) + 4 * __uni_sync(FULL, lane);
  mine[2] = __match_any_sync(FULL, lane / 4);
  mine[3] = __match_all_sync(FULL, 7ll, &same) + same;
  mine[4] = __shfl_xor_sync(FULL, lane, 5) + 100 * __shfl_sync(FULL, lane, 2, 4);
  mine[5] = __reduce_min_sync(FULL, lane - 9);
  mine[6] = __syncthreads_count(lane % 2) + 100 * __syncthreads_and(lane) + 1000 * __syncthreads_or(lane);
  // The halves come to one shuffle by different paths.
  if (lane % 2) mine[7] = __shfl_sync(FULL, 10 * lane, 2);
  else mine[7] = 1 + __shfl_sync(FULL, 1000 * lane, 3);
}

__device__ __noinline__ int collatz(unsigned long long n) {
  int steps = 0;
  for (; n != 1; steps++) {
    if (n % 2) { n = 3 * n + 1; continue; }
    n /= 2;
  }
  return steps;
}

KERNEL reconverge(unsigned *out) {
  int lane = threadIdx.x;
  unsigned *mine = out + 5 * lane;
  mine[0] = 0;
  if (__builtin_expect(lane % 4 == 0, 0)) mine[0] = __activemask();
  mine[1] = __activemask();
  int steps = 0;
  for (int i = 0; i < lane; i++) {
    if (i * i > 2 * lane) break;
    steps += collatz(i + lane);
  }
  mine[2] = __activemask();
  mine[3] = collatz(lane + 1);
  mine[4] = __activemask() + (steps < 0);
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL recursion(int *out) { out[ID] = fibonacci(ID % 16); }

struct Particle { char tag; double mass; short charge[3]; };
__device__ __noinline__ Particle heavier(Particle p, int by) {
  p.mass += by;
  p.charge[by % 3] -= p.tag;
  return p;
}
KERNEL aggregates(char offset, const __grid_constant__ Particle seed, int *out) {
  Particle p = heavier(seed, ID);
  const short *volatile charges = seed.charge;
  out[ID] = p.mass + p.charge[0] + offset + charges[ID % 3];
}

__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int square(int x) { return x * x; }
__device__ int (*functions[])(int) = {twice, square};
KERNEL function_pointers(int *out) { out[ID] = functions[ID % 2](ID); }

__constant__ int weights[4] = {1, -2, 3, -4};
__device__ int table[3] = {10, 20, 30};
__device__ int *middle = &table[1];
__device__ __noinline__ int fetch(const int *anywhere) { return *anywhere; }
KERNEL spaces(int *out) {
  __shared__ int shared[32];
  int local[8];
  for (int i = 0; i < 8; i++) local[i] = 100 * i;
  shared[ID] = 1000 * ID;
  out[ID] = fetch(&weights[ID % 4]) + fetch(middle) + fetch(&local[ID % 8]) + fetch(&shared[ID]);
}

KERNEL vectors(const float4 *in, double2 *out, const char4 *bytes) {
  float4 v = __ldg(in + ID);
  char4 b = bytes[ID];
  out[ID] = make_double2(v.x + v.y + b.x, v.z * v.w + b.w);
}

KERNEL stack_arrays(int *out) {
  int n = ID + 1, *values = (int *)alloca(n * sizeof(int)), sum = 0;
  for (int i = 0; i < n; i++) values[i] = i;
  for (int i = 0; i < n; i++) sum += fetch(values + i);
  out[ID] = sum;
}

KERNEL linked_list(int *out) {
  struct Node { Node *next; int value; } *head = nullptr;
  for (int i = 0; i <= ID; i++) head = new Node{head, i};
  for (out[ID] = 0; head;) {
    Node *done = head;
    out[ID] += head->value;
    head = head->next;
    delete done;
  }
  if (malloc(1 << 30)) out[ID] = -1;
}

KERNEL integers(const long long *in, long long *out) {
  long long a = in[2 * ID], b = in[2 * ID + 1], *mine = out + 16 * ID;
  int x = a, y = b;
  mine[0] = a / b;
  mine[1] = (unsigned long long)a % b;
  mine[2] = __mul64hi(a, b);
  mine[3] = __umulhi(x, y);
  mine[4] = __popcll(a) + 100 * __clz(x) + 10000 * __ffsll(b);
  mine[5] = __brevll(a);
  mine[6] = __funnelshift_l(x, y, a >> 40);
  mine[7] = __byte_perm(x, y, 0x5072);
  mine[8] = (short)x >> (y & 15);
  mine[9] = ((__int128)a * b + ((__int128)b << 50)) >> 40;
  mine[10] = min(x, y) + (long long)max((unsigned)x, (unsigned)y);
  mine[11] = __sad(x, y, 7);
  mine[12] = __mul24(x, y);
  mine[13] = __dp4a(x, y, 3);
  mine[14] = __vaddus4(x, y);
  mine[15] = x % 1000 + (unsigned char)y / 7;
}

KERNEL math_double(const double *in, double *out) {
  double x = in[ID], all[] = {sin(x), cos(1e9 * x), exp(x), log(x), pow(x, 2.5), atan(x), cbrt(x), fmod(1e10, x)};
  for (int i = 0; i < 8; i++) out[8 * ID + i] = all[i];
}

KERNEL math_single(const float *in, float *out) {
  float x = in[ID], all[] = {sinf(x), cosf(1e9f * x), expf(x), logf(x), powf(x, 2.5f), atanf(x), cbrtf(x), fmodf(1e10f, x)};
  for (int i = 0; i < 8; i++) out[8 * ID + i] = all[i];
}

KERNEL halves(float *out) {
  __half2 pair = __floats2half2_rn(ID, -0.5f * ID);
  pair = __hfma2(pair, __float2half2_rn(2), __float2half2_rn(1));
  float *mine = out + 4 * ID;
  mine[0] = __low2float(pair);
  mine[1] = __high2float(__hmax2(pair, __float2half2_rn(-8)));
  mine[2] = __high2float(__hgt2(pair, __float2half2_rn(-4)));
  mine[3] = __bfloat162float(__hmul(__float2bfloat16(ID), __float2bfloat16(3)));
}

KERNEL greet(int n) {
  if (ID == 1) printf("<%d %5.2f %s %llx %c %-4u|%%>\n", -n, 1.5 * n, "text", 1ll << 40, 'z', n);
}

// The operations and their order are those of rounding.c.
#define MODES(f, ...) f##rn(__VA_ARGS__), f##rz(__VA_ARGS__), f##rd(__VA_ARGS__), f##ru(__VA_ARGS__)
KERNEL rounding(const unsigned long long *in, unsigned long long *out) {
  in += 6 * ID;
  out += 64 * ID;
  double a = __longlong_as_double(in[0]), b = __longlong_as_double(in[1]), c = __longlong_as_double(in[2]);
  float x = __uint_as_float(in[3]), y = __uint_as_float(in[4]), z = __uint_as_float(in[5]);
  double wide[] = {MODES(__dadd_, a, c), MODES(__dmul_, a, b), MODES(__fma_, a, b, c), MODES(__ddiv_, a, b),
                   MODES(__dsqrt_, a), MODES(__ll2double_, in[0]),
                   MODES(__fsub_, x, z), MODES(__fmul_, x, y), MODES(__fmaf_, x, y, z), MODES(__fdiv_, x, y),
                   MODES(__fsqrt_, x), MODES(__ull2float_, in[1]), MODES(__double2float_, a),
                   MODES(__frcp_, y), MODES(__int2float_, in[3])};
  __half narrow[] = {MODES(__float2half_, x)};
  for (int i = 0; i < 64; i++) out[i] = __double_as_longlong(i < 60 ? wide[i] : __half2float(narrow[i - 60]));
}
