/* Counts what the process asks of the C library's heap. */
#include <stddef.h>
#include <stdint.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

static _Atomic int64_t calls, bytes;

static void note(size_t size) {
  calls += 1;
  bytes += size;
}

void *malloc(size_t size) { return note(size), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return note(count * size), __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return note(size), __libc_realloc(old, size); }

int64_t heap_calls(void) { return calls; }
int64_t heap_bytes(void) { return bytes; }
