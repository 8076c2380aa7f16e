//! Rust's calls of host procedures, and the arrays in ordinary memory that they take and give.

pub mod call;
#[cfg(feature = "ndarray")]
mod ndarray;
mod view;

pub use view::{HostArray, HostView, HostViewMut};
