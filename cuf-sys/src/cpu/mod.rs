//! The CPU device: runs a launch's blocks on a pool of threads, and returns when all have finished.

mod block;
mod cluster;
mod parts;
mod pool;
mod resident;
mod warp;

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::thread;

use cuf_abi::{CUF_BLOCK_ALIGN, CufBlock, CufCohort, CufDim3, CufHeader, CufRecord};

use self::block::{Outcome, Scheduler};
use self::cluster::Cluster;
use self::pool::MAX_THREADS as MAX_POOL_THREADS;
use crate::call::Packed;
use crate::device::setting;
use crate::error::bail;
use crate::image::CpuEntry;
use crate::memory::Heap;
use crate::{Fault, Result};

/// As on the largest cards, so that what runs on one runs here.
pub(crate) const MAX_SHARED_BYTES: u32 = 227 << 10;
/// Enough tiny blocks to pay for taking them from a counter that every thread shares.
const MAX_CHUNK: u64 = 32;

pub(crate) struct Settings {
    pub threads: usize,
    wide: bool,
}

/// What the environment asks for, as it was when first read.
pub(crate) fn settings() -> Result<&'static Settings> {
    static SETTINGS: OnceLock<Result<Settings>> = OnceLock::new();
    SETTINGS.get_or_init(Settings::read).as_ref().map_err(Clone::clone)
}

/// Runs every block, and gives the fault that stopped them, if one did.
///
/// # Safety
///
/// `packed` must hold the parameters that its kernel was compiled for, with host addresses.
pub(crate) unsafe fn launch(packed: &Packed) -> Result<Option<Fault>> {
    let (kernel, mut geometry, settings) = (packed.kernel, packed.geometry, settings()?);
    let wide = settings.wide && packed.unit_strides && geometry.block.x >= 4;
    let entry = kernel.wide.filter(|_| wide).unwrap_or(&kernel.narrow);
    if let Some(useful) = geometry.parts {
        geometry.grid = CufDim3 { x: parts::count(useful, settings.threads), y: 1, z: 1 };
        geometry.block = CufDim3 { x: entry.lanes, y: 1, z: 1 };
    }
    let CufDim3 { x, y, z } = geometry.grid;
    let blocks = u64::from(x) * u64::from(y) * u64::from(z);
    // A record of its own keeps an earlier fault, not yet collected, from stopping this launch.
    let mut record = CufRecord::default();
    let job = Job {
        packed: Packed { geometry, ..*packed },
        entry,
        record: &raw mut record,
        blocks,
        chunk: (blocks / (16 * settings.threads as u64)).clamp(1, MAX_CHUNK),
        next: Isolated(AtomicU64::new(0)),
        deadlocked: AtomicBool::new(false),
    };
    // SAFETY: the parameters start with a header, which nothing else is reading yet.
    unsafe { (*packed.params.cast::<CufHeader>()).record = job.record };
    let threads = job.clusters().min(settings.threads as u64) as usize;
    // The caller's stack may be too small for a kernel that recurses.
    let run = |work: &(dyn Fn(usize) + Sync)| pool::run(work, threads, !kernel.uses_stack);
    let has_started = if kernel.cooperative {
        let grid = resident::Grid::new(&job)?;
        run(&|_| grid.work()).map(|()| true)?
    } else if geometry.parts.is_some() {
        parts::share(&job, threads, run)?
    } else {
        let in_clusters = kernel.cluster != [1; 3];
        run(&|_| if in_clusters { Cluster::work(&job) } else { job.work(|| job.next_chunk()) })?;
        job.next.0.load(Relaxed) > 0
    };

    if record.state != 0 {
        let describe = match geometry.parts {
            _ if job.deadlocked.load(Relaxed) => Fault::deadlock,
            // A twin's threads and blocks are not those that the chevrons ask for.
            Some(_) => Fault::before_launch,
            None => Fault::in_kernel,
        };
        return Ok(Some(describe(kernel.module, &record)));
    }
    if !has_started {
        let bytes = job.block_bytes();
        bail!(OutOfMemory, "out of memory for the {bytes} bytes that a block needs");
    }
    Ok(None)
}

