/* What compiled code and the runtime share. src/generated.rs is bindgen's output for this file. */
#ifndef CUF_H
#define CUF_H

#include <stdint.h>

/** Three extents or three indices. */
typedef struct CufDim3 {
  uint32_t x, y, z;
} CufDim3;

/* Faults */

/** How many run-time values a fault carries. */
#define CUF_FAULT_VALUES 3

/**
 * The first fault on a stream. On a GPU it lives in mapped pinned memory.
 *
 * A faulting thread swaps `state` from 0 to 1 and, if it won, fills in the rest. The runtime reads
 * the rest only once the stream is idle, and then clears `state`.
 */
typedef struct CufRecord {
  uint32_t state;
  /** Index into the site table of the module that `origin` names. */
  uint32_t site;
  /** A copy of `CufHeader::origin`. */
  uint64_t origin;
  /** What the site's message calls `{0}`, `{1}` and `{2}`. */
  int64_t values[CUF_FAULT_VALUES];
  /** `threadIdx`, from 1. */
  CufDim3 thread;
  /** `blockIdx`, from 1. */
  CufDim3 block;
} CufRecord;

/* Printing */

/** What a `CufItem` holds. */
typedef enum CufItemTag {
  /** Starts the output of one statement. `bits` counts its items, this one included. If `size` is 1, the first text is its format. */
  CUF_ITEM_LINE = 1,
  /** `bits` is the value, sign-extended. */
  CUF_ITEM_INTEGER,
  /** `bits` is the value as a double. */
  CUF_ITEM_REAL,
  /** `bits` is the real part as a double. A `CUF_ITEM_REAL` with the imaginary part follows. */
  CUF_ITEM_COMPLEX,
  /** `bits` is 0 or 1. */
  CUF_ITEM_LOGICAL,
  /** The low `size` bytes of `bits` are text. */
  CUF_ITEM_TEXT,
  /** The same, for the rest of a text of more than 8 bytes. */
  CUF_ITEM_MORE_TEXT
} CufItemTag;

/** One value of a `print` statement. */
typedef struct CufItem {
  /** A `CufItemTag`. */
  uint32_t tag;
  /** The Fortran kind, or the length of a text. */
  uint32_t size;
  uint64_t bits;
} CufItem;

/**
 * A stream's output, in device memory: this header, then `capacity` items.
 *
 * A statement adds its item count to `used` atomically. If its items fit it writes them; otherwise
 * it writes nothing but adds 1 to `lost`. The runtime hands over zeroed items, formats them when
 * the stream is next waited for, and skips any that still have a zero tag.
 */
typedef struct CufLog {
  uint64_t used;
  uint64_t capacity;
  uint64_t lost;
  uint64_t reserved;
} CufLog;

/* Launches */

/**
 * The first parameter of every kernel. The Fortran arguments follow, in order:
 *
 * - `value`: the value; if `optional`, then a byte that is 1 when present
 * - scalar by reference: its address
 * - allocatable or pointer: the address of its descriptor
 * - explicit shape or assumed size: its address, then its length in elements (int64)
 * - assumed shape: its address, then for each dimension the extent and the stride in bytes (int64)
 *
 * An address is null only for an absent optional argument.
 */
typedef struct CufHeader {
  CufRecord *record;
  /** Null unless the kernel prints. */
  CufLog *log;
  /** Null unless the launch is cooperative: a word that starts as 0, and whose low 31 bits are 0 while no block waits. */
  uint32_t *grid_barrier;
  /** The runtime's name for the kernel's module. Compiled code only copies it. */
  uint64_t origin;
  /** Dynamic shared memory for each block. */
  uint32_t shared_bytes;
  /** Each thread's budget for recursion and run-time-sized locals; a multiple of 16. */
  uint32_t stack_bytes;
} CufHeader;

/* The CPU device */

/** The most threads in a block. */
#define CUF_MAX_THREADS 1024
/** The alignment of `CufBlock::shared`, `frames` and `stacks`. */
#define CUF_BLOCK_ALIGN 64
/** How many low bits of `CufCohort::point` hold its `CufWait`. */
#define CUF_WAIT_BITS 8

/**
 * Why a cohort stopped. "In" and "out" are the thread's entries in `CufExchange`.
 *
 * Barriers wait for every thread of the block that has not returned. From `CUF_WAIT_CONVERGE` on,
 * the wait is within a warp: 32 threads in a row, counting with x fastest. There `mask` names the
 * lanes that take part, less those that have returned or do not exist. A zero `mask` means "the
 * lanes that are here together": once no lane of the warp can run, those at the lowest `point` go.
 */
