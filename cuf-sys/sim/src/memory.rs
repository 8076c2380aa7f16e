//! Every allocation that a card can reach, and which of its bytes have been written.
//!
//! A device address is mapped nowhere in the process, so the host faults on it, and is never used
//! twice. Managed and pinned memory is real host memory.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::{NonNull, null_mut};

/// What is known of a byte of device, shared or local memory.
pub const UNSET: u8 = 0;
pub const SET: u8 = 1;
/// Holds the result of arithmetic on an unset value.
pub const COMPUTED: u8 = 2;

/// Linux puts programs, heaps and libraries far above this range.
pub const DEVICE_ADDRESSES: std::ops::Range<u64> = 0x2000_0000_0000..0x5000_0000_0000;
/// The least gap between device allocations, within which a stray access names its neighbour.
const GAP: u64 = 1 << 18;
const REMEMBERED_FREES: usize = 8192;
/// Fresh memory holds this byte, but for a module's, which is zero. A larger allocation is left untouched, to
/// cost nothing until used.
pub const POISON: u8 = 0xcd;
const MAX_POISONED_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    /// From `cuMemAllocAsync`.
    Pooled,
    /// From a kernel's `malloc`.
    Heap,
    Variable,
    Constant,
    Managed,
    Pinned,
    Registered,
}

impl Kind {
    pub fn host_reaches(self) -> bool {
        matches!(self, Kind::Managed | Kind::Pinned | Kind::Registered)
    }
}

#[derive(Clone, Copy)]
pub struct Owner {
    pub context: usize,
    pub device: usize,
    pub thread: u64,
}

pub struct Allocation {
    pub address: u64,
    pub bytes: usize,
    pub kind: Kind,
    pub owner: Owner,
    /// Set for a module's variable.
    pub name: Option<String>,
    /// Whether its free has been asked for, though it may still be queued.
    pub released: bool,
    /// Whether managed memory is attached to all streams.
    pub attached_globally: bool,
    /// Whether the client means it to last until exit, so that it is no leak.
    pub is_kept: bool,
    /// Whether kernels set its first word to say that they have failed.
    pub is_failure_flag: bool,
    storage: Storage,
}

enum Storage {
    /// The data, and after it one state byte for each byte.
    Private(Zeroed),
    /// The second mapping, if any, stays open to the card while the first is closed to the host.
    Mapped(Mapping, Option<Mapping>),
    Borrowed,
    /// Keeps a host address from being used again.
    Freed {
        _reserved: Option<Mapping>,
    },
}

/// Bytes of a live allocation, and their states where those are tracked.
#[derive(Clone, Copy)]
pub struct Span {
    pub data: *mut u8,
    pub states: Option<NonNull<u8>>,
}

impl Span {
    /// # Safety
    /// `offset` must not pass the end of the span.
    #[inline]
    pub unsafe fn at(self, offset: usize) -> Span {
        // SAFETY: the caller keeps within the span, and the states are as long as the data.
        unsafe { Span { data: self.data.add(offset), states: self.states.map(|s| s.add(offset)) } }
    }
}

impl Allocation {
    pub fn span(&self) -> Span {
        match &self.storage {
            // Marking all of a variable as set would cost memory that a large one may never use.
            Storage::Private(Zeroed(data)) if self.kind == Kind::Variable => {
                Span { data: *data, states: None }
            }
            Storage::Private(Zeroed(data)) => {
                Span { data: *data, states: NonNull::new(data.wrapping_add(self.bytes)) }
            }
            Storage::Mapped(_, Some(alias)) => Span { data: alias.start.cast(), states: None },
            _ => Span { data: self.address as *mut u8, states: None },
        }
    }

    pub fn describe(&self) -> String {
        let kind = match self.kind {
            Kind::Device | Kind::Pooled | Kind::Variable => "device",
            Kind::Heap => "`malloc`",
            Kind::Constant => "constant",
            Kind::Managed => "managed",
            Kind::Pinned | Kind::Registered => "pinned",
        };
        match &self.name {
            Some(name) => format!("{kind} variable `{name}` of {} bytes", self.bytes),
            None => format!("a {kind} allocation of {} bytes", self.bytes),
        }
    }

    /// Whether the client made it and has yet to free it.
    pub fn is_outstanding(&self) -> bool {
        !self.released && self.name.is_none()
    }

    /// Whether it would be a leak if the process ended now.
    pub fn is_forgotten(&self) -> bool {
        self.is_outstanding() && !self.is_kept
    }

    fn is_freed(&self) -> bool {
        matches!(self.storage, Storage::Freed { .. })
    }
}

pub struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    freed: VecDeque<u64>,
    next_address: u64,
    /// By card.
    used: HashMap<usize, usize>,
    /// By context.
    heap_used: HashMap<usize, usize>,
    capacity: usize,
    concurrent_managed: bool,
    managed_is_closed: bool,
}

// SAFETY: the pointers are to memory that `Memory` owns, or that a client registered with the
// driver, and neither belongs to a thread.
unsafe impl Send for Memory {}

