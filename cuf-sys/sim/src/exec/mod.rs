//! Runs one launch to its end, or to its first fault.
//!
//! An instruction runs for a whole warp at once. Clusters, which are mostly one block, run one after
//! another, and more become resident only while one spins, so results never depend on
//! the host's timing.

mod access;
mod barrier;
mod call;
mod collective;
mod frame;
mod locate;
mod order;
mod place;
mod race;
mod special;
mod system;
mod warp;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use crate::config::Config;
use crate::memory::{Memory, Owner};
use crate::profile::{Counts, Profile};
use crate::program::{Function, Program, SiteId, WARP};
use crate::status::{Report, Status};
use frame::{Frame, Pool};
use locate::{Regions, Shared};
use order::{BlockOrder, Order};
use warp::{Step, Warp};

/// A block that spins while it changes memory still lets another in after this many rounds.
const ROUNDS_PER_ADMISSION: u64 = 64;

const MAX_TRACED_CALLS: usize = 8;

pub struct Launch {
    pub program: Arc<Program>,
    pub kernel: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: usize,
    pub parameters: Vec<u8>,
    pub stack_bytes: usize,
    pub heap_bytes: usize,
    /// How many blocks the card holds at once.
    pub resident_blocks: usize,
    /// The address of the grid's barrier, or 0 unless the launch is cooperative.
    pub workspace: u64,
    pub owner: Owner,
    /// The cards whose memory it may touch, one bit each.
    pub cards: u32,
}

impl Launch {
    pub fn function(&self) -> &Function {
        &self.program.functions[self.kernel]
    }

    fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    fn cluster(&self) -> [u32; 3] {
        self.function().bounds.cluster.unwrap_or([1; 3])
    }

    fn cluster_size(&self) -> usize {
        self.cluster().iter().map(|&extent| extent as usize).product()
    }

    fn blocks(&self) -> u64 {
        self.grid.iter().map(|&extent| u64::from(extent)).product()
    }
}

fn coordinates(index: u64, extents: [u32; 3]) -> [u64; 3] {
    let [x, y, _] = extents.map(u64::from);
    [index % x, index / x % y, index / x / y]
}

pub fn run(
    launch: &Launch,
    config: &Config,
    memory: &mut Memory,
    profile: &mut Profile,
) -> std::result::Result<(), Report> {
    let sites = &launch.program.sites;
    let pool = Pool::new(&launch.program);
    let mut machine = Machine {
        launch,
        config,
        memory,
        pool: &pool,
        regions: Regions::default(),
        order: Order::new(launch.threads()),
        counts: config.profile.as_ref().map(|_| vec![Counts::default(); sites.len()]),
        clock: 0,
        progress: 0,
        round: Round::default(),
    };
    let outcome = machine.run();
    if let Some(counts) = &machine.counts {
        profile.add(&launch.function().name, sites, counts);
    }
    outcome.map_err(|fault| Report {
        status: fault.status,
        text: format!(
            "{}: {}\n  in kernel `{}`, {} (counted from {}){}",
            launch.program.describe(fault.site),
            fault.what,
            launch.function().name,
            machine.name_thread(fault.block, fault.thread),
            config.style.first_index,
            fault.notes.iter().map(|note| format!("\n  {note}")).collect::<String>(),
        ),
    })
}

type Result<T> = std::result::Result<T, Box<Fault>>;

struct Fault {
    status: Status,
    what: String,
    notes: Vec<String>,
    site: SiteId,
    block: u64,
    thread: u32,
    is_about_unset_data: bool,
}

impl Fault {
    fn note(mut self: Box<Self>, note: String) -> Box<Self> {
        self.notes.push(note);
        self
    }
}

/// The state that all blocks of a launch share.
struct Machine<'l> {
    launch: &'l Launch,
    config: &'l Config,
    memory: &'l mut Memory,
    pool: &'l Pool<'l>,
    regions: Regions,
    order: Order,
    /// By site, when profiling.
    counts: Option<Vec<Counts>>,
    /// One tick for each warp instruction, and for each nanosecond slept.
    clock: u64,
    /// Rises whenever something happens that a spinning thread could be waiting for.
    progress: u64,
    round: Round,
}

/// What happened while each resident warp had one turn.
#[derive(Default)]
struct Round {
    /// Some lanes polled memory and gave way.
    spun: bool,
    /// Some warp used up its turn.
    busy: bool,
}

struct Block {
    /// Its place in the grid, x fastest.
    index: u64,
    /// Its place in its cluster.
    rank: usize,
    /// The shared memory of each block of its cluster.
    cluster: Rc<RefCell<Vec<Shared>>>,
    order: BlockOrder,
    /// The warps that have arrived at each barrier without waiting there.
    arrivals: [u32; barrier::BARRIERS],
}

