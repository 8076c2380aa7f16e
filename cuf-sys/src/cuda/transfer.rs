//! Copies and fills between host and device memory, in as few of the driver's operations as it can.
//!
//! A copy is one operation if it is flat or pitched. Otherwise a kernel does the striding on the device,
//! and the host that in its own memory, with one flat copy between them.

use std::ffi::c_void;
use std::slice;
use std::sync::Arc;

use cuf_abi::CUF_COUNT_COPIES;
use smallvec::smallvec;

use super::argument::Described;
use super::counters::count;
use super::memory::{self, Known, Origin};
use super::scratch::staged;
use super::status::{self, File};
use super::stream::{self, NO_STREAM, Stream};
use super::thread;
use crate::Result;
use crate::error::bail;
use crate::gpu::GpuStream;
use crate::layout::{Dim, Region};
use crate::memory::{Heap, Space, address_of, pointer_to};
use crate::queue::Queue;
use crate::transfer::Plan;

/// One side of a copy. The source of a fill has strides of 0.
#[derive(Clone)]
pub(super) struct Side {
    region: Region,
    /// Whether only a device can reach it.
    on_device: bool,
    known: Option<Known>,
}

/// When a copy returns.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Waiting {
    Always,
    /// Unless both sides are device memory, which only later work on the device can see.
    ForHostMemory,
    Never,
}

impl Side {
    /// `on_device` counts only for memory that we did not allocate.
    pub(super) fn new(region: Region, on_device: bool) -> Side {
        let known = memory::find(region.address);
        let on_device = known.as_ref().map_or(on_device, |known| known.space == Space::Device);
        Side { region, on_device, known }
    }

    /// Rows of adjacent bytes.
    pub(super) fn rows(address: u64, width: usize, rows: Dim, on_device: bool) -> Side {
        Side::new(Region { address, item: width, dims: smallvec![rows] }, on_device)
    }

    pub(super) fn flat(address: u64, bytes: usize, on_device: bool) -> Side {
        Side::rows(address, bytes, Dim { extent: 1, stride: bytes as isize }, on_device)
    }

    /// A scalar, as the source of every element of `to`.
    pub(super) fn spread(mut self, to: &Side) -> Side {
        self.region.dims = to.region.dims.iter().map(|&dim| Dim { stride: 0, ..dim }).collect();
        self
    }

    fn host(region: Region) -> Side {
        Side { region, on_device: false, known: None }
    }

    fn is_elsewhere(&self, queue: &Queue) -> bool {
        self.on_device && self.known.as_ref().is_some_and(|known| known.card.device != queue.device)
    }

    /// The same elements with no gaps or repeats, at another address.
    fn packed_at(&self, address: u64) -> Region {
        if self.is_spread() {
            Region { address, ..self.region.clone() }
        } else {
            self.region.packed_at(address)
        }
    }

    fn packed_bytes(&self) -> usize {
        self.region.item * if self.is_spread() { 1 } else { self.region.len() }
    }

    fn is_spread(&self) -> bool {
        self.region.dims.iter().all(|dim| dim.stride == 0)
    }
}

/// Copies between two sides of one shape.
///
/// # Safety
///
/// Both must be memory that may be so read and written. If the copy is not waited for, they must last until
/// the stream has passed it.
pub(super) unsafe fn transfer(to: &Side, from: &Side, handle: i64, waiting: Waiting) -> Result<()> {
    let bound = || [to, from].into_iter().find_map(|side| side.known.as_ref()?.bound_stream());
    let stream =
        Stream::find(if handle == NO_STREAM { bound().unwrap_or(handle) } else { handle })?;
    let (queue, on_device) = (stream.start()?, to.on_device && from.on_device);
    let mut waits = waiting == Waiting::Always || (waiting == Waiting::ForHostMemory && !on_device);
    if waiting != Waiting::Never {
        for known in [to, from]
            .into_iter()
            .filter(|side| side.is_elsewhere(queue))
            .flat_map(|side| &side.known)
        {
            stream::wait_for_card(known.card)?;
            waits = true;
        }
    } else if !(to.on_device && (from.on_device || from.is_spread())) {
        thread::with(|thread| thread.borrows_host = true);
    }
    let variable = |side: &Side| match side.known.as_ref()?.origin {
        Origin::Variable(instance) => Some(instance),
        Origin::Allocated | Origin::Registered => None,
    };
    let source = variable(from).map(|instance| instance.buffer.whole(false));
    // SAFETY: as the caller promised.
    let work = || unsafe { copy(queue, to, from) };
    let queued = match variable(to) {
        Some(instance) => instance.change(queue, source, work),
        None => queue.submit(source.as_slice(), |_| work()),
    };
    // A kernel that faulted has left its results unset, and the copy's complaint must not hide the cause.
    if waits || queued.is_err() { stream.wait().and(queued) } else { queued }
}

