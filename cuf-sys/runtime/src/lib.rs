//! Every function that compiled Fortran calls, as one shared and one static library.

extern crate cuf_fortran;
extern crate cuf_sys;
