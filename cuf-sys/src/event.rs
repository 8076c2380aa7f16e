//! Points in a stream's work, for waiting and timing.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Result;
use crate::error::bail;
use crate::gpu::GpuEvent;
use crate::queue::Queue;

/// A point in a stream's work, from [`Stream::record`](crate::Stream::record).
///
/// ```
/// # let stream = cuf_sys::Device::best()?.stream()?;
/// let start = stream.record()?;
/// let x = stream.zeros::<f32>(1 << 10)?;
/// let end = stream.record()?;
/// println!("took {:?}", end.elapsed_since(&start)?);
/// # Ok::<(), cuf_sys::Error>(())
/// ```
pub struct Event {
    queue: Arc<Queue>,
    sequence: u64,
    time: Time,
}

enum Time {
    Cpu(Instant),
    Gpu(GpuEvent),
}

impl Event {
    /// Waits for the work before it, prints that work's output, and returns its first fault.
    pub fn synchronize(&self) -> Result<()> {
        self.wait()?;
        self.queue.report_up_to(self.sequence)
    }

    /// Waits for both events, which must be of one device, and gives the time from `start` to this
    /// one, or zero if this one came first.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        start.synchronize()?;
        self.synchronize()?;
        let (from, to) = (start.queue.device, self.queue.device);
        match (&start.time, &self.time) {
            (Time::Cpu(start), Time::Cpu(end)) => Ok(end.duration_since(*start)),
            (Time::Gpu(start), Time::Gpu(end)) if from == to => end.elapsed_since(start),
            _ => bail!(WrongDevice, "cannot time from an event on {from} to one on {to}"),
        }
    }

    pub(crate) fn record(queue: &Arc<Queue>) -> Result<Self> {
        let sequence = queue.submitted();
        let time = match &queue.gpu {
            Some(stream) => Time::Gpu(stream.record()?),
            None => Time::Cpu(Instant::now()),
        };
        Ok(Self { queue: Arc::clone(queue), sequence, time })
    }

    /// Makes later work on `queue` wait for it.
    pub(crate) fn precede(&self, queue: &Queue) -> Result<()> {
        match (&self.time, &queue.gpu) {
            (Time::Gpu(event), Some(stream)) => stream.wait(event),
            _ => self.wait(),
        }
    }

    fn wait(&self) -> Result<()> {
        match &self.time {
            Time::Gpu(event) => event.synchronize(),
            Time::Cpu(_) => Ok(()),
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("device", &self.queue.device).finish_non_exhaustive()
    }
}
