//! Runs a host procedure for Rust, so that its work is ordered with the caller's stream.
//!
//! During the call that stream's device is current, and the stream itself is stream 0. Any other stream
//! starts after the caller's earlier work, and is waited for before the call returns.

use std::mem;
use std::sync::Arc;

use super::card::Card;
use super::thread;
use crate::buffer::Access;
use crate::queue::Queue;
use crate::{Fault, Result};

/// Runs Fortran code and gives its first fault. `accesses` are the device arrays that it is lent. With no
/// stream, all that it queued has finished when this returns.
pub(crate) fn within_call<T>(
    queue: Option<&Arc<Queue>>,
    accesses: &[Access<'_>],
    call: impl FnOnce() -> T,
) -> Result<T> {
    let Some(queue) = queue else {
        // Under an outer binding that has a stream, that one decides what to wait for.
        let outermost = thread::with(|thread| thread.caller.is_none());
        return catch(call, || {
            if outermost {
                thread::finish(None)
            }
        });
    };
    let mark = || queue.submit(accesses, |_| Ok(()));
    mark()?;
    let card = Some(Card::of(queue.device));
    let (card, caller, default_stream, busy, borrows_host) = thread::with(|thread| {
        (
            mem::replace(&mut thread.card, card),
            thread.caller.replace(Arc::clone(queue)),
            mem::take(&mut thread.default_stream),
            mem::take(&mut thread.busy),
            mem::take(&mut thread.borrows_host),
        )
    });
    let shared = thread::with(|thread| thread.shares_arrays);
    thread::with(|thread| thread.shares_arrays |= accesses.iter().any(Access::is_in_hosts_reach));
    let outcome = catch(call, || {
        let borrowed = thread::with(|thread| thread.borrows_host);
        thread::finish(Some(queue).filter(|_| !borrowed));
    });
    thread::with(|thread| {
        (thread.card, thread.caller, thread.default_stream) = (card, caller, default_stream);
        (thread.busy, thread.borrows_host, thread.shares_arrays) = (busy, borrows_host, shared);
    });
    let marked = mark();
    outcome.and_then(|value| marked.map(|()| value))
}

fn catch<T>(call: impl FnOnce() -> T, then: impl FnOnce()) -> Result<T> {
    thread::with(|thread| thread.calls += 1);
    let outcome = cuf_fortran::catch(|| {
        let value = call();
        then();
        value
    });
    thread::with(|thread| thread.calls = thread.calls.saturating_sub(1));
    Ok(outcome.map_err(Fault::in_host)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;
    use crate::argument::sealed::Writable;
    use crate::cuda::stream::{NO_STREAM, NON_BLOCKING, Stream};
    use crate::cuda::transfer::{Side, Waiting, transfer};

    #[test]
    fn work_on_any_stream_lies_between_the_callers_earlier_and_later_work() -> Result<()> {
        let (stream, other) = (Device::best()?.stream()?, Device::best()?.stream()?);
        let mut x = stream.zeros::<i32>(4)?;
        other.copy(&other.upload(&[7, 0, 0, 0])?, &mut x)?;
        let lent = x.operand_mut();
        let element = |index: u64| Side::flat(lent.region.address + 4 * index, 4, true);
        within_call(Some(&stream.queue), std::slice::from_ref(&lent.access), || {
            let [apart, blocking] = [Stream::create(NON_BLOCKING, 0)?, Stream::create(0, 0)?];
            // SAFETY: these are elements of `x`, which the call is lent.
            let copy = |to, from, on| unsafe {
                transfer(&element(to), &element(from), on, Waiting::Never)
            };
            copy(1, 0, blocking).and(copy(2, 1, NO_STREAM)).and(copy(3, 0, apart))
        })??;
        drop(lent);
        assert_eq!(x.to_vec()?, [7; 4]);
        Ok(())
    }
}
