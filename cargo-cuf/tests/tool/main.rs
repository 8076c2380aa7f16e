//! Uses `cargo cuf` as a user would, in temporary folders outside the checkout.

mod bindings;
mod crates;
mod cuda;
mod data;
mod diagnostics;
mod files;
mod init;
mod language;
mod libraries;
mod manual;
mod mpi;
mod programs;
mod rebuilds;
mod shell;
mod support;
