//! Streams and events. Queued work runs only when something waits for it, and then only the work
//! that the wait depends on, so a missing synchronization fails every time.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::copy::{Copy, Fill};
use super::{Driver, Handle};
use crate::exec::{self, Launch};
use crate::status::{Report, Result, Status};

pub const NON_BLOCKING: u32 = 1;
const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;
/// A real queue is finite too. Beyond this length the oldest work runs, which bounds memory.
const MAX_QUEUED: u64 = 1 << 16;

pub struct Stream {
    pub context: Handle,
    pub flags: u32,
    pub priority: i32,
    queue: VecDeque<Queued>,
    submitted: u64,
    /// The end of the queue when a query last found it unfinished.
    polled: Option<u64>,
    /// When errors are not sticky: what the next wait is to fail with, and whose work caused it.
    failure: Option<(Report, u64)>,
}

impl Stream {
    fn done(&self) -> u64 {
        self.submitted - self.queue.len() as u64
    }
}

/// The moment when a stream has done its first `count` pieces of work.
#[derive(Clone, Copy)]
pub struct Point {
    pub stream: Handle,
    count: u64,
}

pub struct Event {
    pub context: Handle,
    pub is_timed: bool,
    pub record: Option<(Point, Arc<OnceLock<Instant>>)>,
}

struct Queued {
    work: Work,
    after: Vec<Point>,
    thread: u64,
}

pub enum Work {
    Launch(Box<Launch>),
    Copy(Box<Copy>),
    Fill(Fill),
    Free(u64),
    Record(Arc<OnceLock<Instant>>),
    WaitFor(Point),
    /// A function of the client's, and its argument.
    Host(extern "C" fn(*mut c_void), usize),
}

impl Driver {
    pub fn create_stream(&mut self, context: Handle, flags: u32, priority: i32) -> Handle {
        let handle = self.new_handle();
        let queue = VecDeque::new();
        self.streams.insert(
            handle,
            Stream { context, flags, priority, queue, submitted: 0, polled: None, failure: None },
        );
        handle
    }

    /// The stream that a client's handle stands for, and its context, which must be usable.
    pub fn stream(&mut self, handle: Handle) -> Result<(Handle, Handle)> {
        let caller = self.caller;
        let stream = match handle {
            0 | LEGACY => self.context()?.legacy_stream,
            PER_THREAD => match self.context()?.thread_streams.get(&caller) {
                Some(&stream) => stream,
                None => {
                    let context = self.current()?;
                    let stream = self.create_stream(context, 0, 0);
                    self.context()?.thread_streams.insert(caller, stream);
                    stream
                }
            },
            _ => handle,
        };
        let context = self.streams.get(&stream).ok_or(Status::INVALID_HANDLE)?.context;
        self.usable(context)?;
        Ok((stream, context))
    }

    pub fn enqueue(&mut self, handle: Handle, work: Work) -> Result<Point> {
        self.bound()?;
        let (stream, _) = self.stream(handle)?;
        let mut after = self.implied_waits(stream);
        match work {
            Work::WaitFor(point) => after.push(point),
            Work::Launch(_) => self.queued_launches += 1,
            _ => {}
        }
        let found = self.streams.get_mut(&stream).ok_or(Status::INVALID_HANDLE)?;
        found.queue.push_back(Queued { work, after, thread: self.caller });
        found.submitted += 1;
        let count = found.submitted;
        self.run_until(Point { stream, count: count.saturating_sub(MAX_QUEUED) });
        Ok(Point { stream, count })
    }

    /// The legacy stream waits for the blocking streams of its context, and they wait for it.
    fn implied_waits(&self, stream: Handle) -> Vec<Point> {
        let Stream { context, flags, .. } = self.streams[&stream];
        let legacy = self.contexts[&context].legacy_stream;
        let others = match flags & NON_BLOCKING {
            0 if stream == legacy => self.streams.range(..),
            0 => self.streams.range(legacy..=legacy),
            _ => return Vec::new(),
        };
        let blocking = others.filter(|&(&other, found)| {
            other != stream
                && found.context == context
                && found.flags & NON_BLOCKING == 0
                && !found.queue.is_empty()
        });
        blocking.map(|(&stream, found)| Point { stream, count: found.submitted }).collect()
    }

    /// The point at which all that `handle` now waits for is done.
    pub fn end_of(&mut self, handle: Handle) -> Result<Point> {
        let (stream, context) = self.stream(handle)?;
        let end = Point { stream, count: self.streams[&stream].submitted };
        // Only queued work carries the legacy stream's waits.
        if stream == self.contexts[&context].legacy_stream && !self.waits_are_current(stream) {
            return self.enqueue(stream, Work::WaitFor(end));
        }
        Ok(end)
    }

