//! The runtime's I/O and faults, through its C interface, mostly with gfortran as the judge.

extern crate cuf_fortran;

mod calls;
mod departures;
mod process;
mod random;
mod script;
mod text;
mod threads;
