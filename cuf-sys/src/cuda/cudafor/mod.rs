//! The routines of the module `cudafor`, whose Fortran interfaces say how each is called.
//!
//! An integer that is only read comes as an `i64`, whatever kind the program gave.

mod copy;
mod device;
mod event;
mod kernel;
mod memory;
mod stream;
