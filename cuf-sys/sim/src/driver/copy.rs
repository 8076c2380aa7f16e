//! Copies and fills of up to three dimensions: which of them wait, and what they do when they run.

use super::queue::Work;
use super::{Driver, Handle};
use crate::memory::{Memory, SET, Span, UNSET};
use crate::status::{Report, Result, Status, require};

/// One end of a copy.
#[derive(Clone, Copy)]
pub struct Side {
    pub address: u64,
    /// The bytes from one row to the next, and from one layer to the next.
    pub strides: [usize; 2],
    /// On the way in, whether the client's own memory is allowed. Once checked, whether it is that.
    pub pageable: bool,
}

impl Side {
    pub fn device(address: u64) -> Side {
        Side { address, strides: [0; 2], pageable: false }
    }

    pub fn any(address: u64) -> Side {
        Side { pageable: true, ..Side::device(address) }
    }

    fn checked(self, memory: &Memory, [width, height, depth]: Extent) -> Result<Side> {
        let reach =
            [width, height - 1, depth - 1].into_iter().zip([1, self.strides[0], self.strides[1]]);
        let reach = reach
            .map(|(count, stride)| count as u128 * stride as u128)
            .fold(0, u128::saturating_add);
        let reach = isize::try_from(reach).map_err(|_| Status::INVALID_VALUE)? as usize;
        let pageable = self.pageable && self.address != 0 && memory.is_pageable(self.address);
        require(height == 1 || self.strides[0] >= width)?;
        require(pageable || memory.find(self.address, reach).is_some())?;
        Ok(Side { pageable, ..self })
    }

    fn rows(self, [_, height, depth]: Extent) -> impl Iterator<Item = u64> {
        let offset = move |row| row % height * self.strides[0] + row / height * self.strides[1];
        (0..height * depth).map(move |row| self.address + offset(row) as u64)
    }

    fn span(
        self,
        memory: &Memory,
        address: u64,
        bytes: usize,
        verb: &str,
    ) -> std::result::Result<Span, Report> {
        if self.pageable {
            return Ok(Span { data: address as *mut u8, states: None });
        }
        memory.span(address, bytes).ok_or_else(|| Report {
            status: Status::ILLEGAL_ADDRESS,
            text: memory.explain(&format!("queued {verb} of {bytes} bytes"), address),
        })
    }
}

/// Bytes in a row, rows, and layers.
pub type Extent = [usize; 3];

pub struct Copy {
    to: Side,
    from: Side,
    extent: Extent,
    /// Holds what `from` points at, once pageable memory has been staged.
    _staged: Vec<u8>,
}

pub struct Fill {
    to: Side,
    extent: Extent,
    pattern: Vec<u8>,
}

impl Driver {
    /// Copies on `stream`, or without one as the blocking calls do.
    ///
    /// # Safety
    /// Any side that is the client's own memory must be valid for the whole extent.
    pub unsafe fn copy(
        &mut self,
        to: Side,
        from: Side,
        extent: Extent,
        stream: Option<Handle>,
    ) -> Result<()> {
        let handle = stream.unwrap_or(0);
        self.stream(handle)?;
        if extent.contains(&0) {
            return Ok(());
        }
        let (to, mut from) =
            (to.checked(&self.memory, extent)?, from.checked(&self.memory, extent)?);
        let in_host =
            |side: Side| self.memory.find(side.address, 1).is_some_and(|a| a.kind.host_reaches());
        let waits = to.pageable || (stream.is_none() && (in_host(to) || in_host(from)));
        let mut staged = Vec::new();
        if from.pageable && !waits {
            if stream.is_none() {
                let end = self.end_of(handle)?;
                self.wait(end)?;
            }
            staged.try_reserve_exact(extent.iter().product()).map_err(|_| Status::OUT_OF_MEMORY)?;
            for row in from.rows(extent) {
                // SAFETY: the caller vouches for each row of its own memory.
                staged.extend_from_slice(unsafe {
                    std::slice::from_raw_parts(row as *const u8, extent[0])
                });
            }
            from = Side {
                address: staged.as_ptr() as u64,
                strides: [extent[0], extent[0] * extent[1]],
                ..from
            };
        }
        let end =
            self.enqueue(handle, Work::Copy(Box::new(Copy { to, from, extent, _staged: staged })))?;
        if waits { self.wait(end) } else { Ok(()) }
    }

