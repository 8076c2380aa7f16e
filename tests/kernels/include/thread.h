#define GLOBAL_ID(axis) ((blockIdx%axis - 1)*blockDim%axis + threadIdx%axis)