/// Sets every element to a value in host memory. It waits only if the host can see the result.
///
/// # Safety
///
/// As for `transfer`.
pub(super) unsafe fn fill(to: &Side, value: Region, handle: i64, waiting: Waiting) -> Result<()> {
    let waiting =
        if waiting == Waiting::ForHostMemory && to.on_device { Waiting::Never } else { waiting };
    // SAFETY: as the caller promised. `copy` has finished with a value by the time that it returns.
    unsafe { transfer(to, &Side::host(value).spread(to), handle, waiting) }
}

/// # Safety
///
/// As for `transfer`.
unsafe fn copy(queue: &Arc<Queue>, to: &Side, from: &Side) -> Result<()> {
    if to.region.len() == 0 || to.region.item == 0 {
        return Ok(());
    }
    let (target, source) = (to.region.span(), from.region.span());
    // SAFETY: as the caller promised. Sides that overlap go through a stage, and a kernel strides only
    // over memory of its own card.
    unsafe {
        if target.start < source.end && source.start < target.end {
            return through_device(queue, to, from);
        }
        let Some(gpu) = &queue.gpu else { return run(queue, to, from) };
        if from.is_spread() && !from.on_device && to.on_device {
            return match repeating(to, from) {
                _ if to.is_elsewhere(queue) => on_its_own_card(to, to, from),
                Some(pattern) => fill_flat(gpu, to, pattern),
                None if to.region.len() == 1 => run(queue, to, from).and(queue.wait()),
                None => through_device(queue, to, from),
            };
        }
        let plan = Plan::new(&to.region, &from.region);
        if let Some(pitched) = plan.pitched() {
            count(CUF_COUNT_COPIES);
            return gpu.copy_pitched(&pitched);
        }
        let here = [to, from].map(|side| side.on_device && !side.is_elsewhere(queue));
        if plan.contiguous_bytes().is_some() || here == [true; 2] {
            return run(queue, to, from);
        }
        let strided = [to, from].map(|side| !side.region.is_contiguous());
        match [to.on_device, from.on_device] {
            [false, false] => {
                queue.wait()?;
                count(CUF_COUNT_COPIES);
                plan.run_on_host()
            }
            [true, true] => through_host(queue, to, from),
            [true, false] if strided[1] => through_host(queue, to, from),
            [false, true] if strided[0] || from.is_spread() => through_host(queue, to, from),
            _ if here.contains(&true) => through_device(queue, to, from),
            [true, _] => on_its_own_card(to, to, from),
            [_, true] => on_its_own_card(from, to, from),
        }
    }
}

/// # Safety
///
/// As for `Plan::run`.
unsafe fn run(queue: &Queue, to: &Side, from: &Side) -> Result<()> {
    count(CUF_COUNT_COPIES);
    // SAFETY: as the caller promised.
    unsafe { Plan::new(&to.region, &from.region).run(queue) }
}

/// Copies in two steps, with the source packed in `stage` between them.
///
/// # Safety
///
/// As for `transfer`. The stage must have the source's packed size, and last until the queue is waited for.
unsafe fn by_way_of(
    queue: &Arc<Queue>,
    stage: u64,
    on_device: bool,
    to: &Side,
    from: &Side,
) -> Result<()> {
    let stage = Side { region: from.packed_at(stage), on_device, known: None };
    let once = |side: &Side| {
        let dims = if from.is_spread() { smallvec![] } else { side.region.dims.clone() };
        Side { region: Region { dims, ..side.region }, ..side.clone() }
    };
    // SAFETY: as the caller promised.
    unsafe { copy(queue, &once(&stage), &once(from)).and_then(|()| copy(queue, to, &stage)) }
}