    /// Fills rows of `width` copies of `pattern`, on `stream`, or without one as the blocking calls do.
    pub fn fill(
        &mut self,
        to: Side,
        pattern: &[u8],
        [width, height]: [usize; 2],
        stream: Option<Handle>,
    ) -> Result<()> {
        self.stream(stream.unwrap_or(0))?;
        let extent = [width.checked_mul(pattern.len()).ok_or(Status::INVALID_VALUE)?, height, 1];
        if extent.contains(&0) {
            return Ok(());
        }
        require((to.address as usize | to.strides[0]).is_multiple_of(pattern.len()))?;
        let to = to.checked(&self.memory, extent)?;
        let in_host =
            self.memory.find(to.address, 1).is_some_and(|found| found.kind.host_reaches());
        let end = self.enqueue(
            stream.unwrap_or(0),
            Work::Fill(Fill { to, extent, pattern: pattern.to_vec() }),
        )?;
        if in_host && stream.is_none() { self.wait(end) } else { Ok(()) }
    }
}

impl Copy {
    pub fn run(&self, memory: &Memory, checks_unset: bool) -> std::result::Result<(), Report> {
        let width = self.extent[0];
        for (to, from) in self.to.rows(self.extent).zip(self.from.rows(self.extent)) {
            let (target, source) = (
                self.to.span(memory, to, width, "write")?,
                self.from.span(memory, from, width, "read")?,
            );
            // SAFETY: each span has `width` bytes, and as many states: `Memory` has checked those
            // that it owns, and the client waits in `Driver::copy` while its own is used.
            let unset = unsafe {
                target.data.copy_from(source.data, width);
                match (target.states, source.states) {
                    (Some(to), Some(from)) => to.copy_from(from, width),
                    (Some(to), None) => to.write_bytes(SET, width),
                    (None, _) => {}
                }
                let exposed = source.states.filter(|_| checks_unset && target.states.is_none());
                exposed.and_then(|states| {
                    first_hole(std::slice::from_raw_parts(states.as_ptr(), width), from)
                })
            };
            if let Some((offset, found)) = unset.zip(memory.find(from, width)) {
                let offset = from - found.address + offset as u64;
                let text = format!(
                    "uninitialized data reaches the host: a copy reads offset {offset} of {}",
                    found.describe()
                );
                return Err(Report { status: Status::LAUNCH_FAILED, text });
            }
        }
        Ok(())
    }
}

/// The offset of the first unset bytes that cannot be padding: an aligned 8, or all there are.
fn first_hole(states: &[u8], address: u64) -> Option<usize> {
    if !states.contains(&SET) {
        return Some(0);
    }
    let skipped = (address.wrapping_neg() % 8) as usize;
    let (words, _) = states.get(skipped..)?.as_chunks::<8>();
    words.iter().position(|word| *word == [UNSET; 8]).map(|word| skipped + 8 * word)
}

impl Fill {
    pub fn run(&self, memory: &Memory) -> std::result::Result<(), Report> {
        let width = self.extent[0];
        for row in self.to.rows(self.extent) {
            let span = self.to.span(memory, row, width, "write")?;
            // SAFETY: a fill's target is never pageable, so `Memory` has checked these `width` bytes.
            let bytes = unsafe {
                span.states.inspect(|states| states.write_bytes(SET, width));
                std::slice::from_raw_parts_mut(span.data, width)
            };
            match self.pattern[..] {
                [byte] => bytes.fill(byte),
                _ => bytes
                    .chunks_exact_mut(self.pattern.len())
                    .for_each(|to| to.copy_from_slice(&self.pattern)),
            }
        }
        Ok(())
    }
}