impl Memory {
    pub fn new(capacity: usize, concurrent_managed: bool) -> Memory {
        Memory {
            allocations: BTreeMap::new(),
            freed: VecDeque::new(),
            next_address: DEVICE_ADDRESSES.start + GAP,
            used: HashMap::new(),
            heap_used: HashMap::new(),
            capacity,
            concurrent_managed,
            managed_is_closed: false,
        }
    }

    pub fn allocate(&mut self, kind: Kind, bytes: usize, owner: Owner) -> Option<&mut Allocation> {
        let room = if kind.host_reaches() { self.capacity } else { self.available(owner.device) };
        if bytes > room {
            return None;
        }
        let (address, storage) = if kind.host_reaches() {
            let (host, alias) =
                Mapping::new(bytes, kind == Kind::Managed && !self.concurrent_managed)?;
            (host.start as u64, Storage::Mapped(host, alias))
        } else {
            let address = self.next_address;
            self.next_address += (2 * bytes as u64 + GAP).next_multiple_of(GAP);
            let data =
                Zeroed::new(2 * bytes).filter(|_| DEVICE_ADDRESSES.contains(&self.next_address))?;
            if bytes <= MAX_POISONED_BYTES && !matches!(kind, Kind::Variable | Kind::Constant) {
                // SAFETY: the buffer has twice this many bytes.
                unsafe { data.0.write_bytes(POISON, bytes) };
            }
            *self.used.entry(owner.device).or_default() += bytes;
            (address, Storage::Private(data))
        };
        if kind == Kind::Heap {
            *self.heap_used.entry(owner.context).or_default() += bytes;
        }
        Some(self.insert(address, bytes, kind, owner, storage))
    }

    /// Lets the card reach the client's own memory. Fails if it overlaps any that is known.
    pub fn register(&mut self, address: u64, bytes: usize, owner: Owner) -> Option<()> {
        let last = self.allocations.range(..address.checked_add(bytes as u64)?).next_back();
        if last.is_some_and(|(start, other)| start + other.bytes as u64 > address) {
            return None;
        }
        self.insert(address, bytes, Kind::Registered, owner, Storage::Borrowed);
        Some(())
    }

    fn insert(
        &mut self,
        address: u64,
        bytes: usize,
        kind: Kind,
        owner: Owner,
        storage: Storage,
    ) -> &mut Allocation {
        let allocation = Allocation {
            address,
            bytes,
            kind,
            owner,
            name: None,
            released: false,
            attached_globally: false,
            is_kept: false,
            is_failure_flag: false,
            storage,
        };
        // The client may have unmapped memory here without unregistering it.
        self.allocations.remove(&address);
        self.allocations.entry(address).or_insert(allocation)
    }

    pub fn free(&mut self, address: u64) {
        let Some(allocation) = self.starting_at(address) else { return };
        allocation.released = true;
        let (kind, bytes, owner) = (allocation.kind, allocation.bytes, allocation.owner);
        match std::mem::replace(&mut allocation.storage, Storage::Freed { _reserved: None }) {
            Storage::Mapped(host, _) => {
                host.discard();
                allocation.storage = Storage::Freed { _reserved: Some(host) };
            }
            Storage::Private(_) => *self.used.entry(owner.device).or_default() -= bytes,
            Storage::Borrowed | Storage::Freed { .. } => {
                self.allocations.remove(&address);
                return;
            }
        }
        if kind == Kind::Heap {
            *self.heap_used.entry(owner.context).or_default() -= bytes;
        }
        self.freed.push_back(address);
        if self.freed.len() > REMEMBERED_FREES {
            self.freed.pop_front().map(|oldest| self.allocations.remove(&oldest));
        }
    }

    /// Whether a failure flag starts at `address`, and is set.
    pub fn is_raised_flag(&self, address: u64) -> bool {
        self.find(address, size_of::<u32>()).is_some_and(|found| {
            // SAFETY: `find` gives a live allocation that holds these four bytes.
            let word = || unsafe { found.span().data.cast::<u32>().read_unaligned() };
            found.is_failure_flag && found.address == address && word() != 0
        })
    }

    pub fn available(&self, device: usize) -> usize {
        self.capacity - self.used.get(&device).unwrap_or(&0)
    }

    pub fn heap_used(&self, context: usize) -> usize {
        self.heap_used.get(&context).copied().unwrap_or(0)
    }

    pub fn live(&self) -> impl Iterator<Item = &Allocation> {
        self.allocations.values().filter(|allocation| !allocation.is_freed())
    }

    pub fn starting_at(&mut self, address: u64) -> Option<&mut Allocation> {
        self.allocations.get_mut(&address).filter(|allocation| !allocation.is_freed())
    }

    /// The live allocation that holds all `bytes` at `address`.
    pub fn find(&self, address: u64, bytes: usize) -> Option<&Allocation> {
        let (start, found) = self.allocations.range(..=address).next_back()?;
        let fits = ((address - start) as usize).checked_add(bytes)? <= found.bytes;
        (fits && !found.is_freed()).then_some(found)
    }

