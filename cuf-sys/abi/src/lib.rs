//! The layouts and constants that compiled code and the runtime share, from the headers in `include`.
//!
//! This crate has no stable API. Its version must match that of cuf-build and cuf-sys exactly.

#![no_std]

#[allow(missing_docs, clippy::undocumented_unsafe_blocks, reason = "bindgen's output")]
#[rustfmt::skip]
mod generated;

pub use generated::*;
