//! Lowers typed CUDA Fortran to the IR of the cuf-build compiler. No stable API.
