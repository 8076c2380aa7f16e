// Each kernel has a fault that `planted` switches on. Without it the kernel is the silent twin.
// A comment of the form "@name" marks a line that the report must give.
#include <assert.h>

#define KERNEL(name) extern "C" __global__ void name(int planted, int *data, int *fresh)
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
#define FULL 0xffffffffu

KERNEL(overrun) { data[ID + planted] = 1; }  // @overrun

KERNEL(shared_overrun) {
  __shared__ int first[64], second[64];
  second[threadIdx.x] = threadIdx.x;
  first[threadIdx.x + planted] = threadIdx.x;  // @shared_overrun
  __syncthreads();
  data[ID] = first[63 - threadIdx.x] + second[63 - threadIdx.x];
}

KERNEL(local_overrun) {
  volatile int local[8];
  local[threadIdx.x % 8 + 64 * planted] = 1;  // @local_overrun
}

KERNEL(misaligned) { fresh[ID] = *(int *)((char *)data + 2 * planted); }  // @misaligned

KERNEL(after_free) {
  volatile int *mine = (int *)malloc(4);
  if (planted) free((void *)mine);
  *mine = 1;  // @after_free
  free((void *)mine);
}

__device__ __noinline__ int depth(int n) { return n ? depth(n - 1) ^ depth(0) + n : 0; }  // @stack_overflow
KERNEL(stack_overflow) { data[ID] = depth(planted ? 100000 : 4); }

__device__ __noinline__ void clear(int *element) { *element = 0; }  // @in_callee
KERNEL(in_callee) { clear(data + ID - planted); }                   // @in_callee_too

KERNEL(assertion) { assert(!planted); }  // @assertion

KERNEL(unset_branch) {
  if (!planted) fresh[ID] = ID % 2;
  __syncthreads();
  if (fresh[ID]) atomicAdd(data, 1);  // @unset_branch
}

KERNEL(unset_address) {
  __shared__ int index[64];
  if (threadIdx.x >= planted) index[threadIdx.x] = threadIdx.x;
  __syncthreads();
  fresh[ID] = data[index[63 - threadIdx.x] % 64u];  // @unset_address
}

KERNEL(unset_result) {
  __shared__ int sums[64];
  if (!planted) sums[threadIdx.x] = 0;
  __syncthreads();
  int sum = sums[63 - threadIdx.x] + 1;  // @unset_result_too
  data[ID] = sum;                        // @unset_result
}

// The product becomes a shift.
KERNEL(unset_product) { data[ID] = 4 * (planted ? fresh : data)[ID]; }  // @unset_product

KERNEL(unset_sum) { atomicAdd(planted ? fresh : data, 1); }  // @unset_sum

// Copying padding is harmless, and so is a load whose value is not chosen.
KERNEL(unset_padding) {
  struct __align__(8) Padded { short value; int other; };
  __shared__ Padded records[64];
  records[threadIdx.x].value = 1;
  records[threadIdx.x].other = 2;
  __syncthreads();
  long long whole = *(volatile long long *)&records[63 - threadIdx.x];
  if (ID < 32) ((long long *)fresh)[ID] = whole;
  int speculated = *(volatile int *)&fresh[127];
  data[ID] = (planted > 1 ? speculated : 3) + (short)(whole >> 16 * planted);  // @unset_padding
}

KERNEL(shuffle_from_nobody) {
  if (planted && threadIdx.x % 32 == 31) return;
  data[ID] = 1 + __shfl_down_sync(FULL, ID, 1);  // @shuffle_from_nobody
}

KERNEL(read_after_write) {
  __shared__ int s[64];
  s[threadIdx.x] = 0;
  __syncthreads();
  s[threadIdx.x] = ID + 1;  // @read_after_write_too
  if (!planted) __syncthreads();
  if (threadIdx.x >= 32) data[ID] = s[threadIdx.x - 32];  // @read_after_write
}

KERNEL(write_after_read) {
  __shared__ int s[64];
  s[threadIdx.x] = ID;
  __syncthreads();
  data[ID] = s[63 - threadIdx.x];  // @write_after_read_too
  if (!planted) __syncthreads();
  if (threadIdx.x >= 32) s[threadIdx.x] = -1;  // @write_after_read
}

KERNEL(within_warp) {
  __shared__ int s[64];
  s[threadIdx.x] = ID;  // @within_warp_too
  __syncwarp(threadIdx.x % 32 < 16 ? 0xffff : 0xffff0000);
  data[ID] = s[threadIdx.x ^ (planted ? 16 : 8)];  // @within_warp
}

KERNEL(different_values) { *data = 7 + planted * blockIdx.x; }  // @different_values

KERNEL(same_byte) { ((char *)data)[ID >> planted] = ID + 1; }  // @same_byte

KERNEL(lost_update) {
  if (planted) *data += 1;  // @lost_update
  else atomicAdd(data, 1);
}

KERNEL(early_tally) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 1);
  if (!planted) __syncthreads();
  data[ID] = count;  // @early_tally
}

KERNEL(weak_fence) {
  if (ID == 0) {
    data[1] = 42;  // @weak_fence_too
    if (planted) __threadfence_block();
    else __threadfence();
    atomicExch(data, 1);
  } else if (ID == 64) {
    while (atomicAdd(data, 0) == 0) {}
    __threadfence();
    data[2] = data[1];  // @weak_fence
  }
}

KERNEL(wrong_lock) {
  int *lock = data + 1 + planted * blockIdx.x;
  while (atomicCAS(lock, 0, 1)) {}
  __threadfence();
  *data += 1;  // @wrong_lock
  __threadfence();
  atomicExch(lock, 0);
}

KERNEL(partial_barrier) {
  if (threadIdx.x < 64 - 32 * planted) __syncthreads();  // @partial_barrier
  data[ID] = 1;
  __syncthreads();  // @partial_barrier_too
}

KERNEL(deadlock) {
  if (threadIdx.x < 16) __syncwarp(planted ? FULL : 0xffff);  // @deadlock
  __syncthreads();                                            // @deadlock_too
}

KERNEL(outside_mask) { data[ID] = __ballot_sync(FULL << planted, 1); }  // @outside_mask

KERNEL(endless_spin) {
  if (ID == 127 && !planted) atomicExch(data, 1);
  while (*(volatile int *)data == 0) {}  // @endless_spin
}
