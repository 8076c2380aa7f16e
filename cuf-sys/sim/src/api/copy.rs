//! Entry points that copy and fill memory. Host pointers are 64-bit integers here.

use crate::driver::copy::Side;
use crate::driver::{Driver, Handle};
use crate::status::{Result, Status, require};

const HOST: u32 = 1;
const DEVICE: u32 = 2;
const UNIFIED: u32 = 4;

/// One end of a `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct End2D {
    /// The first byte of the row, and the first row.
    pub origin: [usize; 2],
    /// A `CUmemorytype`, which says which of the next three counts.
    pub memory_type: u32,
    /// A host pointer.
    pub host: u64,
    /// A device or unified pointer.
    pub device: u64,
    /// A CUDA array, which the simulator does not have.
    pub array: usize,
    /// The bytes from one row to the next.
    pub pitch: usize,
}

/// One end of a `CUDA_MEMCPY3D` or `CUDA_MEMCPY3D_PEER`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct End3D {
    /// The first byte of the row, the first row, the first layer, and the level of detail.
    pub origin: [usize; 4],
    /// A `CUmemorytype`, which says which of the next three counts.
    pub memory_type: u32,
    /// A host pointer.
    pub host: u64,
    /// A device or unified pointer.
    pub device: u64,
    /// A CUDA array, which the simulator does not have.
    pub array: usize,
    /// The context in a peer copy. The address alone tells as much.
    pub context: usize,
    /// The bytes from one row to the next.
    pub pitch: usize,
    /// The rows from one layer to the next.
    pub height: usize,
}

/// A `CUDA_MEMCPY2D` or a `CUDA_MEMCPY3D`.
#[repr(C)]
pub struct Transfer<End, const RANK: usize> {
    /// The source.
    pub from: End,
    /// The destination.
    pub to: End,
    /// The bytes in a row, the rows, and the layers.
    pub extent: [usize; RANK],
}

/// Defines a blocking copy and its twin on a stream, given how each treats its two pointers.
macro_rules! linear_copies {
    ($($blocking:ident, $queued:ident: $to:path, $from:path;)*) => {$(entry_points! {
        fn $blocking(driver, to: u64, from: u64, bytes: usize) {
            // SAFETY: the client's own memory has `bytes` bytes.
            unsafe { driver.copy($to(to), $from(from), [bytes, 1, 1], None) }
        }

        fn $queued(driver, to: u64, from: u64, bytes: usize, stream: Handle) {
            // SAFETY: the client's own memory has `bytes` bytes.
            unsafe { driver.copy($to(to), $from(from), [bytes, 1, 1], Some(stream)) }
        }
    })*};
}

linear_copies! {
    cuMemcpy, cuMemcpyAsync: Side::any, Side::any;
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2: Side::device, Side::any;
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2: Side::any, Side::device;
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2: Side::device, Side::device;
}

/// Defines a blocking copy that a structure describes, and its twin on a stream.
macro_rules! shaped_copies {
    ($($blocking:ident $(, $queued:ident)?: $ty:ty;)*) => {$(entry_points! {
        fn $blocking(driver, transfer: Option<&$ty>) {
            // SAFETY: the client's own memory is as the structure describes it.
            unsafe { copy_shaped(driver, transfer, None) }
        }

        $(fn $queued(driver, transfer: Option<&$ty>, stream: Handle) {
            // SAFETY: the client's own memory is as the structure describes it.
            unsafe { copy_shaped(driver, transfer, Some(stream)) }
        })?
    })*};
}

shaped_copies! {
    cuMemcpy2D_v2, cuMemcpy2DAsync_v2: Transfer<End2D, 2>;
    cuMemcpy2DUnaligned_v2: Transfer<End2D, 2>;
    cuMemcpy3D_v2, cuMemcpy3DAsync_v2: Transfer<End3D, 3>;
    cuMemcpy3DPeer, cuMemcpy3DPeerAsync: Transfer<End3D, 3>;
}

