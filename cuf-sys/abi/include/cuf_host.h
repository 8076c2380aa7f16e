/* What compiled host code and the Fortran runtime share. src/generated.rs has bindgen's output for it. */
#ifndef CUF_HOST_H
#define CUF_HOST_H

#include <stdint.h>

/* Descriptors. The layout and the codes are flang's, so C and flang code can read them. */

#define CUF_DESCRIPTOR_VERSION 20240719
/** The most dimensions of an array. */
#define CUF_MAX_RANK 15
/** The bit of `CufDescriptor::extra` that says that a `CufAddendum` follows the dimensions. */
#define CUF_HAS_ADDENDUM 1
/** How far up `CufDescriptor::extra` its three bits of `CufAllocator` lie. */
#define CUF_ALLOCATOR_SHIFT 1
/** The bit of `CufDescriptor::extra` that says that device code allocated an allocatable, from the device's heap. */
#define CUF_ON_DEVICE_HEAP 16

/** The type of an element. */
typedef enum CufTypeCode {
  CUF_TYPE_OTHER = -1,
  CUF_TYPE_INTEGER1 = 7,
  CUF_TYPE_INTEGER2 = 8,
  CUF_TYPE_INTEGER4 = 9,
  CUF_TYPE_INTEGER8 = 10,
  CUF_TYPE_LOGICAL2 = 13,
  CUF_TYPE_LOGICAL4 = 14,
  CUF_TYPE_LOGICAL8 = 15,
  CUF_TYPE_REAL2 = 25,
  CUF_TYPE_REAL4 = 27,
  CUF_TYPE_REAL8 = 28,
  CUF_TYPE_COMPLEX4 = 34,
  CUF_TYPE_COMPLEX8 = 35,
  CUF_TYPE_LOGICAL1 = 39,
  CUF_TYPE_CHARACTER = 40,
  CUF_TYPE_C_POINTER = 41,
  CUF_TYPE_DERIVED = 42
} CufTypeCode;

/** What a descriptor describes. */
typedef enum CufAttribute {
  CUF_ATTRIBUTE_OTHER,
  CUF_ATTRIBUTE_POINTER,
  CUF_ATTRIBUTE_ALLOCATABLE
} CufAttribute;

/** The memory that an allocatable or a pointer is allocated in. */
typedef enum CufAllocator {
  CUF_ALLOCATOR_HOST,
  CUF_ALLOCATOR_PINNED,
  CUF_ALLOCATOR_DEVICE,
  CUF_ALLOCATOR_MANAGED,
  CUF_ALLOCATOR_UNIFIED
} CufAllocator;

/** The start of a descriptor. A `CufBounds` follows for each dimension, and then any `CufAddendum`. */
typedef struct CufDescriptor {
  /** The first element. Null when unallocated or disassociated. */
  void *base;
  /** The bytes in an element, which for text is its length. */
  uint64_t element_bytes;
  int32_t version;
  uint8_t rank;
  /** A `CufTypeCode`. */
  int8_t code;
  /** A `CufAttribute`. */
  uint8_t attribute;
  uint8_t extra;
} CufDescriptor;

/** One dimension of a descriptor. */
typedef struct CufBounds {
  int64_t lower;
  /** Not negative, except for -1 in the last dimension of an assumed-size array. */
  int64_t extent;
  /** In bytes. */
  int64_t stride;
} CufBounds;

/** A dynamic type. The address of each type-bound procedure follows it. */
typedef struct CufType {
  /** The size of a value, or 1 for text. */
  uint64_t bytes;
  /** A `CufTypeCode`. */
  int64_t code;
  /** The type that it extends, or null. */
  const struct CufType *parent;
  /** Gives fresh memory its default value. */
  void (*initialize)(void *value);
  /** Gives a copy of a value's bytes its own copy of each allocatable component. */
  void (*detach)(void *value);
  /** Frees the allocatable components of some values, having finalized them unless `finalize` is 0. */
  void (*destroy)(CufDescriptor *values, int32_t finalize);
} CufType;

/** Ends the descriptor of anything whose declared type is derived, `class(*)` or `type(*)`. */
typedef struct CufAddendum {
  /** The dynamic type of something polymorphic. Otherwise it may be null. */
  const CufType *dynamic;
  int64_t reserved;
} CufAddendum;

/*
 * Faults.
 *
 * A fault prints its message, flushes every unit and ends the process, unless a binding is running
 * on the thread. Then the first one is recorded for that thread, and the function that raised it
 * returns. Compiled code that a binding can reach asks after each call whether there is one, and
 * if so returns through each frame's clean-up. The same goes for `stop`, and for a function below
 * that takes a file and a line.
 */

/** Which check failed: the runtime's `FaultKind`. */
typedef enum CufFaultKind {
  CUF_FAULT_BOUNDS = 1,
  CUF_FAULT_ARRAY_SIZE,
  CUF_FAULT_SHAPE,
  CUF_FAULT_SHARED_MEMORY,
  CUF_FAULT_DIVISION_BY_ZERO,
  CUF_FAULT_OVERFLOW,
  CUF_FAULT_ABSENT,
  CUF_FAULT_NOT_CONTIGUOUS,
  CUF_FAULT_ZERO_STEP,
  CUF_FAULT_STACK,
  CUF_FAULT_STOP,
  CUF_FAULT_DEADLOCK,
  CUF_FAULT_ALLOCATION,
  CUF_FAULT_OUT_OF_MEMORY,
  CUF_FAULT_ARGUMENT,
  CUF_FAULT_IO,
  CUF_FAULT_CUDA
} CufFaultKind;

