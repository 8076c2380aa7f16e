/* What compiled host code and the CUDA side of the runtime share. src/generated.rs has bindgen's output for it. */
#ifndef CUF_CUDA_H
#define CUF_CUDA_H

#include "cuf.h"
#include "cuf_host.h"

/*
 * Tables. The compiler writes them into its objects, and bindings and host code name them by symbol,
 * so each kernel and variable has one identity. The runtime's `image` module says what each field means.
 */

/** Adjacent values: for text, bytes of UTF-8 with no terminator. `first` is not null. */
typedef struct CufList {
  const void *first;
  uint64_t count;
} CufList;

/** A module's code for one GPU architecture and all later ones. */
typedef struct CufPtx {
  uint32_t arch;
  uint32_t driver;
  CufList text;
} CufPtx;

/** A place in device code where something can go wrong. */
typedef struct CufSite {
  /** A `CufFaultKind`. */
  uint32_t kind;
  uint32_t line;
  CufList file;
  CufList name;
  CufList message;
} CufSite;

/** What a `CufVariable` is. */
typedef enum CufVariableKind { CUF_VARIABLE_DEVICE, CUF_VARIABLE_CONSTANT, CUF_VARIABLE_MANAGED } CufVariableKind;

/** A variable with static storage that kernels can reach. */
typedef struct CufVariable {
  CufList name;
  CufList symbol;
  /** A `CufVariableKind`. */
  uint32_t kind;
  uint64_t bytes;
  CufList initial;
  /** The host variable that it is a copy of, or null. */
  const void *host;
} CufVariable;

/** Kernels that were linked together. */
typedef struct CufModule {
  CufList name;
  /** Of `CufPtx`. */
  CufList ptx;
  /** Of `CufSite`. */
  CufList sites;
  /** Of addresses of `CufVariable`. */
  CufList variables;
} CufModule;

/** A kernel as native code. */
typedef struct CufNative {
  CufCpuEntry run;
  uint32_t lanes;
  uint64_t frame_bytes;
} CufNative;

/** Starts a `CufKernel`, which tells one from a host procedure. */
#define CUF_KERNEL_MAGIC 0x6b667563

/** A kernel. In host code, the address of this is the address of the kernel. */
typedef struct CufKernel {
  uint32_t magic;
  CufList name;
  const CufModule *module;
  CufList entry;
  CufList proved_entry;
  /** Of `uint32_t`, as are `reads` and `writes`. */
  CufList offsets;
  uint32_t param_bytes;
  CufLaunchCheck check;
  /** Null if there is no `proved_entry`. */
  CufProof proof;
  CufNative narrow;
  const CufNative *wide;
  uint32_t static_shared;
  uint32_t max_threads;
  uint32_t cluster[3];
  _Bool uses_stack;
  _Bool prints;
  _Bool cooperative;
  CufList reads;
  CufList writes;
  /** What the CPU runs instead, with the same parameters and a block for each part of the work. Or null. */
  const struct CufKernel *twin;
} CufKernel;

/*
 * Memory. Everything below acts on the calling thread's current device, and can raise a fault as
 * `cuf_host.h` describes. A function that waits also raises the fault of any kernel that has had one.
 */

/** Allocates by a `CufAllocator` other than the host's. Null when out of memory. */
void *cuf_cuda_allocate(int64_t bytes, uint32_t allocator);

/** Frees, once no kernel can be using the memory. It ignores null, and memory that `cudaDeviceReset` has freed. */
void cuf_cuda_free(void *address, uint32_t allocator);

/** Lets one more allocatable hold an address that it did not allocate. One free of that address then does nothing. */
void cuf_cuda_share(void *address);

/** The address of a variable on the current device. A managed one has the same on all. Null after a fault. */
void *cuf_cuda_variable(const CufVariable *variable);

/* Streams. A stream is the value of an `integer(cuda_stream_kind)`. */

/** The stream of a statement that names none: what `cudaforSetDefaultStream` chose. */
#define CUF_NO_STREAM -1

/** The stream that the allocation at an address is bound to, or `CUF_NO_STREAM`. */
int64_t cuf_cuda_stream_of(const void *address);

/** Binds the allocation at an address to a stream, as `allocate` with `stream=` does. */
void cuf_cuda_bind_stream(const void *address, int64_t stream, const char *file, uint32_t line);

/** Waits for a stream. */
void cuf_cuda_wait(int64_t stream, const char *file, uint32_t line);

/**
 * Device memory for the next work on a stream, aligned to 64. It starts as zeros, and keeps what that
 * work leaves in it until more bytes are asked for. Null after a fault.
 */
void *cuf_cuda_scratch(int64_t bytes, int64_t stream, const char *file, uint32_t line);

/* Transfers. They follow earlier work, and wait unless both sides are in device memory. */