    fn waits_are_current(&self, stream: Handle) -> bool {
        let queued = self.streams[&stream].queue.back().map_or(&[][..], |last| &last.after);
        let is_queued = |point: &Point| {
            queued.iter().any(|q| (q.stream, q.count) == (point.stream, point.count))
        };
        self.implied_waits(stream).iter().all(is_queued)
    }

    pub fn is_done(&self, point: Point) -> bool {
        self.streams.get(&point.stream).is_none_or(|stream| stream.done() >= point.count)
    }

    /// Runs up to `point`, and fails with what went wrong in its stream or context.
    pub fn wait(&mut self, point: Point) -> Result<()> {
        self.run_until(point);
        let Some(stream) = self.streams.get_mut(&point.stream) else { return Ok(()) };
        let context = stream.context;
        if let Some((report, _)) = stream.failure.take() {
            return Err(self.deliver(report));
        }
        self.usable(context).map(drop)
    }

    /// The first query finds work unfinished. To ask again is to wait.
    pub fn query(&mut self, point: Point) -> Result<()> {
        if let Some(stream) = self.streams.get_mut(&point.stream).filter(|s| s.done() < point.count)
        {
            match stream.polled {
                Some(count) if count >= point.count => {}
                earlier => {
                    // A client that queues more between its queries must still see the stream move.
                    stream.polled = Some(point.count);
                    self.run_until(Point { count: earlier.unwrap_or(0), ..point });
                    return Err(Status::NOT_READY);
                }
            }
        }
        self.wait(point)
    }

    pub fn finish_stream(&mut self, stream: Handle) {
        self.run_until(Point { stream, count: self.streams[&stream].submitted });
    }

    pub fn finish_context(&mut self, context: Handle) {
        let streams = self.streams.iter().filter(|(_, stream)| stream.context == context);
        let streams: Vec<_> = streams.map(|(&handle, _)| handle).collect();
        streams.into_iter().for_each(|stream| self.finish_stream(stream));
    }

    pub fn synchronize(&mut self, context: Handle) -> Result<()> {
        self.finish_context(context);
        // Another thread's failure is left for its own wait, so that parallel tests stay apart.
        let caller = self.caller;
        let mut streams = self.streams.values_mut().filter(|stream| stream.context == context);
        match streams.find_map(|stream| stream.failure.take_if(|(_, thread)| *thread == caller)) {
            Some((report, _)) => Err(self.deliver(report)),
            None => self.usable(context).map(drop),
        }
    }

    fn run_until(&mut self, point: Point) {
        let mut goals = vec![point];
        while let Some(&goal) = goals.last() {
            if self.is_done(goal) {
                goals.pop();
            } else if let Some(&first) =
                self.streams[&goal.stream].queue[0].after.iter().find(|p| !self.is_done(**p))
            {
                goals.push(first);
            } else {
                self.run_next(goal.stream);
            }
        }
    }

    fn run_next(&mut self, handle: Handle) {
        let Some(stream) = self.streams.get_mut(&handle) else { return };
        let Some(Queued { work, thread, .. }) = stream.queue.pop_front() else { return };
        let context = stream.context;
        let abandoned = stream.failure.is_some() || self.contexts[&context].sticky.is_some();
        self.queued_launches -= usize::from(matches!(work, Work::Launch(_)));
        let mut outcome = Ok(());
        match work {
            Work::Free(address) => self.memory.free(address),
            Work::Record(time) => drop(time.set(Instant::now())),
            Work::WaitFor(_) => {}
            // A client's callback may be what frees its buffers, so only a dead context drops it.
            Work::Host(function, argument) if self.contexts[&context].sticky.is_none() => {
                self.settle();
                function(argument as *mut c_void);
            }
            Work::Host(..) => {}
            _ if abandoned => {}
            Work::Launch(launch) => {
                outcome = exec::run(&launch, &self.config, &mut self.memory, &mut self.profile)
            }
            Work::Copy(copy) => outcome = copy.run(&self.memory, self.config.checks_unset),
            Work::Fill(fill) => outcome = fill.run(&self.memory),
        }
        let Err(mut report) = outcome else { return };
        report.text = self.config.style.respell(&report.text);
        report.publish();
        if self.config.sticky {
            self.contexts.entry(context).and_modify(|broken| broken.sticky = Some(report));
        } else {
            self.streams.entry(handle).and_modify(|stream| stream.failure = Some((report, thread)));
        }
    }
}
