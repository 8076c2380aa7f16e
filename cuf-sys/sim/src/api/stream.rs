//! Entry points for streams and events.

use std::ffi::c_void;
use std::sync::Arc;

use super::put;
use crate::driver::queue::{Event, NON_BLOCKING, Point, Work};
use crate::driver::{Driver, Handle};
use crate::status::{Result, Status, require};

pub(super) const GREATEST_PRIORITY: i32 = -5;
const EVENT_DISABLE_TIMING: u32 = 2;

entry_points! {
    fn cuStreamCreate(driver, stream: Option<&mut Handle>, flags: u32) {
        create(driver, stream, flags, 0)
    }

    fn cuStreamCreateWithPriority(driver, stream: Option<&mut Handle>, flags: u32, priority: i32) {
        create(driver, stream, flags, priority.clamp(GREATEST_PRIORITY, 0))
    }

    fn cuStreamDestroy_v2(driver, stream: Handle) {
        if !driver.streams.contains_key(&stream) {
            return Err(Status::INVALID_HANDLE);
        }
        // Its work must still happen, and after this nothing could wait for it.
        driver.finish_stream(stream);
        driver.streams.remove(&stream);
        Ok(())
    }

    fn cuStreamSynchronize(driver, stream: Handle) {
        let end = driver.end_of(stream)?;
        driver.wait(end)
    }

    fn cuStreamQuery(driver, stream: Handle) {
        let end = driver.end_of(stream)?;
        driver.query(end)
    }

    fn cuStreamWaitEvent(driver, stream: Handle, event: Handle, flags: u32) {
        require(flags == 0)?;
        match recorded(driver, event)? {
            Some(point) => driver.enqueue(stream, Work::WaitFor(point)).map(drop),
            None => driver.stream(stream).map(drop),
        }
    }

    fn cuStreamGetFlags(driver, stream: Handle, flags: Option<&mut u32>) {
        let (stream, _) = driver.stream(stream)?;
        put(flags, driver.streams[&stream].flags)
    }

    fn cuStreamGetPriority(driver, stream: Handle, priority: Option<&mut i32>) {
        let (stream, _) = driver.stream(stream)?;
        put(priority, driver.streams[&stream].priority)
    }

    fn cuStreamGetCtx(driver, stream: Handle, context: Option<&mut Handle>) {
        put(context, driver.stream(stream)?.1)
    }

    fn cuStreamIsCapturing(driver, stream: Handle, status: Option<&mut u32>) {
        driver.stream(stream)?;
        put(status, 0)
    }

    fn cuLaunchHostFunc(
        driver, stream: Handle, function: Option<extern "C" fn(*mut c_void)>, argument: *mut c_void,
    ) {
        let function = function.ok_or(Status::INVALID_VALUE)?;
        driver.enqueue(stream, Work::Host(function, argument as usize)).map(drop)
    }

    fn cuEventCreate(driver, out: Option<&mut Handle>, flags: u32) {
        require(flags < 8)?;
        let (context, event) = (driver.current()?, driver.new_handle());
        put(out, event)?;
        let is_timed = flags & EVENT_DISABLE_TIMING == 0;
        driver.events.insert(event, Event { context, is_timed, record: None });
        Ok(())
    }

    fn cuEventDestroy_v2(driver, event: Handle) {
        driver.events.remove(&event).map(drop).ok_or(Status::INVALID_HANDLE)
    }

    fn cuEventRecord(driver, event: Handle, stream: Handle) {
        let (_, context) = driver.stream(stream)?;
        driver.events.get(&event).filter(|e| e.context == context).ok_or(Status::INVALID_HANDLE)?;
        let time = Arc::default();
        let point = driver.enqueue(stream, Work::Record(Arc::clone(&time)))?;
        driver.events.entry(event).and_modify(|event| event.record = Some((point, time)));
        Ok(())
    }

    fn cuEventSynchronize(driver, event: Handle) {
        recorded(driver, event)?.map_or(Ok(()), |point| driver.wait(point))
    }

    fn cuEventQuery(driver, event: Handle) {
        recorded(driver, event)?.map_or(Ok(()), |point| driver.query(point))
    }

    fn cuEventElapsedTime(driver, milliseconds: Option<&mut f32>, start: Handle, end: Handle) {
        put(milliseconds, elapsed(driver, [start, end])?)
    }

    fn cuEventElapsedTime_v2(driver, milliseconds: Option<&mut f32>, start: Handle, end: Handle) {
        put(milliseconds, elapsed(driver, [start, end])?)
    }
}

fn create(driver: &mut Driver, out: Option<&mut Handle>, flags: u32, priority: i32) -> Result<()> {
    require(flags <= NON_BLOCKING && out.is_some())?;
    let context = driver.current()?;
    put(out, driver.create_stream(context, flags, priority))
}

fn recorded(driver: &Driver, event: Handle) -> Result<Option<Point>> {
    let event = driver.events.get(&event).ok_or(Status::INVALID_HANDLE)?;
    Ok(event.record.as_ref().map(|(point, _)| *point))
}

fn elapsed(driver: &Driver, events: [Handle; 2]) -> Result<f32> {
    let [start, end] = events.map(|event| {
        let timed = driver.events.get(&event).filter(|event| event.is_timed);
        timed.and_then(|event| event.record.as_ref()).ok_or(Status::INVALID_HANDLE)
    });
    let (&start, &end) = start?.1.get().zip(end?.1.get()).ok_or(Status::NOT_READY)?;
    // A `Duration` that would be negative is zero.
    Ok(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1000.0)
}
