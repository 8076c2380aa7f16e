//! A copy in host memory of what a call uses of a device buffer.
//!
//! Only the bytes of the datatype's items are moved, since kernels and other requests may be using those
//! between them. A buffer that MPI may fill only in part is fetched first, so that the rest is kept.

use std::ops::Range;

use super::Allocation;
use super::buffers::Usage;
use super::services::Services;
use crate::cuda::stream::NO_STREAM;
use crate::cuda::transfer::{Side, Waiting, transfer};
use crate::error::bail;
use crate::layout::Dim;
use crate::memory::address_of;
use crate::{Result, gpu};

/// Aligned for any Fortran type.
type Cell = u128;

pub(super) struct Stage {
    /// The buffer's address on the device.
    device: u64,
    /// Laid out as the buffer is, from its byte `first`. The system gives the gaps no pages.
    host: Vec<Cell>,
    first: i64,
    rows: Vec<Rows>,
    pub written: bool,
    filled: bool,
}

/// Evenly spaced runs of bytes, which one pitched copy moves.
struct Rows {
    start: i64,
    width: i64,
    count: i64,
    pitch: i64,
}

impl Stage {
    /// The span must be the usage's, and within the buffer's allocation.
    pub(super) fn new(
        device: u64,
        span: Range<i64>,
        usage: &Usage,
        services: &Services,
    ) -> Result<Stage> {
        let first = span.start - span.start.rem_euclid(size_of::<Cell>() as i64);
        let host = vec![0; ((span.end - first) as usize).div_ceil(size_of::<Cell>())];
        let mut stage = Stage {
            device,
            host,
            first,
            rows: Vec::new(),
            written: usage.written,
            filled: usage.filled,
        };
        for piece in &usage.pieces {
            let Some(datatype) = piece.datatype else {
                stage.add(piece.offset, piece.count);
                continue;
            };
            let item = services.measure(datatype);
            let start = piece.offset + item.first;
            if item.bytes == item.span && item.span == item.extent {
                stage.add(start, piece.count * item.extent);
            } else if item.bytes > 0 {
                let Some(mask) = services.mask(datatype) else {
                    bail!(
                        Shape,
                        "not supported yet: staging a datatype that has gaps and over 2 GiB of data"
                    );
                };
                let runs = runs(&mask);
                for base in (0..piece.count).map(|index| start + index * item.extent) {
                    runs.iter()
                        .for_each(|run| stage.add(base + run.start as i64, run.len() as i64));
                }
            }
        }
        Ok(stage)
    }

    /// The address that MPI is given for the buffer.
    pub(super) fn stand_in(&mut self) -> u64 {
        address_of(self.host.as_mut_ptr()).wrapping_sub(self.first as u64)
    }

    pub(super) fn fetch(&mut self) -> Result<()> {
        if self.filled { Ok(()) } else { self.copy(false) }
    }

    pub(super) fn deliver(&mut self) -> Result<()> {
        if self.written { self.copy(true) } else { Ok(()) }
    }

    fn add(&mut self, start: i64, width: i64) {
        match self.rows.last_mut() {
            _ if width == 0 => {}
            Some(last) if last.count == 1 && last.start + last.width == start => {
                last.width += width
            }
            Some(last) if last.count == 1 && last.width == width && start > last.start + width => {
                (last.count, last.pitch) = (2, start - last.start);
            }
            Some(last)
                if last.count > 1
                    && last.width == width
                    && start == last.start + last.count * last.pitch =>
            {
                last.count += 1;
            }
            _ => self.rows.push(Rows { start, width, count: 1, pitch: 0 }),
        }
    }

    fn copy(&mut self, to_device: bool) -> Result<()> {
        let (stand_in, allocation) = (self.stand_in(), Allocation::holding(self.device));
        for &Rows { start, width, count, pitch } in &self.rows {
            let [first, end] = [start, start + (count - 1) * pitch + width]
                .map(|at| self.device.wrapping_add_signed(at));
            if allocation.as_ref().is_none_or(|it| first < it.range.start || end > it.range.end) {
                bail!(
                    Shape,
                    "the device buffer of this request no longer exists: it was deallocated too soon"
                );
            }
            if self.written && !to_device {
                (0..count)
                    .for_each(|row| gpu::assume_set(first + (row * pitch) as u64, width as usize));
            }
            let dim = Dim { extent: count as usize, stride: pitch.max(width) as isize };
            let host = Side::rows(stand_in.wrapping_add_signed(start), width as usize, dim, false);
            let device = Side::rows(first, width as usize, dim, true);
            let (to, from) = if to_device { (device, host) } else { (host, device) };
            // SAFETY: the rows are within a live allocation and within `host`, and the copy is waited for.
            unsafe { transfer(&to, &from, NO_STREAM, Waiting::Always) }?;
        }
        Ok(())
    }
}

/// Where a mask is not 0.
fn runs(mask: &[u8]) -> Vec<Range<usize>> {
    const GAP: [u8; 256] = [0; 256];
    let mut runs: Vec<Range<usize>> = Vec::new();
    // A face of a large array is nearly all gaps.
    for (number, chunk) in mask.chunks(GAP.len()).enumerate().filter(|(_, chunk)| *chunk != GAP) {
        for (at, _) in (number * GAP.len()..).zip(chunk).filter(|(_, byte)| **byte != 0) {
            match runs.last_mut() {
                Some(run) if run.end == at => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
    }
    runs
}
