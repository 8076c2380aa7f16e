//! Runs the twin of a `!$cuf` loop's kernel, whose blocks are parts of the loop that may run in any order.
//!
//! Each thread starts on the same share of them at every launch, and so finds its data in its own cache.
//! It then helps with the others' shares.

use std::iter;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::{Isolated, Job};
use crate::Result;

/// The parts in a share, which are enough to even out a core that is slow or late.
const SHARE: u64 = 16;

/// How many parts to make for some threads, of a loop that is worth `useful`.
pub(super) fn count(useful: u32, threads: usize) -> u32 {
    let (useful, threads) = (u64::from(useful), threads as u64);
    let parts = match threads {
        1 => 1,
        _ if useful < threads => useful,
        // A thread that takes a part of another's share must fetch its data, so parts are few.
        _ => (useful / threads).div_ceil(4).min(SHARE) * threads,
    };
    parts as u32
}

/// Gives `run` the work of each of so many threads, which divide the parts evenly. Says whether any began.
pub(super) fn share(
    job: &Job<'_>,
    threads: usize,
    run: impl FnOnce(&(dyn Fn(usize) + Sync)) -> Result<()>,
) -> Result<bool> {
    let each = job.blocks / threads as u64;
    let mut taken = SmallVec::<[Isolated<AtomicU64>; 32]>::new();
    taken.resize_with(threads, || Isolated(AtomicU64::new(0)));
    let taken = &taken[..];
    let take = |share: usize| {
        // Reading first leaves a finished share's line in its owner's cache.
        let part = Some(&taken[share].0).filter(|taken| taken.load(Relaxed) < each)?;
        let part = Some(part.fetch_add(1, Relaxed)).filter(|&part| part < each)?;
        Some(share as u64 * each + part)
    };
    run(&|own| {
        let shares = (own..threads).chain(0..own);
        let mut parts = shares.flat_map(|share| iter::from_fn(move || take(share)));
        job.work(|| parts.next().map(|part| part..part + 1));
    })?;
    Ok(taken[0].0.load(Relaxed) > 0)
}
