//! Copies between regions of one shape, on a device or to and from the host.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::argument::Operand;
use crate::error::bail;
use crate::layout::{Dim, Region};
use crate::memory::{Memory, Space, address_of, pointer_to};
use crate::queue::Queue;
use crate::{Element, Result};

/// A copy reduced to as few loops as it can be, over units of 1, 2, 4 or 8 bytes.
pub(crate) struct Plan {
    pub unit: usize,
    /// The target's and the source's dimension for each loop, innermost first. Never empty.
    pub loops: SmallVec<[[Dim; 2]; 4]>,
    /// The target's and the source's first unit.
    pub start: [u64; 2],
}

/// A copy of rows of adjacent bytes, in layers.
pub(crate) struct Pitched {
    /// The target's and the source's first byte.
    pub start: [u64; 2],
    /// The bytes in a row, the rows in a layer, and the layers.
    pub extents: [usize; 3],
    /// For the target and the source, the bytes from row to row and the rows from layer to layer.
    pub spacing: [[usize; 2]; 2],
}

/// The largest pitch that the driver takes.
pub(crate) const MAX_PITCH: usize = i32::MAX as usize;

/// Queues a copy between two arrays.
pub(crate) fn copy(queue: &Arc<Queue>, to: Operand<'_>, from: Operand<'_>) -> Result<()> {
    for (operand, role) in [(&from, "source"), (&to, "target")] {
        let checked = operand.access.expect_device(queue.device);
        checked.map_err(|error| error.context(format_args!("the {role} of a copy")))?;
    }
    let shapes = [&from, &to].map(|operand| operand.region.dims.iter().map(|dim| dim.extent));
    let [source, target] = shapes.map(SmallVec::<[usize; 7]>::from_iter);
    if source != target {
        bail!(Shape, "cannot copy shape {source:?} to shape {target:?}");
    }
    let plan = Plan::new(&to.region, &from.region);
    // SAFETY: both regions are this device's, and are kept by their accesses. One is borrowed
    // mutably, so they share no element.
    queue.submit(&[to.access, from.access], |_| unsafe { plan.run(queue) })
}

/// Sets every element from `values`, which holds either one for each or one for all.
pub(crate) fn upload<T: Element>(queue: &Arc<Queue>, to: &Operand<'_>, values: &[T]) -> Result<()> {
    let mut host = to.region.packed_at(address_of(values.as_ptr()));
    if values.len() != host.len() {
        assert_eq!(values.len(), 1);
        host.dims.iter_mut().for_each(|dim| dim.stride = 0);
    }
    // SAFETY: `host` lies within `values`, which is only read.
    unsafe { exchange(queue, to, &host) }
}

/// Reads every element, then reports any fault on the stream.
pub(crate) fn download<T: Element>(queue: &Arc<Queue>, from: &Operand<'_>) -> Result<Vec<T>> {
    let (mut values, len) = (Vec::new(), from.region.len());
    if values.try_reserve_exact(len).is_err() {
        bail!(OutOfMemory, "out of host memory for a copy of {len} elements");
    }
    // SAFETY: there is room for `len` elements. The copy sets them all, and any bits are valid.
    unsafe {
        download_to(queue, from, values.as_mut_ptr())?;
        values.set_len(len);
    }
    Ok(values)
}

/// # Safety
///
/// `to` must have room for every element of `from`.
pub(crate) unsafe fn download_to<T>(
    queue: &Arc<Queue>,
    from: &Operand<'_>,
    to: *mut T,
) -> Result<()> {
    // SAFETY: the packed region fits, as the caller promised.
    unsafe { exchange(queue, from, &from.region.packed_at(address_of(to))) }?;
    queue.synchronize()
}

/// Copies from `host` to `operand` if that is to be written, and otherwise the other way.
///
/// # Safety
///
/// `host` must be of the operand's shape, in host memory that may be so read or written.
unsafe fn exchange(queue: &Arc<Queue>, operand: &Operand<'_>, host: &Region) -> Result<()> {
    let Operand { access, region } = operand;
    let plan = |host| if access.writes { Plan::new(region, host) } else { Plan::new(host, region) };
    let direct = plan(host);
    if queue.gpu.is_none() || direct.contiguous_bytes().is_some() {
        // SAFETY: no GPU kernel runs, so both regions can be reached, and both outlast the wait.
        return queue.submit_and_wait(access, || unsafe { direct.run(queue) });
    }
    // A strided copy is a kernel, which cannot reach ordinary host memory.
    let bytes = (host.span().end - host.address) as usize;
    let stage = Memory::new(queue.device, Space::Device, bytes)?;
    let staged = Region { address: stage.address(), ..host.clone() };
    let staged = plan(&staged);
    // SAFETY: the stage is as large as the host region, and all three outlast the wait.
    queue.submit_and_wait(access, || unsafe {
        if access.writes {
            queue.copy(stage.address(), host.address, bytes)?;
            staged.run(queue)
        } else {
            staged.run(queue)?;
            queue.copy(host.address, stage.address(), bytes)
        }
    })
}

