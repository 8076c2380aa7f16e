//! Devices, streams and arrays for CUDA Fortran kernels that cuf-build has compiled.
//!
//! A [`Device`] is a GPU or the CPU, behind one API. It gives [`Stream`]s, which make [`Array`]s and
//! [`Launch`]es. The generated bindings, which [`include_cuf!`] brings in, take both.
//!
//! ```
//! # mod kernels { pub mod blas {
//! #     pub fn saxpy(
//! #         _: cuf_sys::Launch<'_>, a: f32, x: &cuf_sys::Array<f32>, y: &mut cuf_sys::Array<f32>,
//! #     ) -> cuf_sys::Result<()> {
//! #         let sum = x.to_vec()?.into_iter().zip(y.to_vec()?).map(|(x, y)| a * x + y);
//! #         y.copy_from_host(&sum.collect::<Vec<_>>())
//! #     }
//! # } }
//! let stream = cuf_sys::Device::best()?.stream()?;
//! let x = stream.upload(&[1.0f32, 2.0, 3.0])?;
//! let mut y = stream.zeros::<f32>(3)?;
//! kernels::blas::saxpy(stream.launch(1, 256), 2.0, &x, &mut y)?;
//! assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), cuf_sys::Error>(())
//! ```
//!
//! Arrays order the work that uses them, across streams and threads, so nothing is read or freed
//! too early. A check that fails in a kernel is a [`Fault`], from the next wait or read.
//!
//! Host procedures take slices and [`HostView`]s, and return their [`Fault`] at once. The feature
//! `ndarray` lets that crate's arrays stand for views. One that uses a device also takes a [`Stream`],
//! and arrays for its `device` arguments.
//!
//! # Environment variables
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `CUF_DEVICE` | what [`Device::best`] gives: `gpu`, `gpu:N`, `cpu` or `sim` |
//! | `CUF_SIM_LIBRARY` | the simulator's library, for `sim`; `cargo cuf` sets it |
//! | `CUF_CPU_THREADS` | how many threads the CPU device uses; by default one for each core |
//! | `CUF_CPU_LANES` | `1` turns off the CPU device's vector code |
//! | `CUF_POOL_MB` | how much freed memory a GPU keeps for new arrays; by default an eighth of the card |

mod argument;
mod array;
mod buffer;
mod call;
mod cpu;
mod cuda;
mod device;
mod element;
mod error;
mod event;
mod fault;
mod gpu;
mod host;
mod image;
mod launch;
mod layout;
mod memory;
mod output;
mod pool;
mod program;
mod queue;
mod stream;
mod transfer;
mod variable;
mod view;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use argument::{Contiguous, ContiguousMut, Strided, StridedMut};
pub use array::{Array, ManagedArray, PinnedArray};
pub use cudarc;
pub use device::{Device, DeviceKind};
pub use element::{Element, Logical, Logical1, Logical2, Logical8};
pub use error::{Error, ErrorKind, Result};
pub use event::Event;
pub use fault::{Fault, FaultKind};
pub use half::f16;
pub use host::{HostArray, HostView, HostViewMut};
pub use launch::{Dim3, IntoDim3, Launch};
pub use num_complex::Complex;
pub use stream::Stream;
pub use variable::ModuleVariable;
pub use view::{View, ViewMut};

/// Includes the bindings that `cuf_build::Build::compile` wrote under the same name.
///
/// Write `mod kernels { cuf_sys::include_cuf!("kernels"); }`.
#[macro_export]
macro_rules! include_cuf {
    ($name:literal) => {
        ::core::include!(::core::concat!(::core::env!("OUT_DIR"), "/", $name, ".rs"));
    };
}

/// What generated bindings use. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use cuf_abi::{CufBlock, CufCohort, CufRecord};
    // Naming the crate also brings its symbols to the link.
    pub use cuf_fortran as fortran;

    pub use crate::call::Call;
    pub use crate::host::call::{self as host, Table};
    pub use crate::image::*;
    pub use crate::variable::module_variable;
}

/// Ignores poison: no update under our locks can panic half way, though printing can panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
