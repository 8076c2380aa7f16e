//! The simulated card's limits and attributes, which follow from its compute capability.

use crate::config::Config;

pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const DEFAULT_SHARED_BYTES: usize = 48 * 1024;
pub const MAX_STACK_BYTES: usize = 512 * 1024;
/// The simulator allocates no registers. It says that every kernel takes this many, which limits none.
pub const REGISTERS_PER_THREAD: i32 = 32;

const LAST_ATTRIBUTE: u32 = 147;

pub struct Card {
    capability: u32,
    threads_per_multiprocessor: usize,
    blocks_per_multiprocessor: usize,
    shared_per_multiprocessor: usize,
    reserved_shared_per_block: usize,
}

impl Card {
    pub fn new(config: &Config) -> Card {
        let (threads, blocks, shared_kib) = match config.capability {
            75 => (1024, 16, 64),
            ..80 => (2048, 32, 96),
            80 => (2048, 32, 164),
            81..=88 => (1536, 16, 100),
            90..110 => (2048, 32, 228),
            _ => (1536, 24, 100),
        };
        Card {
            capability: config.capability,
            threads_per_multiprocessor: threads,
            blocks_per_multiprocessor: blocks,
            shared_per_multiprocessor: shared_kib * 1024,
            reserved_shared_per_block: if config.capability >= 80 { 1024 } else { 0 },
        }
    }

    /// The most shared memory that a block may have, if its kernel opts in.
    pub fn max_shared_bytes(&self) -> usize {
        if self.capability < 70 { DEFAULT_SHARED_BYTES } else { self.shared_each(1) }
    }

    /// The shared memory that each of `blocks` on one multiprocessor can have.
    pub fn shared_each(&self, blocks: usize) -> usize {
        (self.shared_per_multiprocessor / blocks).saturating_sub(self.reserved_shared_per_block)
    }

    /// How many blocks one multiprocessor holds.
    pub fn occupancy(&self, threads: usize, shared_bytes: usize) -> usize {
        let by_threads = self.threads_per_multiprocessor / threads.next_multiple_of(32);
        let each = shared_bytes.saturating_add(self.reserved_shared_per_block).max(1);
        self.blocks_per_multiprocessor.min(by_threads).min(self.shared_per_multiprocessor / each)
    }

    /// The value of a `CUdevice_attribute`. A feature that is not simulated has the value 0.
    pub fn attribute(&self, config: &Config, ordinal: usize, attribute: u32) -> Option<usize> {
        Some(match attribute {
            1 => MAX_THREADS as usize,
            2..=4 => MAX_BLOCK[attribute as usize - 2] as usize,
            5..=7 => MAX_GRID[attribute as usize - 5] as usize,
            8 => DEFAULT_SHARED_BYTES,
            // Constant memory, and registers for each block and multiprocessor.
            9 | 12 | 82 => 65536,
            // Warp size.
            10 => 32,
            // Pitch.
            11 => i32::MAX as usize,
            // The clock rates of processor and memory, in kHz.
            13 | 36 => 1_000_000,
            16 => config.multiprocessors as usize,
            // PCI bus.
            33 => ordinal + 1,
            // Memory bus width.
            37 => 256,
            // L2 cache.
            38 => 4 << 20,
            39 => self.threads_per_multiprocessor,
            // Copy engines, and the ratio of single to double precision.
            40 | 87 => 2,
            75 => self.capability as usize / 10,
            76 => self.capability as usize % 10,
            81 => self.shared_per_multiprocessor,
            89 => config.concurrent_managed.into(),
            97 => self.max_shared_bytes(),
            106 => self.blocks_per_multiprocessor,
            111 => self.reserved_shared_per_block,
            // Cluster launch.
            120 => (self.capability >= 90).into(),
            // Overlap, mapped memory, concurrent kernels, unified addressing, priorities, L1 caching,
            // managed memory, preemption, registered pointers, cooperative launch, registration, pools.
            15 | 19 | 31 | 41 | 78..=80 | 83 | 90 | 91 | 95 | 99 | 115 => 1,
            _ if (1..=LAST_ATTRIBUTE).contains(&attribute) => 0,
            _ => return None,
        })
    }
}
