/* Stands in for a profiler: fills NVTX's table of core functions with ones that print. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef void (*Function)(void);
typedef struct { size_t bytes; int (*table)(int group, Function ***slots, unsigned *count); } Callbacks;
typedef struct { uint32_t head[3], colour, unused[2]; uint64_t payload; int32_t sort; const char *text; } Attributes;

static int push(const char *text) { return fprintf(stderr, "push[%s] ", text); }
static int push_coloured(const Attributes *a) { return fprintf(stderr, "push[%s,%x] ", a->text, a->colour); }
static int pop(void) { return fprintf(stderr, "pop "); }
static uint64_t start(const char *text) { return fprintf(stderr, "start[%s] ", text), 42; }
static void end(uint64_t id) { fprintf(stderr, "end[%d] ", (int)id); }

int InitializeInjectionNvtx2(const void *(*export_table)(uint32_t)) {
  Function **slots;
  unsigned count;
  if (!((const Callbacks *)export_table(1))->table(1, &slots, &count) || count < 16) return 0;
  *slots[5] = (Function)start;
  *slots[7] = (Function)end;
  *slots[8] = (Function)push_coloured;
  *slots[9] = (Function)push;
  *slots[11] = (Function)pop;
  return 1;
}