    pub fn span(&self, address: u64, bytes: usize) -> Option<Span> {
        let found = self.find(address, bytes)?;
        // SAFETY: `find` has checked that the address lies within the allocation.
        Some(unsafe { found.span().at((address - found.address) as usize) })
    }

    /// Whether `address` is the client's own memory, of which the driver knows nothing.
    pub fn is_pageable(&self, address: u64) -> bool {
        let before = self.allocations.range(..=address).next_back();
        !DEVICE_ADDRESSES.contains(&address)
            && before.is_none_or(|(start, other)| address - start >= other.bytes as u64)
    }

    /// Says what is wrong with an access, such as "read of 4 bytes", that `find` refused.
    pub fn explain(&self, access: &str, address: u64) -> String {
        let before = self.allocations.range(..=address).next_back();
        let before = before
            .map(|(start, other)| ((address - start).saturating_sub(other.bytes as u64), other));
        let after =
            self.allocations.range(address..).next().map(|(start, other)| (start - address, other));
        let nearest = before.into_iter().chain(after).min_by_key(|&(distance, _)| distance);
        let reach = if DEVICE_ADDRESSES.contains(&address) { u64::MAX } else { GUARD_BYTES as u64 };
        match nearest.filter(|&(distance, _)| distance < reach) {
            Some((_, near)) => {
                let fault = if near.is_freed() { "use after free:" } else { "out-of-bounds" };
                let offset = address.wrapping_sub(near.address) as i64;
                format!("{fault} {access} at offset {offset} of {}", near.describe())
            }
            None => {
                format!("illegal {access} at {address:#x}, which is host memory or none at all")
            }
        }
    }

    /// On a card without concurrent managed access, shuts the host out of managed memory or lets it in.
    pub fn close_managed(&mut self, closed: bool) {
        if self.concurrent_managed || !(closed || self.managed_is_closed) {
            return;
        }
        self.managed_is_closed = closed;
        for allocation in self.allocations.values_mut() {
            if let Storage::Mapped(host, Some(_)) = &mut allocation.storage {
                host.close(closed && allocation.attached_globally);
            }
        }
    }
}

/// Zeroed memory that costs nothing until it is touched, and whose allocation may fail.
struct Zeroed(*mut u8);

impl Zeroed {
    fn new(bytes: usize) -> Option<Zeroed> {
        // SAFETY: `calloc` has no preconditions.
        NonNull::new(unsafe { libc::calloc(bytes.max(1), 1) })
            .map(|data| Zeroed(data.as_ptr().cast()))
    }
}

impl Drop for Zeroed {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `calloc`, and only this value owns it.
        unsafe { libc::free(self.0.cast()) }
    }
}

/// Mapped after each host allocation, so that a kernel's overrun does not land in the next.
const GUARD_BYTES: usize = 4096;
const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;
const ANONYMOUS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

struct Mapping {
    start: *mut libc::c_void,
    bytes: usize,
    closed: bool,
}

impl Mapping {
    fn new(bytes: usize, aliased: bool) -> Option<(Mapping, Option<Mapping>)> {
        let bytes = bytes + GUARD_BYTES;
        let map = |flags, file| {
            // SAFETY: a mapping at an address of the kernel's choice disturbs no other.
            let start = unsafe { libc::mmap(null_mut(), bytes, READ_WRITE, flags, file, 0) };
            (start != libc::MAP_FAILED).then(|| Mapping { start, bytes, closed: false })
        };
        if !aliased {
            return Some((map(ANONYMOUS, -1)?, None));
        }
        // SAFETY: the name is a C string, and a descriptor that is not negative is ours alone.
        let file = unsafe {
            let file = libc::memfd_create(c"cuf-sim".as_ptr(), libc::MFD_CLOEXEC);
            std::fs::File::from((file >= 0).then(|| OwnedFd::from_raw_fd(file))?)
        };
        file.set_len(bytes as u64).ok()?;
        let view = || map(libc::MAP_SHARED, file.as_raw_fd());
        Some((view()?, Some(view()?)))
    }

    fn close(&mut self, closed: bool) {
        if std::mem::replace(&mut self.closed, closed) != closed {
            // SAFETY: the range is this mapping, which the driver itself reaches only by its alias.
            unsafe {
                libc::mprotect(
                    self.start,
                    self.bytes,
                    if closed { libc::PROT_NONE } else { READ_WRITE },
                )
            };
        }
    }

    /// Gives the pages back, but keeps the addresses.
    fn discard(&self) {
        // SAFETY: the range that is replaced is exactly this mapping.
        unsafe {
            libc::mmap(self.start, self.bytes, libc::PROT_NONE, ANONYMOUS | libc::MAP_FIXED, -1, 0)
        };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping, and only this value owns it.
        unsafe { libc::munmap(self.start, self.bytes) };
    }
}
