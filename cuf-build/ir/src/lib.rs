//! The CUF IR: one SSA form for the GPU and the CPU, with its printer, verifier and passes.
//!
//! Lowering builds a [`Unit`] of device code and one of host code for each file. [`link`] gathers what a
//! file's kernels reach into an [`Image`], and [`lanes`] plans how the CPU runs several threads as one
//! vector. Nothing here knows Fortran or LLVM.

mod builder;
mod cfg;
mod dominators;
mod fold;
mod function;
mod host;
mod image;
pub mod lanes;
mod op;
mod passes;
mod print;
mod progress;
mod unit;
mod verify;

pub use builder::Builder;
pub use cfg::Cfg;
pub use function::*;
pub use host::*;
pub use image::*;
pub use op::*;
pub use passes::{Effects, Library, LinkError, adopt_library, link, settle_commons, simplify};
pub use progress::{Working, take_place};
pub use unit::*;
pub use verify::{Verified, VerifyError, verify, verify_host};
