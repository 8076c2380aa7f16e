//! The host side of CUDA Fortran: the functions of `cuf_cuda.h`, and the routines of `cudafor` and `nvtx`.
//!
//! It is built on the same queues, memory and programs as the Rust API, so the two share devices, loaded
//! kernels and module variables. Unlike Rust's arrays, Fortran's are ordered only as CUDA orders them.
//!
//! Compiled code vouches for every address and descriptor that it passes. No lock or borrow is held
//! while a fault is raised or a descriptor allocator runs, since either may come back in.

/// Defines routines of `cudafor`. Each body gives a `Result<()>`, which becomes the status.
macro_rules! routines {
    ($(fn $name:ident($($argument:ident: $ty:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty,)* file: $crate::cuda::status::File, line: u32) -> i32 {
            #[allow(clippy::too_many_arguments, reason = "they are CUDA's")]
            fn run($($argument: $ty),*) -> $crate::Result<()> $body
            $crate::cuda::status::status(run($($argument),*), file, line)
        }
    )*};
}

mod argument;
mod caller;
mod card;
mod counters;
mod cudafor;
mod descriptors;
mod launch;
mod memory;
mod mpi;
mod nvtx;
mod scratch;
mod status;
mod stream;
mod thread;
mod transfer;

pub(crate) use caller::within_call;
pub(crate) use descriptors::Loans;
pub(crate) use scratch::Scratch;
