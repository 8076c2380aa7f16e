//! Finds the bytes that an address names, and refuses an access that a card would, or that strays
//! outside its allocation or variable.

use std::collections::HashMap;
use std::ops::Range;
use std::ptr::NonNull;

use super::frame::Frame;
use super::place::{Place, Stack};
use super::race::Word;
use super::warp::Step;
use super::{Fault, Launch, Result};
use crate::memory::{Kind, Span};
use crate::program::{
    CLUSTER_WINDOW, LAST_CLUSTER_WINDOW, LOCAL_WINDOW, PARAM_WINDOW, Reg, SHARED_STRIDE,
    SHARED_WINDOW, shared_address,
};
use crate::ptx::Space;
use crate::status::Status;

/// Global memory gets its access history in pages of this size. No aligned access spans two.
const PAGE_BYTES: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    Update,
}

/// One block's shared memory.
pub struct Shared {
    /// The first thread of that block.
    owner: u32,
    /// Whether all its threads have exited, after which a card may give the memory to another.
    pub is_gone: bool,
    /// Where in `bytes` each of the module's variables lies. Empty for one that the kernel lacks.
    variables: Vec<Range<usize>>,
    bytes: Stack,
    words: Vec<Word>,
}

impl Shared {
    pub fn new(launch: &Launch, owner: u32, checks_races: bool) -> Shared {
        let mut variables = vec![0..0; launch.program.shared.len()];
        variables[0].end = launch.dynamic_shared_bytes;
        let mut end = launch.dynamic_shared_bytes;
        for &index in launch.function().shared.iter().filter(|&&index| index > 0) {
            let start = end.next_multiple_of(4);
            end = start + launch.program.shared[index].1;
            variables[index] = start..end;
        }
        let words = vec![Word::default(); if checks_races { end.div_ceil(4) } else { 0 }];
        Shared { owner, is_gone: false, variables, bytes: Stack::default(), words }
    }

    fn variable(&mut self, address: u64) -> Option<Found> {
        let index = (address / SHARED_STRIDE).checked_sub(1)? as usize;
        let range = self.variables.get(index)?;
        let history = match self.words.get_mut(range.start / 4..range.end.div_ceil(4)) {
            Some(words) => History::Words(NonNull::from(words).cast()),
            None => History::None,
        };
        let start = shared_address(index);
        Some((
            start..start + range.len() as u64,
            self.bytes.span(range.start, range.len()),
            history,
        ))
    }
}

/// The addresses of an area, its bytes and its history.
type Found = (Range<u64>, Span, History);

/// The allocations that this launch has touched.
#[derive(Default)]
pub struct Regions {
    all: Vec<Region>,
    by_start: HashMap<u64, usize>,
    recent: [usize; 8],
}

struct Region {
    start: u64,
    bytes: u64,
    span: Span,
    writable: bool,
    /// Empty where races are not looked for.
    pages: Vec<Option<Box<Page>>>,
}

type Page = [Word; PAGE_BYTES as usize / 4];

impl Regions {
    pub fn forget(&mut self, start: u64) {
        if let Some(index) = self.by_start.remove(&start) {
            self.all[index].bytes = 0;
            self.all[index].pages = Vec::new();
        }
    }

    #[inline(always)]
    fn holds(&self, index: usize, address: u64, bytes: usize) -> bool {
        self.all.get(index).is_some_and(|region| {
            let offset = address.wrapping_sub(region.start);
            offset < region.bytes && offset + bytes as u64 <= region.bytes
        })
    }
}

/// A shared variable, an allocation, one thread's stack, or the kernel's parameters. The lanes of an
/// access nearly always share one, so it is looked up once.
///
/// Invariant: its pointers are good until the next `locate`, call or `free`.
#[derive(Clone, Copy)]
pub struct Area {
    pub space: Space,
    /// Its first address in its own space.
    start: u64,
    /// What the instruction's addresses exceed those by.
    window: u64,
    owner: u32,
    /// The size of the access, and the number of offsets at which that fits.
    bytes: usize,
    offsets: u64,
    span: Span,
    history: History,
}

#[derive(Clone, Copy)]
enum History {
    None,
    Words(NonNull<Word>),
    Pages(NonNull<Option<Box<Page>>>),
}

