//! Allocates by allocator index, and remembers what lies at each address that host Fortran was given.
//!
//! A scope that ends after `cudaDeviceReset` still frees its arrays, and all that the free gets is an
//! address. So a reset keeps the addresses that it frees as *dead*, and none is given out again until its
//! own free has come. [`device_is_active`] is then exact, even after the device has been used again.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use cuf_abi::{
    CUF_ALLOCATOR_DEVICE, CUF_ALLOCATOR_PINNED, CUF_COUNT_ALLOCATIONS, CUF_COUNT_FREES,
    CufAllocator,
};

use super::card::Card;
use super::counters::count;
use super::status::{self, Code, File};
use super::stream::{self, NO_STREAM, Stream};
use super::thread;
use crate::error::bail;
use crate::image::{Variable, VariableKind};
use crate::memory::{Memory, Purpose, Space, address_of, pointer_to};
use crate::pool::Users;
use crate::variable::Instance;
use crate::{ErrorKind, Result, lock, program};

/// The alignment that CUDA promises, by which an allocation is moved off a dead address.
const ALIGN: usize = 256;

/// What is known of a range of addresses.
#[derive(Clone)]
pub(super) struct Known {
    pub range: Range<u64>,
    pub card: &'static Card,
    pub space: Space,
    pub origin: Origin,
    /// The stream that it is bound to, or `NO_STREAM`.
    pub stream: i64,
    /// What `cudaHostGetFlags` gives.
    pub flags: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Origin {
    Allocated,
    /// By `cudaHostRegister`.
    Registered,
    Variable(&'static Instance),
}

struct Table {
    /// By first address, with the memory of those that are allocated.
    live: BTreeMap<u64, (Known, Option<Memory>)>,
    dead: BTreeSet<u64>,
    /// Each address once for every allocatable that `c_f_pointer` has given it to.
    shared: Vec<u64>,
}

static TABLE: Mutex<Table> =
    Mutex::new(Table { live: BTreeMap::new(), dead: BTreeSet::new(), shared: Vec::new() });
static CPU_BYTES: AtomicUsize = AtomicUsize::new(0);

/// How many bytes are allocated on the CPU device.
pub(super) fn on_cpu() -> usize {
    CPU_BYTES.load(Relaxed)
}

/// What holds an address, if it is ours.
pub(super) fn find(address: u64) -> Option<Known> {
    change(address, |known| known.clone())
}

pub(super) fn change<T>(address: u64, body: impl FnOnce(&mut Known) -> T) -> Option<T> {
    let mut table = lock(&TABLE);
    let (_, (known, _)) = table.live.range_mut(..=address).next_back()?;
    (known.range.contains(&address) || known.range.start == address).then(|| body(known))
}

pub(super) fn allocate(bytes: usize, space: Space) -> Result<u64> {
    let card = Card::current()?;
    let on_cpu = card.device.as_gpu().is_none();
    // The system would promise more than it has, and kill the process later.
    if on_cpu && bytes > card.memory()?[0] {
        bail!(OutOfMemory, "cannot allocate {bytes} bytes on {}: out of memory", card.device);
    }
    let mut slack = 0;
    loop {
        let memory = find_room(card, space, bytes.saturating_add(slack))?;
        let first =
            if space == Space::Device { memory.address() } else { address_of(memory.host::<u8>()) };
        let mut table = lock(&TABLE);
        let mut choices = (first..=first + slack as u64).step_by(ALIGN);
        if let Some(address) = choices.find(|address| !table.dead.contains(address)) {
            memory.declare(Purpose::Fortran);
            let known = Known::new(address, bytes, card, space, Origin::Allocated);
            table.live.insert(address, (known, Some(memory)));
            CPU_BYTES.fetch_add(if on_cpu { bytes } else { 0 }, Relaxed);
            count(CUF_COUNT_ALLOCATIONS);
            return Ok(address);
        }
        slack = 2 * slack + ALIGN;
    }
}

fn find_room(card: &Card, space: Space, bytes: usize) -> Result<Memory> {
    let pool = card.device.pool();
    if space == Space::Device {
        if pool.is_crowded(bytes) {
            stream::wait_for_card(card)?;
        }
        if let Some(memory) = pool.take(bytes, None) {
            return Ok(memory);
        }
    }
    Memory::new(card.device, space, bytes)
}

/// Whether the device that gave out an address has not been reset since.
pub(super) fn device_is_active(address: u64) -> bool {
    !lock(&TABLE).dead.contains(&address)
}

/// Drops one share in an address, if there is one.
fn unshare(address: u64) -> bool {
    let shared = &mut lock(&TABLE).shared;
    shared.iter().position(|&it| it == address).map(|index| shared.swap_remove(index)).is_some()
}

/// Frees an allocation that no other allocatable holds. Nothing reuses it while a kernel can be using it.
pub(super) fn free(address: u64) -> Result<()> {
    if address == 0 || unshare(address) {
        return Ok(());
    }
    if !device_is_active(address) {
        lock(&TABLE).dead.remove(&address);
        return Ok(());
    }
    let is_start =
        |known: &Known| matches!(known.origin, Origin::Allocated) && known.range.start == address;
    let Some(known) = find(address).filter(is_start) else {
        let message =
            "cannot free memory that is not all of a device, managed or pinned allocation";
        return Err(Code::InvalidValue.because(message));
    };
    let defers = may_defer(&known);
    let waited = match known.space {
        Space::Device if defers => stream::separate(known.card),
        Space::Device => stream::wait_for_card(known.card),
        // Any card may be using memory that the host can reach.
        Space::Managed | Space::Pinned => {
            Card::opened().into_iter().try_for_each(stream::wait_for_card)
        }
    };
    // A wait fails only once the work has been given up.
    let removed = lock(&TABLE).live.remove(&address);
    if let Some((known, Some(memory))) = removed {
        known.note_freed();
        known.card.device.pool().put(memory, if defers { Users::Unknown } else { Users::none() });
    }
    count(CUF_COUNT_FREES);
    waited
}

/// Whether a free can return while the card is busy. CUDA's waits, and programs lean on that without
/// saying so: before the host reads managed or pinned memory, and between streams that do not block.
fn may_defer(known: &Known) -> bool {
    let table = lock(&TABLE);
    let memory = table.live.get(&known.range.start).and_then(|(_, memory)| memory.as_ref());
    let is_unseen = memory.is_some_and(|memory| known.card.device.pool().would_keep(memory))
        && table.live.values().all(|(other, _)| other.space == Space::Device);
    drop(table);
    is_unseen
        && !program::has_managed()
        && !thread::with(|thread| thread.shares_arrays)
        && stream::can_separate()
}

/// Frees all that was allocated on an idle device.
pub(super) fn reset(card: &Card) {
    card.device.release_memory();
    let Table { live, dead, shared: _ } = &mut *lock(&TABLE);
    live.retain(|&address, (known, _)| {
        if known.card.device != card.device {
            return true;
        }
        match known.origin {
            Origin::Allocated => {
                known.note_freed();
                dead.insert(address);
            }
            // A failure leaves the pages locked, which is all that is at stake.
            Origin::Registered => {
                _ = card.device.as_gpu().map(|gpu| gpu.unregister(pointer_to(address)))
            }
            Origin::Variable(_) => known.stream = NO_STREAM,
        }
        matches!(known.origin, Origin::Variable(_))
    });
}

/// Page-locks host memory.
///
/// # Safety
///
/// The range must be the process's own memory.
pub(super) unsafe fn register(address: u64, bytes: usize, flags: u32) -> Result<()> {
    Code::InvalidValue.unless(address != 0 && bytes != 0)?;
    let card = Card::current()?;
    let known =
        Known { flags, ..Known::new(address, bytes, card, Space::Pinned, Origin::Registered) };
    let mut table = lock(&TABLE);
    let before = table.live.range(..known.range.end).next_back();
    Code::HostMemoryAlreadyRegistered
        .unless(before.is_none_or(|(_, (other, _))| other.range.end <= address))?;
    if let Some(gpu) = card.device.as_gpu() {
        // SAFETY: as the caller promised.
        unsafe { gpu.register(pointer_to(address), bytes, flags) }?;
    }
    table.live.insert(address, (known, None));
    Ok(())
}

pub(super) fn unregister(address: u64) -> Result<()> {
    let is_start =
        |known: &Known| matches!(known.origin, Origin::Registered) && known.range.start == address;
    let known =
        find(address).filter(is_start).ok_or_else(|| Code::HostMemoryNotRegistered.error())?;
    stream::wait_for_card(known.card)?;
    lock(&TABLE).live.remove(&address);
    known.card.device.as_gpu().map_or(Ok(()), |gpu| gpu.unregister(pointer_to(address)))
}

/// Has transfers and reductions of the allocation at an address use a stream.
pub(super) fn bind_stream(address: u64, handle: i64) -> Result<()> {
    Stream::find(handle)?;
    let bound = change(address, |known| known.stream = handle);
    bound
        .ok_or_else(|| Code::InvalidValue.because("only device and managed data can have a stream"))
}

impl Known {
    fn new(address: u64, bytes: usize, card: &'static Card, space: Space, origin: Origin) -> Known {
        let range = address..address.saturating_add(bytes as u64);
        Known { range, card, space, origin, stream: NO_STREAM, flags: 0 }
    }

    /// The stream that it is bound to, if that still exists.
    pub(super) fn bound_stream(&self) -> Option<i64> {
        Some(self.stream)
            .filter(|&handle| handle == 0 || (handle != NO_STREAM && Stream::exists(handle)))
    }

    fn note_freed(&self) {
        if self.card.device.as_gpu().is_none() {
            CPU_BYTES.fetch_sub((self.range.end - self.range.start) as usize, Relaxed);
        }
    }
}

fn locate(variable: &'static Variable) -> Result<u64> {
    let card = Card::current()?;
    let instance = program::instance(variable, &Stream::null(card)?.queue)?;
    let (address, space) = match variable.kind {
        VariableKind::Managed => (address_of(instance.buffer.memory.host::<u8>()), Space::Managed),
        VariableKind::Device | VariableKind::Constant => {
            (instance.buffer.memory.address(), Space::Device)
        }
    };
    let known =
        || (Known::new(address, variable.bytes, card, space, Origin::Variable(instance)), None);
    lock(&TABLE).live.entry(address).or_insert_with(known);
    Ok(address)
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cuda_allocate(bytes: i64, allocator: CufAllocator) -> *mut c_void {
    let space = match allocator {
        CUF_ALLOCATOR_DEVICE => Space::Device,
        CUF_ALLOCATOR_PINNED => Space::Pinned,
        _ => Space::Managed,
    };
    pointer_to(match allocate(bytes.max(0) as usize, space) {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            status::status(Err(error), File::NONE, 0);
            0
        }
        result => status::or_raise(result, File::NONE, 0).unwrap_or(0),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cuda_free(address: *mut c_void, _allocator: CufAllocator) {
    status::or_raise(free(address_of(address)), File::NONE, 0);
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cuda_share(address: *mut c_void) {
    lock(&TABLE).shared.extend(Some(address_of(address)).filter(|&address| address != 0));
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cuda_variable(variable: &'static Variable) -> *mut c_void {
    pointer_to(status::or_raise(locate(variable), File::NONE, 0).unwrap_or(0))
}

#[unsafe(no_mangle)]
pub(super) extern "C" fn cuf_cuda_stream_of(address: *const c_void) -> i64 {
    find(address_of(address)).and_then(|known| known.bound_stream()).unwrap_or(NO_STREAM)
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cuda_bind_stream(address: *const c_void, stream: i64, file: File, line: u32) {
    status::or_raise(bind_stream(address_of(address), stream), file, line);
}