/// Defines the four fills for one element type.
macro_rules! fills {
    ($($ty:ty: $linear:ident, $queued:ident, $rows:ident, $queued_rows:ident;)*) => {$(entry_points! {
        fn $linear(driver, to: u64, value: $ty, count: usize) {
            driver.fill(Side::device(to), &value.to_le_bytes(), [count, 1], None)
        }

        fn $queued(driver, to: u64, value: $ty, count: usize, stream: Handle) {
            driver.fill(Side::device(to), &value.to_le_bytes(), [count, 1], Some(stream))
        }

        fn $rows(driver, to: u64, pitch: usize, value: $ty, width: usize, height: usize) {
            driver.fill(pitched(to, pitch), &value.to_le_bytes(), [width, height], None)
        }

        fn $queued_rows(
            driver, to: u64, pitch: usize, value: $ty, width: usize, height: usize, stream: Handle,
        ) {
            driver.fill(pitched(to, pitch), &value.to_le_bytes(), [width, height], Some(stream))
        }
    })*};
}

fills! {
    u8: cuMemsetD8_v2, cuMemsetD8Async, cuMemsetD2D8_v2, cuMemsetD2D8Async;
    u16: cuMemsetD16_v2, cuMemsetD16Async, cuMemsetD2D16_v2, cuMemsetD2D16Async;
    u32: cuMemsetD32_v2, cuMemsetD32Async, cuMemsetD2D32_v2, cuMemsetD2D32Async;
}

entry_points! {
    fn cuMemcpyPeer(driver, to: u64, to_context: Handle, from: u64, from_context: Handle, bytes: usize) {
        copy_peer(driver, [(to, to_context), (from, from_context)], bytes, None)
    }

    fn cuMemcpyPeerAsync(
        driver, to: u64, to_context: Handle, from: u64, from_context: Handle, bytes: usize,
        stream: Handle,
    ) {
        copy_peer(driver, [(to, to_context), (from, from_context)], bytes, Some(stream))
    }
}

fn pitched(address: u64, pitch: usize) -> Side {
    Side { strides: [pitch, 0], ..Side::device(address) }
}

fn copy_peer(
    driver: &mut Driver,
    ends: [(u64, Handle); 2],
    bytes: usize,
    stream: Option<Handle>,
) -> Result<()> {
    for (_, context) in ends {
        driver.contexts.get(&context).ok_or(Status::INVALID_CONTEXT)?;
        if stream.is_none() {
            // The blocking call is ordered with the work of both contexts.
            driver.finish_context(context);
        }
    }
    let [to, from] = ends.map(|(address, _)| Side::device(address));
    // SAFETY: neither side may be the client's own memory.
    unsafe { driver.copy(to, from, [bytes, 1, 1], stream) }?;
    if stream.is_none() {
        let (legacy, _) = driver.stream(0)?;
        driver.finish_stream(legacy);
    }
    Ok(())
}

impl From<End2D> for End3D {
    fn from(End2D { origin: [x, y], memory_type, host, device, array, pitch }: End2D) -> End3D {
        End3D {
            origin: [x, y, 0, 0],
            memory_type,
            host,
            device,
            array,
            context: 0,
            pitch,
            height: 0,
        }
    }
}

/// # Safety
/// Any end in the client's own memory must be as `transfer` describes it.
unsafe fn copy_shaped<End: Into<End3D> + Copy, const RANK: usize>(
    driver: &mut Driver,
    transfer: Option<&Transfer<End, RANK>>,
    stream: Option<Handle>,
) -> Result<()> {
    let transfer = transfer.ok_or(Status::INVALID_VALUE)?;
    let extent = std::array::from_fn(|axis| transfer.extent.get(axis).copied().unwrap_or(1));
    let [to, from] = [transfer.to, transfer.from].map(|end| {
        let End3D { origin: [x, y, z, _], memory_type, host, device, pitch, height, .. } =
            end.into();
        require(extent[2] <= 1 || height >= extent[1])?;
        let strides = [pitch, pitch.saturating_mul(height)];
        let offset = x
            .saturating_add(y.saturating_mul(strides[0]))
            .saturating_add(z.saturating_mul(strides[1]));
        let start = match memory_type {
            HOST => host,
            DEVICE | UNIFIED => device,
            _ => return Err(Status::INVALID_VALUE),
        };
        let address = start.checked_add(offset as u64).ok_or(Status::INVALID_VALUE)?;
        Ok(Side { address, strides, pageable: memory_type != DEVICE })
    });
    // SAFETY: as the caller has promised.
    unsafe { driver.copy(to?, from?, extent, stream) }
}