impl Area {
    /// The place of an access at `address`, if that is aligned and within this area.
    #[inline(always)]
    pub fn place(&self, address: u64) -> Option<Place> {
        let address = address.wrapping_sub(self.window);
        let offset = address.wrapping_sub(self.start);
        if offset >= self.offsets || address & (self.bytes as u64 - 1) != 0 {
            return None;
        }
        // SAFETY: the access lies within the area, all of which the span and the history cover.
        unsafe {
            let words = match self.history {
                History::None => None,
                History::Words(first) => Some(first.add(offset as usize / 4)),
                History::Pages(first) => {
                    let index = address / PAGE_BYTES - self.start / PAGE_BYTES;
                    let page = first.add(index as usize).as_mut().get_or_insert_with(new_page);
                    Some(NonNull::from(&mut page[(address % PAGE_BYTES / 4) as usize..]).cast())
                }
            };
            let span = self.span.at(offset as usize);
            Some(Place {
                space: self.space,
                address,
                owner: self.owner,
                bytes: self.bytes,
                span,
                words,
            })
        }
    }
}

impl Step<'_, '_> {
    /// Finds the area of an access, and its place there.
    pub fn locate(
        &mut self,
        frame: &Frame,
        lane: usize,
        space: Space,
        address: u64,
        bytes: usize,
        intent: Intent,
    ) -> Result<(Area, Place)> {
        let (mut rank, mut owner) = (self.block.rank, 0);
        let (space, window) = match (space, address & !0xffff_ffff) {
            (Space::Generic, SHARED_WINDOW) => (Space::Shared, SHARED_WINDOW),
            (Space::Generic, window @ CLUSTER_WINDOW..=LAST_CLUSTER_WINDOW) => {
                rank = ((window - CLUSTER_WINDOW) >> 32) as usize;
                self.require_block(lane, rank)?;
                (Space::Shared, window)
            }
            (Space::Generic, LOCAL_WINDOW) => (Space::Local, LOCAL_WINDOW),
            (Space::Generic, PARAM_WINDOW) => (Space::Param, PARAM_WINDOW),
            (Space::Generic | Space::Const | Space::Global, _) => (Space::Global, 0),
            // Addresses in the other spaces have only 32 bits.
            narrow => narrow,
        };
        let within = address - window;
        let found = match space {
            Space::Shared => {
                let shared = &mut self.block.cluster.borrow_mut()[rank];
                owner = shared.owner;
                shared.variable(within)
            }
            Space::Local if intent != Intent::Update => {
                // Only the bytes up to this access need exist.
                let end = frame[Reg::STACK].get(lane).min(within + bytes as u64);
                Some((0..end, self.warp.stacks[lane].span(0, end as usize), History::None))
            }
            Space::Param if intent == Intent::Read => {
                let all = &self.machine.launch.parameters;
                let span = Span { data: all.as_ptr().cast_mut(), states: None };
                Some((0..all.len() as u64, span, History::None))
            }
            Space::Global => self.allocation(address, bytes, intent),
            _ => None,
        };
        let located = found.and_then(|(Range { start, end }, span, history)| {
            let offsets = (end - start + 1).saturating_sub(bytes as u64);
            let area = Area { space, start, window, owner, bytes, offsets, span, history };
            Some((area, area.place(address)?))
        });
        located.ok_or_else(|| self.refuse(lane, space, within, bytes, intent))
    }

    /// Fails unless the cluster has a block with this rank that is still running.
    fn require_block(&self, lane: usize, rank: usize) -> Result<()> {
        let problem = match self.block.cluster.borrow().get(rank) {
            None => "is not in the cluster",
            Some(shared) if shared.is_gone && !self.machine.has_given_up() => "has exited",
            Some(_) => return Ok(()),
        };
        let what = format!("access to the shared memory of a block that {problem}");
        Err(self.fault(lane, Status::ILLEGAL_ADDRESS, what))
    }

    fn allocation(&mut self, address: u64, bytes: usize, intent: Intent) -> Option<Found> {
        self.recall_region(address, bytes)?;
        let regions = &mut self.machine.regions;
        let region = &mut regions.all[regions.recent[0]];
        let history = match region.pages.as_mut_slice() {
            [] => History::None,
            pages => History::Pages(NonNull::from(pages).cast()),
        };
        let found = (region.start..region.start + region.bytes, region.span, history);
        (intent == Intent::Read || region.writable).then_some(found)
    }