impl<'l> Machine<'l> {
    fn run(&mut self) -> Result<()> {
        let size = self.launch.cluster_size();
        let mut waiting = 0..self.launch.blocks() / size as u64;
        let mut resident: Vec<Vec<(Block, Vec<Warp<'l>>)>> = Vec::new();
        let mut stuck_since = None;
        for round in 1u64.. {
            if resident.is_empty() {
                let Some(index) = waiting.next() else { break };
                resident.push(self.start(index));
            }
            let progress = self.progress;
            self.round = Round::default();
            for (block, warps) in resident.iter_mut().flatten() {
                for warp in warps.iter_mut() {
                    let mut step = Step { machine: self, block, warp, site: 0 };
                    match step.take_turn() {
                        Err(fault) if fault.is_about_unset_data && step.others_give_up() => {
                            return Ok(());
                        }
                        outcome => outcome?,
                    }
                }
                self.open_barriers(block, warps)?;
                block.cluster.borrow_mut()[block.rank].is_gone =
                    warps.iter().all(|warp| warp.live == 0);
            }
            resident.iter_mut().for_each(|cluster| self.open_cluster_barrier(cluster));
            resident.retain(|cluster| !has_exited(cluster));

            let moved = self.progress != progress;
            if moved || self.round.busy {
                stuck_since = None;
            }
            if !self.round.spun || (moved && round % ROUNDS_PER_ADMISSION != 0) {
                continue;
            }
            if (resident.len() + 1) * size <= self.launch.resident_blocks && !waiting.is_empty() {
                resident.extend(waiting.next().map(|index| self.start(index)));
            } else if stuck_since.get_or_insert_with(Instant::now).elapsed()
                > self.config.hang_after
            {
                let mut all = resident
                    .iter()
                    .flatten()
                    .flat_map(|(block, warps)| warps.iter().map(move |w| (block, w)));
                if let Some(fault) = all.find_map(|(block, warp)| warp.endless_spin(block)) {
                    return Err(match (waiting.end - waiting.start) * size as u64 {
                        0 => fault,
                        left => {
                            fault.note(format!("{left} more blocks cannot start until one ends"))
                        }
                    });
                }
            }
        }
        Ok(())
    }

    /// Whether the kernel has said that it failed. Its threads may then leave their work half done,
    /// and what follows from that is not worth a report.
    #[cold]
    fn has_given_up(&self) -> bool {
        let (words, _) = self.launch.parameters.as_chunks();
        words.iter().any(|&word| self.memory.is_raised_flag(u64::from_le_bytes(word)))
    }

    fn name_thread(&self, block: u64, thread: u32) -> String {
        let number = |index| index + u64::from(self.config.style.first_index);
        let [x, y, z] = coordinates(thread.into(), self.launch.block).map(number);
        let [i, j, k] = coordinates(block, self.launch.grid).map(number);
        format!("thread ({x},{y},{z}) of block ({i},{j},{k})")
    }

    /// Adds the calls that led to `frame`.
    fn trace(&self, fault: Box<Fault>, frame: &Frame) -> Box<Fault> {
        let calls =
            std::iter::successors(frame.caller.as_ref(), |(caller, _)| caller.caller.as_ref());
        calls.take(MAX_TRACED_CALLS).fold(fault, |fault, (caller, pc)| {
            fault.note(format!(
                "called from {}",
                self.launch.program.describe(caller.function.code[*pc].site)
            ))
        })
    }

    /// Starts the blocks of the cluster with this number, with x fastest.
    fn start(&mut self, number: u64) -> Vec<(Block, Vec<Warp<'l>>)> {
        let (launch, cluster) = (self.launch, Rc::<RefCell<Vec<Shared>>>::default());
        let (grid, extents, threads) = (launch.grid, launch.cluster(), launch.threads());
        let outer = coordinates(number, std::array::from_fn(|axis| grid[axis] / extents[axis]));
        let start_block = |rank: usize| {
            let inner = coordinates(rank as u64, extents);
            let index = (0..3).rfold(0, |index, axis| {
                index * u64::from(grid[axis]) + outer[axis] * u64::from(extents[axis]) + inner[axis]
            });
            let order = self.order.start_block(index);
            cluster.borrow_mut().push(Shared::new(
                launch,
                order.first_thread,
                self.config.checks_races,
            ));
            let arrivals = [0; barrier::BARRIERS];
            let warps =
                (0..threads).step_by(WARP).map(|first| Warp::new(self, first, threads - first));
            (Block { index, rank, cluster: cluster.clone(), order, arrivals }, warps.collect())
        };
        (0..launch.cluster_size()).map(start_block).collect()
    }
}

fn has_exited(blocks: &[(Block, Vec<Warp>)]) -> bool {
    blocks.iter().flat_map(|(_, warps)| warps).all(|warp| warp.live == 0)
}