impl Settings {
    fn read() -> Result<Self> {
        let threads = match setting("CUF_CPU_THREADS") {
            None => thread::available_parallelism().map_or(1, NonZeroUsize::get),
            Some(value) => match value.parse() {
                Ok(threads @ 1..=MAX_POOL_THREADS) => threads,
                _ => bail!(
                    Environment,
                    "CUF_CPU_THREADS is `{value}`, but must be from 1 to {MAX_POOL_THREADS}"
                ),
            },
        };
        let wide = match setting("CUF_CPU_LANES").as_deref() {
            None => runs_wide_code(),
            Some("1") => false,
            Some(value) => bail!(Environment, "CUF_CPU_LANES is `{value}`, but must be 1 or unset"),
        };
        Ok(Self { threads, wide })
    }
}

#[cfg(target_arch = "x86_64")]
fn runs_wide_code() -> bool {
    macro_rules! has {
        ($($feature:tt)*) => { $(std::is_x86_feature_detected!($feature))&&* };
    }
    has!("avx" "avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe" "popcnt" "sse4.2" "xsave")
}

#[cfg(not(target_arch = "x86_64"))]
fn runs_wide_code() -> bool {
    true
}

/// One launch, as the threads that run it share it.
struct Job<'a> {
    packed: Packed,
    entry: &'a CpuEntry,
    record: *mut CufRecord,
    blocks: u64,
    chunk: u64,
    /// The first block or cluster not handed out. They go in order, since one may spin on an earlier one.
    next: Isolated<AtomicU64>,
    deadlocked: AtomicBool,
}

// SAFETY: the parameters are only read. The record's state is only touched atomically, and the rest
// of it only by the thread that swapped the state.
unsafe impl Sync for Job<'_> {}

/// On a cache line of its own.
#[repr(align(128))]
struct Isolated<T>(T);

/// What a thread keeps from one launch to the next.
struct Scratch {
    /// Shared memory, frames and stacks.
    memory: Heap,
    scheduler: Scheduler,
}