    /// Makes the region that holds the access the most recent one.
    fn recall_region(&mut self, address: u64, bytes: usize) -> Option<()> {
        let regions = &mut self.machine.regions;
        if let Some(age) =
            regions.recent.iter().position(|&index| regions.holds(index, address, bytes))
        {
            regions.recent.swap(0, age);
            return Some(());
        }
        let found = self.machine.memory.find(address, bytes)?;
        if !found.kind.host_reaches() && self.machine.launch.cards >> found.owner.device & 1 == 0 {
            return None;
        }
        regions.recent.rotate_right(1);
        regions.recent[0] = *regions.by_start.entry(found.address).or_insert_with(|| {
            let writable = found.kind != Kind::Constant;
            let watched = writable && self.machine.config.checks_races;
            let pages = vec![None; if watched { found.bytes / PAGE_BYTES as usize + 2 } else { 0 }];
            let (start, bytes, span) = (found.address, found.bytes as u64, found.span());
            regions.all.push(Region { start, bytes, span, writable, pages });
            regions.all.len() - 1
        });
        Some(())
    }

    /// The shared variable nearest to `address`, and the address's offset from it.
    fn describe_shared(&self, address: u64) -> String {
        let index = ((address + SHARED_STRIDE / 2) / SHARED_STRIDE).max(1) as usize - 1;
        let shared = &self.block.cluster.borrow()[self.block.rank];
        let index = index.min(shared.variables.len() - 1);
        let offset = address as i64 - shared_address(index) as i64;
        let (name, bytes) =
            (&self.machine.launch.program.shared[index].0, shared.variables[index].len());
        format!("offset {offset} of {name} of {bytes} bytes")
    }

    pub fn describe(&self, space: Space, address: u64) -> String {
        match (space, self.machine.memory.find(address, 1)) {
            (Space::Shared, _) => self.describe_shared(address),
            (Space::Local, _) => format!("offset {address} of the thread's stack"),
            (Space::Param, _) => format!("offset {address} of the kernel's parameters"),
            (_, Some(found)) => {
                format!("offset {} of {}", address - found.address, found.describe())
            }
            (_, None) => format!("{address:#x}"),
        }
    }

    #[cold]
    fn refuse(
        &self,
        lane: usize,
        space: Space,
        address: u64,
        bytes: usize,
        intent: Intent,
    ) -> Box<Fault> {
        let verb = match intent {
            Intent::Read => "read",
            Intent::Write => "write",
            Intent::Update => "atomic update",
        };
        let (access, at) = (format!("{verb} of {bytes} bytes"), self.describe(space, address));
        let (status, what) = match (space, self.machine.memory.find(address, bytes)) {
            _ if !address.is_multiple_of(bytes as u64) => {
                (Status::MISALIGNED_ADDRESS, format!("misaligned {access} at {at}"))
            }
            (Space::Global, None) => {
                (Status::ILLEGAL_ADDRESS, self.machine.memory.explain(&access, address))
            }
            (Space::Global, Some(found))
                if found.kind == Kind::Constant && intent != Intent::Read =>
            {
                (Status::ILLEGAL_ADDRESS, format!("illegal {access} at {at}"))
            }
            (Space::Global, Some(found)) => {
                let card = found.owner.device;
                (
                    Status::ILLEGAL_ADDRESS,
                    format!("illegal {access} at {at} on card {card}, without peer access"),
                )
            }
            (Space::Local, _) if intent == Intent::Update => {
                (Status::INVALID_ADDRESS_SPACE, format!("illegal {access} at {at}"))
            }
            (Space::Param, _) if intent != Intent::Read => {
                (Status::INVALID_ADDRESS_SPACE, format!("illegal {access} at {at}"))
            }
            _ => (Status::ILLEGAL_ADDRESS, format!("out-of-bounds {access} at {at}")),
        };
        self.fault(lane, status, what)
    }
}

#[cold]
fn new_page() -> Box<Page> {
    Box::new([Word::default(); PAGE_BYTES as usize / 4])
}
