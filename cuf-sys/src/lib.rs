//! Runtime for CUDA Fortran kernels compiled by cuf-build: devices, streams and arrays.
