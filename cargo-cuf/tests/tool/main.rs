//! Uses `cargo cuf` as a user would, in temporary folders outside the checkout.

mod bindings;
mod crates;
mod cuda;
mod data;
mod diagnostics;
mod files;
mod init;
mod language;
mod manual;
mod mpi;
mod programs;
mod shell;
mod support;
