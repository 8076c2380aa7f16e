//! Counts for each kernel and source line, and the model of memory behind them.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use crate::program::{Site, WARP};

const SECTOR_BYTES: u64 = 32;
const BANKS: usize = 32;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub warp_instructions: u64,
    pub thread_instructions: u64,
    sectors: u64,
    ideal_sectors: u64,
    shared_accesses: u64,
    bank_conflicts: u64,
}

impl Counts {
    /// Counts one warp's access of `bytes` a lane to global memory.
    pub fn global(&mut self, addresses: &[Option<u64>; WARP], bytes: usize) {
        let distinct = |unit| distinct(addresses.iter().flatten().map(|at| at / unit)).len() as u64;
        self.sectors += distinct(SECTOR_BYTES);
        self.ideal_sectors += (distinct(1) * bytes as u64).div_ceil(SECTOR_BYTES);
    }

    /// Counts one warp's access of `bytes` a lane to shared memory.
    pub fn shared(&mut self, addresses: &[Option<u64>; WARP], bytes: usize) {
        self.shared_accesses += u64::from(addresses.iter().any(Option::is_some));
        // Wide accesses are served by half or quarter warps, and only lanes served together conflict.
        for together in addresses.chunks(WARP / bytes.div_ceil(4)) {
            let mut words_in_bank = [0u64; BANKS];
            for word in distinct(together.iter().flatten().map(|at| at / 4)) {
                words_in_bank[word as usize % BANKS] += 1;
            }
            self.bank_conflicts += words_in_bank.into_iter().fold(1, u64::max) - 1;
        }
    }

    fn columns(&self) -> [u64; 6] {
        [
            self.warp_instructions,
            self.thread_instructions,
            self.sectors,
            self.ideal_sectors,
            self.shared_accesses,
            self.bank_conflicts,
        ]
    }
}

fn distinct(values: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}

#[derive(Default)]
pub struct Profile {
    kernels: BTreeMap<String, Kernel>,
}

#[derive(Default)]
struct Kernel {
    launches: u64,
    lines: BTreeMap<(Arc<str>, u32), [u64; 6]>,
}

impl Profile {
    /// Adds one launch, which has `counts` for each of `sites`.
    pub fn add(&mut self, kernel: &str, sites: &[Site], counts: &[Counts]) {
        let kernel = self.kernels.entry(kernel.into()).or_default();
        kernel.launches += 1;
        for (site, counts) in sites.iter().zip(counts).filter(|(_, c)| **c != Counts::default()) {
            let totals = kernel.lines.entry((site.file.clone(), site.line)).or_default();
            totals.iter_mut().zip(counts.columns()).for_each(|(total, count)| *total += count);
        }
    }

    pub fn append_to(&self, path: &Path) -> std::io::Result<()> {
        let mut text = String::new();
        for (name, Kernel { launches, lines }) in &self.kernels {
            for ((file, line), totals) in lines {
                let totals = totals.map(|total| total.to_string()).join("\t");
                text += &format!("{name}\t{file}\t{line}\t{launches}\t{totals}\n");
            }
        }
        // One write, so that processes which share the file do not interleave their records.
        std::fs::File::options().create(true).append(true).open(path)?.write_all(text.as_bytes())
    }
}
