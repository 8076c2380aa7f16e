//! CUDA Fortran in host code: launches, and where data with a CUDA attribute may be used.

mod data;
mod launch;
mod transfers;

pub use launch::not_a_kernel;
