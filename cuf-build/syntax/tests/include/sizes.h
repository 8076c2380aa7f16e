#ifndef SIZES
#define SIZES
#include "nested/inner.h"
#endif
