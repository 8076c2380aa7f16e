//! The devices as a Fortran program numbers them, and their attributes and limits.
//!
//! With `CUF_DEVICE=cpu`, or with no GPU, the CPU is the only one. It describes itself as a card whose
//! limits are those that the CPU device keeps to.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once};

use cuf_abi::CUF_MAX_THREADS;

use super::descriptors::Pool;
use super::status::Code;
use super::{memory, thread};
use crate::launch::{DEFAULT_STACK_BYTES, MAX_BLOCK, MAX_GRID};
use crate::transfer::MAX_PITCH;
use crate::{Device, ErrorKind, Result, cpu, lock};

/// The `CUdevice_attribute` that counts multiprocessors.
pub(super) const MULTIPROCESSORS: i32 = 16;
/// The `CUlimit`s that a program can set: a thread's stack, the output buffer and the heap.
const DEFAULT_LIMITS: [usize; 3] = [DEFAULT_STACK_BYTES, 1 << 20, 8 << 20];
pub(super) const STACK_LIMIT: usize = 0;

const CPU_MULTIPROCESSORS: usize = 16;
const CPU_THREADS_PER_MULTIPROCESSOR: u32 = 2048;
const CPU_BLOCKS_PER_MULTIPROCESSOR: u32 = 32;
/// The last `CUdevice_attribute` of CUDA 12.0.
const LAST_ATTRIBUTE: i32 = 130;

/// What host Fortran keeps for a device.
pub(super) struct Card {
    pub device: Device,
    pub descriptors: Pool,
    /// By `CUlimit`.
    pub limits: [AtomicUsize; 3],
}

static CARDS: Mutex<Vec<&Card>> = Mutex::new(Vec::new());

impl Card {
    /// The thread's current device, which starts as `Device::best`.
    pub(super) fn current() -> Result<&'static Card> {
        if let Some(card) = thread::with(|thread| thread.card) {
            return Ok(card);
        }
        let card = Card::of(Device::best().map_err(|error| match error.kind() {
            ErrorKind::Unavailable => error.with_code(Code::NoDevice as u32),
            _ => error,
        })?);
        Ok(thread::with(|thread| *thread.card.insert(card)))
    }

    pub(super) fn of(device: Device) -> &'static Card {
        static HOOKED: Once = Once::new();
        HOOKED.call_once(|| cuf_fortran::at_end(thread::at_end));
        let mut cards = lock(&CARDS);
        cards.iter().copied().find(|card| card.device == device).unwrap_or_else(|| {
            let limits = DEFAULT_LIMITS.map(AtomicUsize::new);
            let card = Box::leak(Box::new(Card { device, descriptors: Pool::default(), limits }));
            cards.push(card);
            card
        })
    }

    /// Every device that has been used.
    pub(super) fn opened() -> Vec<&'static Card> {
        lock(&CARDS).clone()
    }

    /// How many devices there are. It opens none: each rank of an MPI job asks before it picks its own.
    pub(super) fn count() -> Result<usize> {
        let on_cpu = match thread::with(|thread| thread.card) {
            Some(card) => card.device.as_gpu().is_none(),
            None => Device::best_is_cpu()?,
        };
        if on_cpu { Ok(1) } else { Device::gpu_count() }
    }

    pub(super) fn numbered(ordinal: i64) -> Result<&'static Card> {
        Code::InvalidDevice.unless((0..Card::count()? as i64).contains(&ordinal))?;
        match thread::with(|thread| thread.card) {
            Some(card) if card.ordinal() == ordinal as usize => Ok(card),
            None if Device::best_is_cpu()? => Card::current(),
            _ => Device::gpu(ordinal as usize).map(Card::of),
        }
    }

    pub(super) fn ordinal(&self) -> usize {
        self.device.as_cudarc().map_or(0, |context| context.ordinal())
    }

    pub(super) fn reset_limits(&self) {
        self.limits
            .iter()
            .zip(DEFAULT_LIMITS)
            .for_each(|(limit, value)| limit.store(value, Relaxed));
    }

    /// The free and the total bytes of device memory.
    pub(super) fn memory(&self) -> Result<[usize; 2]> {
        if let Some(gpu) = self.device.as_gpu() {
            self.device.release_memory();
            return gpu.memory();
        }
        // SAFETY: `sysconf` has no preconditions.
        let [pages, page] =
            [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|n| unsafe { libc::sysconf(n) });
        let total = (pages * page) as usize;
        Ok([total.saturating_sub(memory::on_cpu()), total])
    }

    /// A `CUdevice_attribute`.
    pub(super) fn attribute(&self, which: i32) -> Result<i32> {
        if let Some(gpu) = self.device.as_gpu() {
            return gpu.attribute(which);
        }
        let value = match which {
            1 => CUF_MAX_THREADS,
            2..=4 => MAX_BLOCK[which as usize - 2],
            5..=7 => MAX_GRID[which as usize - 5],
            // Shared memory for a block that does not opt in.
            8 => 48 << 10,
            // Constant memory, and registers for each block and multiprocessor.
            9 | 12 | 82 => 64 << 10,
            // The warp's size.
            10 => 32,
            11 => MAX_PITCH as u32,
            MULTIPROCESSORS => cpu::settings()?.threads.min(CPU_MULTIPROCESSORS) as u32,
            39 => CPU_THREADS_PER_MULTIPROCESSOR,
            // The compute capability's major number: that of the oldest card that runs all our code.
            75 => 9,
            81 | 97 => cpu::MAX_SHARED_BYTES,
            // The ratio of single to double precision.
            87 => 2,
            106 => CPU_BLOCKS_PER_MULTIPROCESSOR,
            // Integrated, mapped memory, unified addressing, managed and pageable memory, concurrent
            // access, and cooperative launch.
            18 | 19 | 41 | 83 | 88 | 89 | 95 => 1,
            _ if (1..=LAST_ATTRIBUTE).contains(&which) => 0,
            _ => return Err(Code::InvalidValue.error()),
        };
        Ok(value as i32)
    }
}

/// How many blocks one of the CPU's multiprocessors is said to hold.
pub(super) fn cpu_occupancy(threads: u32, shared_bytes: u32) -> u32 {
    let by_threads = CPU_THREADS_PER_MULTIPROCESSOR / threads.next_multiple_of(32);
    CPU_BLOCKS_PER_MULTIPROCESSOR.min(by_threads).min(cpu::MAX_SHARED_BYTES / shared_bytes.max(1))
}