/**
 * Copies between arrays of one shape and element size, or fills `to` if `from` has rank 0. The two may
 * overlap. Each one's `CufAllocator` says where it is: the device's, for constant memory too.
 */
void cuf_cuda_transfer(const CufDescriptor *to, const CufDescriptor *from, const char *file, uint32_t line);

/** Copies adjacent bytes, wherever they are, and waits. */
void cuf_cuda_copy(void *to, const void *from, int64_t bytes, int64_t stream, const char *file, uint32_t line);

/* Launches */

/** Gives memory that both the host and kernels can reach, aligned to 8, or null. */
typedef void *(*CufDescriptorAllocate)(uint64_t bytes, const char *file, uint32_t line);
/** Takes that memory back, once no kernel uses it. */
typedef void (*CufDescriptorFree)(void *address, const char *file, uint32_t line);

/** The default `CufDescriptorAllocate`, which takes managed memory from a pool. */
void *cuf_cuda_descriptor_allocate(uint64_t bytes, const char *file, uint32_t line);
/** The default `CufDescriptorFree`. */
void cuf_cuda_descriptor_free(void *address, const char *file, uint32_t line);

/** What a `CufLoan` is of. */
typedef enum CufLoanKind {
  /** A descriptor, which the kernel must not change. */
  CUF_LOAN_DESCRIPTOR,
  /** Data with descriptors in it, which is only read. It is not copied if it is in managed memory. */
  CUF_LOAN_READ,
  /** The same, but if it is copied, the launch waits for the kernel and copies it back. */
  CUF_LOAN_WRITTEN
} CufLoanKind;

/**
 * A parameter that is an address that the host can follow. Unless it is null, the kernel gets that of a copy
 * from the descriptor allocator.
 */
typedef struct CufLoan {
  /** Where the address is in the packed parameters. */
  int64_t offset;
  int64_t bytes;
  /** A `CufLoanKind`. */
  int64_t kind;
} CufLoan;

/** The flags of a launch. */
typedef enum CufLaunchFlag {
  /** Every assumed-shape argument has adjacent elements in dimension 1. */
  CUF_LAUNCH_UNIT_STRIDES = 1,
  /** The grid is `*`: as many blocks as can be resident. */
  CUF_LAUNCH_RESIDENT = 2,
  /** The program did not choose the shape and cannot ask about it, so a failure is a fault. */
  CUF_LAUNCH_MUST_START = 4
} CufLaunchFlag;

/** What stands between the chevrons, and the arguments. */
typedef struct CufLaunch {
  int64_t grid[3];
  int64_t block[3];
  int64_t shared_bytes;
  int64_t stream;
  /** A sum of `CufLaunchFlag`. */
  int64_t flags;
  /** For a kernel with a twin, the most parts that the work is worth dividing into. */
  int64_t parts;
  /** As `CufHeader` describes, aligned to 16. The runtime fills in the header, and changes what is lent. */
  void *params;
  int64_t param_bytes;
  const CufLoan *loans;
  int64_t loan_count;
  /** Set if there are loans. */
  CufDescriptorAllocate allocate;
  CufDescriptorFree free;
} CufLaunch;

/** Queues a kernel. A launch that cannot start sets the thread's last error. */
void cuf_cuda_launch(const CufKernel *kernel, const CufLaunch *launch, const char *file, uint32_t line);

/** How many blocks of a kernel the device holds at once: at least 1. */
int64_t cuf_cuda_resident_blocks(const CufKernel *kernel, int64_t threads, int64_t shared_bytes, const char *file, uint32_t line);

/*
 * MPI. `cuf_mpi_call(function, name, names, words, count, services, file, line)` calls one of MPI's Fortran
 * routines with `count` words for arguments. `names` has the standard's name for each, with spaces between, and
 * `services` is that subroutine of the built-in module `cuf_mpi`.
 */

/* Counters, with which a program can see what its statements cost. */

/** What a thread has asked of the runtime. */
typedef enum CufCounter {
  /** Of device, managed, unified or pinned memory. */
  CUF_COUNT_ALLOCATIONS,
  CUF_COUNT_FREES,
  /** Calls of the descriptor allocator, whichever it is. */
  CUF_COUNT_DESCRIPTOR_ALLOCATIONS,
  CUF_COUNT_DESCRIPTOR_FREES,
  /** Blocks of memory that the default descriptor allocator has taken for its pool. */
  CUF_COUNT_POOL_BLOCKS,
  CUF_COUNT_LAUNCHES,
  /** Flat, pitched or strided copies and fills. One transfer makes at most four. */
  CUF_COUNT_COPIES
} CufCounter;

/** The value of a `CufCounter` for the calling thread, or -1 if there is no such counter. */
int64_t cuf_cuda_count(uint32_t counter);

/*
 * Each routine of the modules `cudafor` and `nvtx` is `cuf_` and its name in lower case, called as the
 * module's interface says, with the file and line last.
 */

#endif
