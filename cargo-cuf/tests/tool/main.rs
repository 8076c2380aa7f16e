//! Uses `cargo cuf` as a user would, in temporary folders outside the checkout.

mod crates;
mod cuda;
mod files;
mod init;
mod language;
mod mpi;
mod programs;
mod support;