impl Plan {
    pub(crate) fn new(to: &Region, from: &Region) -> Self {
        let strides =
            to.dims.iter().chain(&from.dims).fold(0, |bits, dim| bits | dim.stride as u64);
        let unit = 1 << (to.address | from.address | to.item as u64 | strides | 8).trailing_zeros();
        let extent = if to.len() == 0 { 0 } else { to.item / unit };
        let mut inner = [Dim { extent, stride: unit as isize }; 2];
        let mut loops = SmallVec::new();
        let dims = to.dims.iter().zip(&from.dims).map(|(&to, &from)| [to, from]);
        for next in dims.filter(|next| next[0].extent > 1 && extent != 0) {
            let continues = |side: usize| {
                inner[side].stride.checked_mul(inner[side].extent as isize)
                    == Some(next[side].stride)
            };
            if inner[0].extent == 1 {
                inner = next;
            } else if continues(0) && continues(1) {
                inner = inner.map(|dim| Dim { extent: dim.extent * next[0].extent, ..dim });
            } else {
                loops.push(std::mem::replace(&mut inner, next));
            }
        }
        loops.push(inner);
        Self { unit, loops, start: [to.address, from.address] }
    }

    /// Calls `body` with the target's and source's address for each pass of the loops from `inner`
    /// outwards.
    pub(crate) fn for_each_outer(
        &self,
        inner: usize,
        mut body: impl FnMut([u64; 2]) -> Result<()>,
    ) -> Result<()> {
        let outer = self.loops.get(inner..).unwrap_or_default();
        for mut pass in 0..outer.iter().map(|[dim, _]| dim.extent).product() {
            let [mut target, mut source] = self.start;
            for [to, from] in outer {
                let index = pass % to.extent;
                (target, source) = (to.offset(target, index), from.offset(source, index));
                pass /= to.extent;
            }
            body([target, source])?;
        }
        Ok(())
    }

    fn run_bytes(&self) -> Option<usize> {
        let dense = self.loops[0].iter().all(|dim| dim.stride == self.unit as isize);
        dense.then_some(self.loops[0][0].extent * self.unit)
    }

    /// The copy as one that the driver can make by itself, if it is one.
    pub(crate) fn pitched(&self) -> Option<Pitched> {
        let width = self.run_bytes().filter(|_| matches!(self.loops.len(), 2 | 3))?;
        let (rows, layers) = (self.loops[1], self.loops.get(2));
        let side = |side: usize| {
            let pitch = usize::try_from(rows[side].stride).ok()?;
            (width..=MAX_PITCH).contains(&pitch).then_some(())?;
            let Some(layers) = layers else { return Some([pitch, rows[side].extent]) };
            let layer = usize::try_from(layers[side].stride).ok()?;
            (layer % pitch == 0 && layer / pitch >= rows[side].extent)
                .then_some([pitch, layer / pitch])
        };
        let extents = [width, rows[0].extent, layers.map_or(1, |layers| layers[0].extent)];
        Some(Pitched { start: self.start, extents, spacing: [side(0)?, side(1)?] })
    }

    pub(crate) fn contiguous_bytes(&self) -> Option<usize> {
        self.run_bytes().filter(|_| self.loops.len() == 1)
    }

    /// # Safety
    ///
    /// The regions must share no element and last until the stream has passed the copy. Unless it
    /// is contiguous, the device's kernels must be able to reach both.
    pub(crate) unsafe fn run(&self, queue: &Queue) -> Result<()> {
        // SAFETY: the loops visit exactly the regions' elements, which the caller vouches for.
        unsafe {
            match (&queue.gpu, self.contiguous_bytes()) {
                (_, Some(bytes)) => queue.copy(self.start[0], self.start[1], bytes),
                (Some(gpu), None) => gpu.copy_strided(self),
                (None, None) => self.run_on_host(),
            }
        }
    }

    /// # Safety
    ///
    /// The regions must be host memory that no queued work uses, and share no element.
    pub(crate) unsafe fn run_on_host(&self) -> Result<()> {
        // SAFETY: the loops visit exactly the regions' elements, which the caller vouches for.
        self.for_each_outer(1, |start @ [to, from]| unsafe {
            match (self.run_bytes(), self.unit) {
                (Some(bytes), _) => {
                    pointer_to::<u8>(to).copy_from_nonoverlapping(pointer_to(from), bytes)
                }
                (None, 1) => copy_units::<1>(start, self.loops[0]),
                (None, 2) => copy_units::<2>(start, self.loops[0]),
                (None, 4) => copy_units::<4>(start, self.loops[0]),
                (None, _) => copy_units::<8>(start, self.loops[0]),
            }
            Ok(())
        })
    }
}

/// # Safety
///
/// Each unit along `to` must be writable host memory, and each along `from` readable and distinct.
unsafe fn copy_units<const UNIT: usize>([target, source]: [u64; 2], [to, from]: [Dim; 2]) {
    for index in 0..to.extent {
        let target = pointer_to::<u8>(to.offset(target, index));
        // SAFETY: as the caller promised.
        unsafe { target.copy_from_nonoverlapping(pointer_to(from.offset(source, index)), UNIT) };
    }
}
