//! Rust's calls of host procedures, the handles that own their values, and arrays in ordinary memory.

pub mod call;
mod handle;
#[cfg(feature = "ndarray")]
mod ndarray;
mod run;
mod view;

pub use view::{HostArray, HostView, HostViewMut};