/// # Safety
///
/// As for `transfer`.
unsafe fn through_device(queue: &Arc<Queue>, to: &Side, from: &Side) -> Result<()> {
    // SAFETY: as the caller promised, and `staged` waits.
    staged(queue, from.packed_bytes(), |stage| unsafe { by_way_of(queue, stage, true, to, from) })
}

/// # Safety
///
/// As for `transfer`.
unsafe fn through_host(queue: &Arc<Queue>, to: &Side, from: &Side) -> Result<()> {
    let stage = Heap::zeroed(from.packed_bytes())?;
    // SAFETY: as the caller promised, and we wait.
    unsafe { by_way_of(queue, address_of(stage.start()), false, to, from) }.and(queue.wait())
}

/// Copies on stream 0 of the card that holds `side`, since only its kernels can stride over that.
///
/// # Safety
///
/// As for `transfer`.
unsafe fn on_its_own_card(side: &Side, to: &Side, from: &Side) -> Result<()> {
    side.known.iter().try_for_each(|known| {
        let queue = Stream::null(known.card)?.queue;
        // SAFETY: as the caller promised.
        unsafe { copy(&queue, to, from) }.and(queue.wait())
    })
}

/// The 1, 2 or 4 bytes that fill all of a contiguous `to` as the host's value `from` would.
///
/// # Safety
///
/// The value must be readable.
unsafe fn repeating<'v>(to: &Side, from: &'v Side) -> Option<&'v [u8]> {
    // Managed and pinned memory may yet be written by earlier work.
    (to.region.is_contiguous() && from.known.is_none()).then_some(())?;
    // SAFETY: as the caller promised.
    let value =
        unsafe { slice::from_raw_parts(pointer_to::<u8>(from.region.address), from.region.item) };
    let patterns =
        [4, 2, 1].into_iter().filter(|&size| to.region.address.is_multiple_of(size as u64));
    patterns
        .filter_map(|size| value.get(..size))
        .find(|pattern| value.chunks(pattern.len()).all(|part| part == *pattern))
}

/// # Safety
///
/// As for `transfer`, with a pattern from `repeating`.
unsafe fn fill_flat(gpu: &GpuStream, to: &Side, pattern: &[u8]) -> Result<()> {
    count(CUF_COUNT_COPIES);
    // SAFETY: as the caller promised.
    unsafe { gpu.fill(to.region.address, pattern, to.region.item * to.region.len()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_cuda_transfer(to: Described, from: Described, file: File, line: u32) {
    let side = |described: Described| {
        Ok::<_, crate::Error>(Side::new(described.region()?, described.in_device_memory()))
    };
    let run = || {
        let (to, from) = (side(to)?, side(from)?);
        let shape = |side: &Side| {
            side.region.dims.iter().map(|dim| dim.extent).collect::<smallvec::SmallVec<[_; 7]>>()
        };
        let waiting = Waiting::ForHostMemory;
        // SAFETY: compiled code describes its own variables, and no free takes effect before the copy.
        unsafe {
            match (shape(&to), shape(&from)) {
                (_, none) if none.is_empty() && !from.on_device && from.known.is_none() => {
                    fill(&to, from.region, NO_STREAM, waiting)
                }
                (_, none) if none.is_empty() => {
                    transfer(&to, &from.spread(&to), NO_STREAM, waiting)
                }
                (left, right) if left == right => transfer(&to, &from, NO_STREAM, waiting),
                (left, right) => bail!(Shape, "cannot transfer shape {right:?} to shape {left:?}"),
            }
        }
    };
    status::or_raise(run(), file, line);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_cuda_copy(
    to: *mut c_void,
    from: *const c_void,
    bytes: i64,
    stream: i64,
    file: File,
    line: u32,
) {
    // Memory that we do not know is taken for a device's, since the driver can copy that wherever it is.
    let [to, from] =
        [address_of(to), address_of(from)].map(|address| Side::flat(address, bytes as usize, true));
    // SAFETY: compiled code gives its own variables.
    status::or_raise(unsafe { transfer(&to, &from, stream, Waiting::Always) }, file, line);
}
