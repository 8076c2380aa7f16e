//! The runtime, driven through its public API and kernels that are written by hand.
//!
//! A test that is not about one device uses `Device::best`, so `CUF_DEVICE` chooses where it runs.

mod allocations;
mod arrays;
mod fortran;
mod interop;
mod kernels;
mod launches;
mod parameters;
mod process;
mod proofs;
mod scheduler;
mod script;
mod streams;

use cuf_sys::{Device, ErrorKind, Result, Stream};

fn stream() -> Result<Stream> {
    Device::best()?.stream()
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("expected an error that says: {words}") };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "`{error}` does not say `{words}`");
}