thread_local! {
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

impl Job<'_> {
    /// The bytes of shared memory, frames and stacks that a block needs.
    fn sizes(&self) -> [usize; 3] {
        let Packed { kernel, geometry, .. } = &self.packed;
        let align = |bytes: u32| bytes.next_multiple_of(CUF_BLOCK_ALIGN) as usize;
        let CufDim3 { x, y, z } = geometry.block;
        let groups = x.div_ceil(self.entry.lanes) * y * z;
        [
            align(kernel.static_shared) + align(geometry.shared_bytes),
            self.entry.frame_bytes.saturating_mul(groups as usize),
            if kernel.uses_stack { align(geometry.stack_bytes * geometry.threads()) } else { 0 },
        ]
    }

    /// All that a block needs, such that another block's memory can follow it.
    fn block_bytes(&self) -> usize {
        let align = CUF_BLOCK_ALIGN as usize;
        self.sizes()
            .into_iter()
            .fold(0, usize::saturating_add)
            .div_ceil(align)
            .max(1)
            .saturating_mul(align)
    }

    fn clusters(&self) -> u64 {
        self.blocks / self.packed.kernel.cluster.map(u64::from).iter().product::<u64>()
    }

    fn next_chunk(&self) -> Option<Range<u64>> {
        let first = self.next.0.fetch_add(self.chunk, Relaxed);
        (first < self.blocks).then(|| first..self.blocks.min(first + self.chunk))
    }

    /// Runs blocks until `next` has none left. A thread that cannot get memory leaves them to the others.
    fn work(&self, next: impl FnMut() -> Option<Range<u64>>) {
        let bytes = self.block_bytes();
        // The slot is gone if this is called from another thread-local's destructor.
        let kept = SCRATCH.try_with(Cell::take).ok().flatten();
        let mut scratch = match kept.filter(|scratch| scratch.memory.len() >= bytes) {
            Some(scratch) => scratch,
            None => {
                let Ok(memory) = Heap::zeroed(bytes) else { return };
                Box::new(Scratch { memory, scheduler: Scheduler::new() })
            }
        };
        self.run_blocks(&mut scratch, next);
        let _ = SCRATCH.try_with(|slot| slot.set(Some(scratch)));
    }

    /// The first block, ready to run in the part of a cluster's memory that is for this rank.
    fn block_in(&self, memory: &Heap, rank: usize, scheduler: &mut Scheduler) -> CufBlock {
        let Packed { kernel, program, geometry, .. } = &self.packed;
        let ([x, y, z], stride) = (kernel.cluster, self.block_bytes());
        let start = memory.start().wrapping_add(rank * stride);
        let ([shared, frames, _], grid) = (self.sizes(), geometry.grid);
        let mut block = CufBlock {
            grid_dim: grid,
            block_dim: geometry.block,
            shared: start,
            frames: start.wrapping_add(shared),
            stacks: start.wrapping_add(shared + frames),
            variables: program.addresses.as_ptr().cast(),
            cluster_dim: CufDim3 { x, y, z },
            cluster_shared: memory.start(),
            cluster_stride: stride as u64,
            ..CufBlock::default()
        };
        scheduler.prepare(&mut block, self.entry.lanes);
        block
    }

    fn run_blocks(
        &self,
        Scratch { memory, scheduler }: &mut Scratch,
        mut next: impl FnMut() -> Option<Range<u64>>,
    ) {
        let mut block = self.block_in(memory, 0, scheduler);
        let (params, grid) = (&self.packed.params, block.grid_dim);
        while let Some(blocks) = next() {
            block.index = coordinates(blocks.start, grid);
            for _ in blocks {
                if self.state().load(Relaxed) != 0 {
                    return;
                }
                // SAFETY: `block` has the memory that the entry asks for, and `launch`'s caller
                // vouches for the parameters.
                match unsafe { scheduler.run(self.entry, *params, &block) } {
                    Outcome::Finished => advance(&mut block.index, grid),
                    Outcome::Faulted | Outcome::Paused(_) | Outcome::Arrived => return,
                    Outcome::Deadlocked(cohort) => return self.report_deadlock(&block, &cohort),
                }
            }
        }
    }

    fn state(&self) -> &AtomicU32 {
        // SAFETY: the record outlives the job, and its state is only touched atomically meanwhile.
        unsafe { AtomicU32::from_ptr(&raw mut (*self.record).state) }
    }

    fn report_deadlock(&self, block: &CufBlock, cohort: &CufCohort) {
        if self.state().compare_exchange(0, 1, Relaxed, Relaxed).is_err() {
            return;
        }
        self.deadlocked.store(true, Relaxed);
        let from_one = |CufDim3 { x, y, z }| CufDim3 { x: x + 1, y: y + 1, z: z + 1 };
        let thread =
            CufDim3 { x: cohort.thread.x + cohort.lanes.trailing_zeros(), ..cohort.thread };
        // SAFETY: winning the swap gives this thread the rest of the record.
        unsafe {
            (*self.record).site = cohort.site;
            (*self.record).thread = from_one(thread);
            (*self.record).block = from_one(block.index);
        }
    }
}

fn coordinates(number: u64, grid: CufDim3) -> CufDim3 {
    let (width, height) = (u64::from(grid.x), u64::from(grid.y));
    let row = number / width;
    CufDim3 { x: (number % width) as u32, y: (row % height) as u32, z: (row / height) as u32 }
}

/// Steps to the next block without dividing, which would cost as much as a small block does.
fn advance(index: &mut CufDim3, grid: CufDim3) {
    index.x += 1;
    if index.x == grid.x {
        (index.x, index.y) = (0, index.y + 1);
        if index.y == grid.y {
            (index.y, index.z) = (0, index.z + 1);
        }
    }
}
