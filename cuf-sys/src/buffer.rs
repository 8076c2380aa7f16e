//! Memory that remembers which streams have used it, and so is never freed or read too early.
//!
//! Invariant: work is noted here after it is queued, and before the borrow that allowed it ends.
//! Nothing depends on a destructor running: a forgotten buffer is only a leak.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaStream, SyncOnDrop};
use smallvec::SmallVec;

use crate::error::bail;
use crate::memory::{Heap, Memory, Space};
use crate::pool::Users;
use crate::queue::Queue;
use crate::{Device, Result, lock};

pub(crate) struct Buffer {
    pub device: Device,
    pub space: Space,
    pub memory: ManuallyDrop<Memory>,
    /// At most one reader and one writer for each stream. Disjoint views allow several writers.
    uses: Mutex<SmallVec<[Use; 2]>>,
}

/// The last read, or the last write, by one stream.
struct Use {
    queue: Arc<Queue>,
    sequence: u64,
    writes: bool,
    /// Covers the earlier ones too, so that streams on separate parts need not wait for each other.
    span: Range<u64>,
}

/// What a piece of work does to some memory.
pub(crate) struct Access<'a> {
    pub owner: Owner<'a>,
    pub span: Range<u64>,
    pub writes: bool,
}

pub(crate) enum Owner<'a> {
    Buffer(&'a Buffer),
    /// A cudarc slice. Its guard is for its own stream, which we join before and after the work:
    /// that is right whether or not cudarc is tracking events.
    Cudarc {
        stream: &'a CudaStream,
        _guard: SyncOnDrop<'a>,
    },
}

impl Buffer {
    /// A buffer whose contents must be written before they are read.
    pub(crate) fn unset(device: Device, space: Space, bytes: usize) -> Result<Self> {
        Ok(Self::new(device, space, Memory::new(device, space, bytes)?))
    }

    /// The same, which may be memory that work already on `queue` is still using.
    pub(crate) fn unset_on(queue: &Arc<Queue>, space: Space, bytes: usize) -> Result<Self> {
        let (device, pool) = (queue.device, queue.device.pool());
        let kept = (space == Space::Device).then(|| pool.take(bytes, Some(queue)));
        let Some(memory) = kept.flatten() else { return Self::unset(device, space, bytes) };
        let buffer = Self::new(device, space, memory);
        buffer.note(&buffer.whole(true), queue, queue.submitted());
        Ok(buffer)
    }

    fn new(device: Device, space: Space, memory: Memory) -> Self {
        Self { device, space, memory: ManuallyDrop::new(memory), uses: Mutex::default() }
    }

    /// A buffer of no bytes, which remembers the uses of memory that Fortran owns.
    pub(crate) fn stand_in(device: Device, space: Space) -> Result<Self> {
        Ok(Self::new(device, space, Memory::Heap(Heap::zeroed(0)?)))
    }

    pub(crate) fn zeroed(queue: &Arc<Queue>, space: Space, bytes: usize) -> Result<Self> {
        let buffer = Self::unset_on(queue, space, bytes)?;
        if !buffer.memory.is_zeroed() {
            // SAFETY: the buffer has that many bytes, and the access keeps it until they are set.
            let zero = |_: &mut _| unsafe { queue.zero(buffer.memory.address(), bytes) };
            queue.submit(&[buffer.whole(true)], zero)?;
        }
        Ok(buffer)
    }

    pub(crate) fn whole(&self, writes: bool) -> Access<'_> {
        Access { owner: Owner::Buffer(self), span: 0..u64::MAX, writes }
    }

    /// The streams, with a sequence number on each, whose work must finish before `access` starts.
    pub(crate) fn conflicts(
        &self,
        access: &Access<'_>,
        except: &Arc<Queue>,
    ) -> SmallVec<[(Arc<Queue>, u64); 2]> {
        let uses = lock(&self.uses);
        let conflicts = uses.iter().filter(|earlier| {
            (earlier.writes || access.writes)
                && earlier.span.start.max(access.span.start) < earlier.span.end.min(access.span.end)
                && !Arc::ptr_eq(except, &earlier.queue)
                && !earlier.is_settled()
        });
        conflicts.map(|earlier| (Arc::clone(&earlier.queue), earlier.sequence)).collect()
    }

    /// Waits for all work on it, and leaves any fault for that work's stream to return.
    pub(crate) fn wait_quietly(&self) {
        for last in lock(&self.uses).iter() {
            last.queue.wait_quietly(last.sequence);
        }
    }

    /// Lets go of the streams that it no longer needs to wait for.
    pub(crate) fn forget_settled(&self) {
        lock(&self.uses).retain(|earlier| !earlier.is_settled());
    }

    pub(crate) fn note(&self, access: &Access<'_>, queue: &Arc<Queue>, sequence: u64) {
        let Access { owner: _, span, writes } = access;
        let mut uses = lock(&self.uses);
        uses.retain(|earlier| !earlier.is_settled());
        match uses.iter_mut().find(|u| u.writes == *writes && Arc::ptr_eq(&u.queue, queue)) {
            Some(last) => {
                last.sequence = sequence;
                last.span = last.span.start.min(span.start)..last.span.end.max(span.end);
            }
            None => {
                let (queue, span) = (Arc::clone(queue), span.clone());
                uses.push(Use { queue, sequence, writes: *writes, span });
            }
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let uses = std::mem::take(&mut *lock(&self.uses));
        let users = uses.iter().map(|last| (Arc::downgrade(&last.queue), last.sequence));
        // SAFETY: the buffer is not used again.
        let memory = unsafe { ManuallyDrop::take(&mut self.memory) };
        self.device.pool().put(memory, Users::Known(users.collect()));
    }
}

impl Use {
    fn is_settled(&self) -> bool {
        self.queue.is_settled(self.sequence)
    }
}

impl Access<'_> {
    /// Whether it is to a GPU's managed or pinned array.
    pub(crate) fn is_in_hosts_reach(&self) -> bool {
        matches!(self.owner, Owner::Buffer(buffer)
            if buffer.space != Space::Device && matches!(*buffer.memory, Memory::Gpu(_)))
    }

    /// Fails unless the memory belongs to `device`.
    pub(crate) fn expect_device(&self, device: Device) -> Result<()> {
        match self.owner {
            Owner::Buffer(buffer) if buffer.device != device => {
                bail!(WrongDevice, "it is on {}, but the stream is on {device}", buffer.device)
            }
            Owner::Cudarc { stream, .. } if !device.has_context(stream.context()) => bail!(
                WrongDevice,
                "it is in another context, on GPU {}, but the stream is on {device}",
                stream.context().ordinal()
            ),
            Owner::Buffer(_) | Owner::Cudarc { .. } => Ok(()),
        }
    }

    /// Waits for other streams whose work the host must see finished, and reports their faults.
    pub(crate) fn settle(&self, except: &Arc<Queue>) -> Result<()> {
        let Owner::Buffer(buffer) = self.owner else { return Ok(()) };
        buffer.conflicts(self, except).iter().try_for_each(|(queue, _)| queue.synchronize())
    }
}