/** How many threads have a recorded fault. While it is 0 nobody need call `cuf_faulted`. */
extern uint32_t cuf_faults;

/** Whether this thread has a recorded fault. */
int32_t cuf_faulted(void);

/**
 * Raises a fault. `what` is a byte of `CufFaultKind`, then the variable's name and the message, each
 * ending in NUL. In the message `{0}`, `{1}` and `{2}` stand for the values, and `{{` for `{`.
 */
void cuf_fault(const char *what, const char *file, uint32_t line, int64_t a, int64_t b, int64_t c);

/** As `cuf_fault`, for a whole program, where it never returns. */
void cuf_fatal(const char *what, const char *file, uint32_t line, int64_t a, int64_t b, int64_t c);

/** The flags of `cuf_stop`. */
typedef enum CufStopFlag { CUF_STOP_ERROR = 1, CUF_STOP_QUIET = 2, CUF_STOP_HAS_CODE = 4 } CufStopFlag;

/** `stop` or `error stop`. `text` is null unless the stop code is text. */
void cuf_stop(uint32_t flags, int64_t code, const char *text, int64_t length, const char *file, uint32_t line);

/** Starts a main program. */
void cuf_program_start(int32_t argc, char **argv);

/** Ends a main program, and gives its exit status. */
int32_t cuf_program_end(void);

/*
 * Input and output. A statement is `cuf_io_begin`, each of its specifiers, the objects of its
 * namelist or its items, and `cuf_io_end`. Statements nest: a function in an output list may do I/O.
 */

/** An I/O statement under way. */
typedef struct CufIo CufIo;

/** Which statement it is. `print` is a `write` with no unit. */
typedef enum CufIoStatement {
  CUF_IO_READ,
  CUF_IO_WRITE,
  CUF_IO_OPEN,
  CUF_IO_CLOSE,
  CUF_IO_INQUIRE,
  CUF_IO_BACKSPACE,
  CUF_IO_ENDFILE,
  CUF_IO_REWIND,
  CUF_IO_FLUSH,
  CUF_IO_WAIT
} CufIoStatement;

/** The branches that a statement has. A condition with no branch and no `iostat` is a fault. */
typedef enum CufIoBranch { CUF_IO_ERR = 1, CUF_IO_END = 2, CUF_IO_EOR = 4 } CufIoBranch;

CufIo *cuf_io_begin(uint32_t statement, uint32_t branches, const char *file, uint32_t line);

/**
 * Gives a specifier, which the statement reads or sets: `count` adjacent elements of `bytes` each,
 * with a `CufTypeCode`. The memory lasts until `cuf_io_end`.
 *
 * `keyword` is Fortran's, in lower case. `unit` is an integer or an internal file, and is left out
 * for `*`. `fmt` is a format's text, and `nml` a group's name. List-directed I/O has the keyword
 * `list`, with no value. The items of an `inquire` with `iolength` are only measured.
 */
void cuf_io_specify(CufIo *io, const char *keyword, void *value, int32_t code, int64_t bytes, int64_t count);

/**
 * Gives an object of the namelist. The descriptor is copied. An object of derived type is followed
 * by each of its components as `name%component`, described as it lies in the object's first element.
 */
void cuf_io_object(CufIo *io, const char *name, const CufDescriptor *object);

/**
 * Transfers `count` elements of intrinsic type, `stride` bytes apart. `name` is that of the
 * variable, or empty. Returns 0 once the statement has met an error or an end.
 */
int32_t cuf_io_item(CufIo *io, void *first, int32_t code, int64_t bytes, int64_t count, int64_t stride, const char *name);

/** Finishes a statement and frees it. Returns the `CufIoBranch` for what it met, or 0. */
uint32_t cuf_io_end(CufIo *io);

/* Text */

/** Negative, zero or positive, with the shorter text padded with blanks. */
int32_t cuf_compare_text(const char *a, int64_t a_length, const char *b, int64_t b_length);

/** The length without trailing blanks. */
int64_t cuf_trimmed_length(const char *text, int64_t length);

/** `adjustl`, or with `right` `adjustr`, into other memory of the same length. */
void cuf_adjust(char *to, const char *from, int64_t length, int32_t right);

/* Arrays. */

/** A matrix, with its extents and its strides in bytes. */
typedef struct CufMatrix {
    const void *first;
    int64_t extents[2];
    int64_t strides[2];
} CufMatrix;

/** `matmul` of reals or complexes of kind 4 or 8, into adjacent elements that are not those of an operand. */
void cuf_matmul(void *product, CufTypeCode code, const CufMatrix *a, const CufMatrix *b);

/* The stores of a `forall` whose two sides may overlap, which wait until all are known. */

typedef struct CufStores CufStores;

/** Starts a list of stores. */
CufStores *cuf_stores_begin(void);

/** Adds a store of `bytes` bytes at `to`. Returns where to put them, aligned to 16, until the next call. */
void *cuf_stores_add(CufStores *stores, void *to, int64_t bytes);

/** Makes the stores, in order, and frees the list. */
void cuf_stores_end(CufStores *stores);

#endif
