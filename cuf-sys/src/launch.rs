//! The shape of a launch, and the limits on it.

use std::fmt;

use cuf_abi::{CUF_MAX_THREADS, CufDim3};

use self::sealed::{Extents, Integer};
use crate::error::bail;
use crate::image::Kernel;
use crate::{Device, Result, Stream};

pub(crate) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub(crate) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(crate) const DEFAULT_STACK_BYTES: usize = 8 << 10;
pub(crate) const MAX_STACK_BYTES: usize = 256 << 10;

/// What CUDA Fortran puts between `<<<` and `>>>`. Each kernel's binding takes one first.
///
/// ```
/// # let stream = cuf_sys::Device::best()?.stream()?;
/// let line = stream.launch(4, 256);
/// let tiles = stream.cover((1000, 600), (32, 8)).shared_bytes(32 * 8 * 4);
/// # Ok::<(), cuf_sys::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "a launch does nothing until it is given to a kernel's binding"]
pub struct Launch<'a> {
    pub(crate) stream: &'a Stream,
    pub(crate) request: Request,
}

/// The shape that a launch asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub grid: [i128; 3],
    pub block: [i128; 3],
    pub shared_bytes: usize,
    pub stack_bytes: usize,
}

/// Three extents or indices, as Fortran's `dim3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The first, which varies fastest.
    pub x: u32,
    /// The second.
    pub y: u32,
    /// The third.
    pub z: u32,
}

/// The extents of a grid or block: an integer, a tuple or array of up to three, or a [`Dim3`].
/// Those left out are 1.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot give the extents of a grid or block",
    note = "use an integer, a tuple or array of up to three integers, or a `Dim3`"
)]
pub trait IntoDim3: Extents {}

/// A launch that is within every limit.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub grid: CufDim3,
    pub block: CufDim3,
    pub shared_bytes: u32,
    pub stack_bytes: u32,
    /// For a twin, which has no use for the grid, the most parts that its work is worth.
    pub parts: Option<u32>,
}

impl<'a> Launch<'a> {
    /// Gives each block this much dynamic shared memory, for its automatic and assumed-size
    /// `shared` arrays. The default is none.
    pub fn shared_bytes(self, bytes: usize) -> Self {
        Self { request: Request { shared_bytes: bytes, ..self.request }, ..self }
    }

    /// Gives each thread this much stack, for recursion and for locals that are large or sized at
    /// run time. The default is 8 KiB, and the most is 256 KiB.
    pub fn stack_bytes(self, bytes: usize) -> Self {
        Self { request: Request { stack_bytes: bytes, ..self.request }, ..self }
    }

    pub(crate) fn new(stream: &'a Stream, grid: [i128; 3], block: [i128; 3]) -> Self {
        let request = Request { grid, block, shared_bytes: 0, stack_bytes: DEFAULT_STACK_BYTES };
        Self { stream, request }
    }
}

impl Request {
    pub(crate) fn validate(self, kernel: &Kernel, device: Device) -> Result<Geometry> {
        let Self { grid, block, shared_bytes, stack_bytes } = self;
        let block = within("block", block, MAX_BLOCK)?;
        let grid = within("grid", grid, MAX_GRID)?;
        let threads = block.x * block.y * block.z;
        if threads > CUF_MAX_THREADS {
            bail!(Launch, "block {block} has {threads} threads, but the most is {CUF_MAX_THREADS}");
        }
        let most = kernel.max_threads;
        if threads > most {
            bail!(Launch, "block {block} has {threads} threads, but `launch_bounds` allows {most}");
        }
        let [x, y, z] = kernel.cluster;
        if [(grid.x, x), (grid.y, y), (grid.z, z)]
            .iter()
            .any(|&(n, by)| n.checked_rem(by) != Some(0))
        {
            bail!(Launch, "grid {grid} is not a multiple of `cluster_dims` {}", Dim3 { x, y, z });
        }
        let most = device.max_shared_bytes();
        let fixed = kernel.static_shared;
        if shared_bytes.saturating_add(fixed as usize) > most as usize {
            bail!(
                Launch,
                "it needs {fixed} bytes of static and {shared_bytes} of dynamic shared memory, \
                 but {device} allows {most} in all"
            );
        }
        if stack_bytes > MAX_STACK_BYTES {
            bail!(Launch, "`stack_bytes` is {stack_bytes}, but the most is {MAX_STACK_BYTES}");
        }
        let [grid, block] = [grid, block].map(|Dim3 { x, y, z }| CufDim3 { x, y, z });
        let stack_bytes = stack_bytes.next_multiple_of(16) as u32;
        Ok(Geometry { grid, block, shared_bytes: shared_bytes as u32, stack_bytes, parts: None })
    }
}

impl Geometry {
    /// How many threads a block has.
    pub(crate) fn threads(&self) -> u32 {
        self.block.x * self.block.y * self.block.z
    }
}

fn within(what: &str, extents: [i128; 3], limits: [u32; 3]) -> Result<Dim3> {
    for ((axis, extent), most) in ['x', 'y', 'z'].into_iter().zip(extents).zip(limits) {
        if !(1..=most.into()).contains(&extent) {
            bail!(Launch, "the {what}'s {axis} extent is {extent}, but must be from 1 to {most}");
        }
    }
    let [x, y, z] = extents.map(|extent| extent as u32);
    Ok(Dim3 { x, y, z })
}

impl Dim3 {
    /// As Fortran's `dim3(x, y, z)`.
    pub const fn new(x: u32, y: u32, z: u32) -> Self {
        Self { x, y, z }
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({},{},{})", self.x, self.y, self.z)
    }
}

mod sealed {
    pub trait Extents {
        fn extents(self) -> [i128; 3];
    }

    pub trait Integer: Copy {
        fn widen(self) -> i128;
    }
}

macro_rules! into_dim3 {
    ($([$($generic:ident),*] $type:ty, $pattern:pat => $extents:expr;)*) => {$(
        impl<$($generic: Integer),*> IntoDim3 for $type {}
        impl<$($generic: Integer),*> Extents for $type {
            fn extents(self) -> [i128; 3] {
                let $pattern = self;
                $extents
            }
        }
    )*};
}

into_dim3! {
    [] Dim3, Dim3 { x, y, z } => (x, y, z).extents();
    [X] (X,), (x,) => (x, 1, 1).extents();
    [X, Y] (X, Y), (x, y) => (x, y, 1).extents();
    [X, Y, Z] (X, Y, Z), (x, y, z) => [x.widen(), y.widen(), z.widen()];
    [I] [I; 1], [x] => (x, 1, 1).extents();
    [I] [I; 2], [x, y] => (x, y, 1).extents();
    [I] [I; 3], [x, y, z] => (x, y, z).extents();
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            fn widen(self) -> i128 {
                self as i128
            }
        }
        into_dim3! { [] $type, x => (x, 1, 1).extents(); }
    )*};
}
integers!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
