/* Each kernel is built twice: with assumed-shape arguments, which need no sizes, and with explicit-shape ones. */
#ifdef EXPLICIT_SHAPE
#define EXTENT(n) n
#else
#define EXTENT(n) :
#endif
