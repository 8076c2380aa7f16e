//! Routines for events. On a GPU an event's number is the driver's handle.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::cuda::card::Card;
use crate::cuda::status::{Code, narrow};
use crate::cuda::stream::{self, NO_STREAM, Stream};
use crate::gpu::GpuEvent;
use crate::memory::address_of;
use crate::{Device, Result, lock};

const DISABLE_TIMING: u32 = 2;
const ALL_FLAGS: u32 = 7;

struct Event {
    device: Device,
    gpu: Option<GpuEvent>,
    timed: bool,
    /// When it was last recorded. The CPU has finished all earlier work by then.
    recorded: Mutex<Option<Instant>>,
}

static MADE: Mutex<BTreeMap<i64, Arc<Event>>> = Mutex::new(BTreeMap::new());

routines! {
    fn cuf_cudaeventcreate(event: &mut i64) {
        create(0).map(|made| *event = made)
    }

    fn cuf_cudaeventcreatewithflags(event: &mut i64, flags: i64) {
        create(narrow(flags)?).map(|made| *event = made)
    }

    fn cuf_cudaeventdestroy(event: &i64) {
        let removed = lock(&MADE).remove(event);
        Code::InvalidResourceHandle.unless(removed.is_some())
    }

    fn cuf_cudaeventrecord(event: &i64, stream: Option<&i64>) {
        let (event, stream) = (find(*event)?, Stream::find(*stream.unwrap_or(&NO_STREAM))?);
        Code::InvalidResourceHandle.unless(event.device == stream.queue.device)?;
        if let Some((event, stream)) = event.gpu.as_ref().zip(stream.start()?.gpu.as_ref()) {
            event.record(stream)?;
        }
        *lock(&event.recorded) = Some(Instant::now());
        Ok(())
    }

    fn cuf_cudaeventsynchronize(event: &i64) {
        find(*event)?.gpu.as_ref().map_or(Ok(()), GpuEvent::synchronize)?;
        stream::wait_for_all(|_| false)
    }

    fn cuf_cudaeventquery(event: &i64) {
        let event = find(*event)?;
        Code::NotReady.unless(event.gpu.as_ref().map_or(Ok(true), GpuEvent::has_completed)?)?;
        stream::wait_for_all(|_| false)
    }

    fn cuf_cudaeventelapsedtime(millis: &mut f32, start: &i64, end: &i64) {
        let (start, end) = (find(*start)?, find(*end)?);
        let time = |event: &Event| lock(&event.recorded).filter(|_| event.timed);
        let times = time(&start).zip(time(&end)).filter(|_| start.device == end.device);
        let (from, to) = times.ok_or_else(|| Code::InvalidResourceHandle.error())?;
        *millis = match start.gpu.as_ref().zip(end.gpu.as_ref()) {
            Some((start, end)) => end.millis_since(start)?,
            // A `Duration` that would be negative is zero.
            None => ((to - from).as_secs_f32() - (from - to).as_secs_f32()) * 1e3,
        };
        Ok(())
    }

    fn cuf_cudastreamwaitevent(stream: i64, event: &i64, flags: Option<&i64>) {
        Code::InvalidValue.unless(flags.is_none_or(|&flags| flags == 0))?;
        let (event, stream) = (find(*event)?, Stream::find(stream)?);
        let both = stream.start()?.gpu.as_ref().zip(event.gpu.as_ref());
        both.map_or(Ok(()), |(stream, event)| stream.wait(event))
    }
}

pub(super) fn destroy_all(card: &Card) {
    lock(&MADE).retain(|_, event| event.device != card.device);
}

fn create(flags: u32) -> Result<i64> {
    Code::InvalidValue.unless(flags <= ALL_FLAGS)?;
    let device = Card::current()?.device;
    let gpu = device.as_gpu().map(|gpu| GpuEvent::new(gpu, flags)).transpose()?;
    let handle =
        gpu.as_ref().map_or_else(stream::new_cpu_handle, |gpu| address_of(gpu.handle()) as i64);
    let event =
        Event { device, gpu, timed: flags & DISABLE_TIMING == 0, recorded: Mutex::default() };
    lock(&MADE).insert(handle, Arc::new(event));
    Ok(handle)
}

fn find(handle: i64) -> Result<Arc<Event>> {
    lock(&MADE).get(&handle).cloned().ok_or_else(|| Code::InvalidResourceHandle.error())
}