typedef enum CufWait {
  /** A cohort that has not run yet. Its whole `point` is 0. */
  CUF_WAIT_START,
  /** Can go on at once, but lets every other cohort have a turn first: it may be spinning. */
  CUF_WAIT_YIELD,
  CUF_WAIT_BARRIER,
  /** In: `value` 0 or 1. Out: 1 if all were 1. */
  CUF_WAIT_BARRIER_AND,
  /** In: `value` 0 or 1. Out: 1 if any was 1. */
  CUF_WAIT_BARRIER_OR,
  /** In: `value` 0 or 1. Out: how many were 1. */
  CUF_WAIT_BARRIER_COUNT,
  /** A barrier of all the blocks of the cluster. */
  CUF_WAIT_CLUSTER,
  /** In: `mask`. Out: the lanes that took part. `syncwarp`, `activemask` and the end of a loop. */
  CUF_WAIT_CONVERGE,
  /** In: `mask`, `value` 0 or 1. Out: 1 if all were 1. */
  CUF_WAIT_ALL,
  /** In: `mask`, `value` 0 or 1. Out: 1 if any was 1. */
  CUF_WAIT_ANY,
  /** In: `mask`, `value` 0 or 1. Out: the lanes where it was 1. */
  CUF_WAIT_BALLOT,
  /** In: `mask`, `value`. Out: the lanes with the same value. */
  CUF_WAIT_MATCH_ANY,
  /** In: `mask`, `value`. Out: the lanes that took part if all values agree, else 0. */
  CUF_WAIT_MATCH_ALL,
  /**
   * In: `mask`, `value`, and `lane` and `clamp` as the operands b and c of PTX's `shfl.sync.idx`.
   * Out: the source lane's value, or the thread's own if that lane takes no part.
   */
  CUF_WAIT_SHUFFLE,
  /** As `CUF_WAIT_SHUFFLE`, for `shfl.sync.up`. */
  CUF_WAIT_SHUFFLE_UP,
  /** As `CUF_WAIT_SHUFFLE`, for `shfl.sync.down`. */
  CUF_WAIT_SHUFFLE_DOWN,
  /** As `CUF_WAIT_SHUFFLE`, for `shfl.sync.bfly`. */
  CUF_WAIT_SHUFFLE_XOR
} CufWait;

/**
 * Threads of one group that stopped together and go on together, as the lanes of one vector.
 *
 * A group is as many consecutive threads of one row (one y and z) as the entry has lanes; the last
 * group of a row may be partial. Cohorts split, but never merge: the runtime must not alter one.
 */
typedef struct CufCohort {
  /** Where it goes on: a `CufWait` in the low bits, and above them a number in program order. */
  uint32_t point;
  /** Which lanes of the group it holds. Never 0. */
  uint32_t lanes;
  /** The group's number in the block, from 0. */
  uint32_t group;
  /** The number in the block of the group's lane 0, from 0, with x fastest. */
  uint32_t first;
  /** `threadIdx` of the group's lane 0, from 0. */
  CufDim3 thread;
  /** The index in the module's site table of the statement that it stopped at. */
  uint32_t site;
} CufCohort;

/** Operands and results of barriers and warp operations, by thread number. */
typedef struct CufExchange {
  /** An operand going in, and the result coming out. */
  uint64_t value[CUF_MAX_THREADS];
  uint32_t mask[CUF_MAX_THREADS];
  uint32_t lane[CUF_MAX_THREADS];
  uint32_t clamp[CUF_MAX_THREADS];
} CufExchange;

/** The block that a worker is running. All its memory is initialized, though to any values. */
typedef struct CufBlock {
  CufDim3 grid_dim;
  CufDim3 block_dim;
  /** `blockIdx`, from 0. */
  CufDim3 index;
  /** The kernel's static shared memory, rounded up to `CUF_BLOCK_ALIGN`, then the dynamic. */
  uint8_t *shared;
  /** The entry's frame size for each group. */
  uint8_t *frames;
  /** `CufHeader::stack_bytes` for each thread, if the kernel uses a stack. */
  uint8_t *stacks;
  CufExchange *exchange;
  /** The address of each of the module's variables, in the order of its table. */
  uint8_t *const *variables;
  /** The blocks of its cluster. */
  CufDim3 cluster_dim;
  /** `shared` of the cluster's first block. */
  uint8_t *cluster_shared;
  /** How far apart `shared` of one block of the cluster is from the next's. Never 0. */
  uint64_t cluster_stride;
} CufBlock;

/**
 * Runs each of `count` ready cohorts, at least one, until its threads have returned or must wait.
 *
 * `params` is the packed parameters, aligned to 16. `waiting` has room for a cohort for each thread
 * in `ready`. Returns how many it wrote there, or -1 if the block must be abandoned because the
 * record holds a fault.
 */
typedef int32_t (*CufCpuEntry)(const uint8_t *params, const CufBlock *block, const CufCohort *ready,
                               uint32_t count, CufCohort *waiting);

/**
 * Runs the checks that depend only on a launch's parameters and shape, for any device.
 *
 * It reads only `grid_dim` and `block_dim` of `block`, and follows no address in `params`. Returns
 * 0, or 1 having set `site` and `values` in `record`.
 */
typedef int32_t (*CufLaunchCheck)(const uint8_t *params, const CufBlock *block, CufRecord *record);

/** The most parameters that a `CufProof` derives. */
#define CUF_MAX_DERIVED 256

/**
 * Tests whether a launch on a GPU may run a kernel's proved entry. It reads what a `CufLaunchCheck` does,
 * and through `CufBlock::variables` the host variables that the module has copies of.
 *
 * Returns -1 if not. Otherwise it returns how many more parameters that entry takes, having put each at
 * the start of an element of `derived`.
 */
typedef int32_t (*CufProof)(const uint8_t *params, const CufBlock *block, uint64_t *derived);

#endif
