//! Makes a call, and keeps its stages until its request is complete.

use std::sync::Mutex;

use super::Call;
use super::stage::Stage;
use crate::cuda::stream;
use crate::error::bail;
use crate::{Result, lock};

/// A request that has staged buffers. Those that were complete at once may share a handle.
struct Pending {
    request: i32,
    stages: Vec<Stage>,
    persistent: bool,
    active: bool,
    /// The program has freed it, and we will when it is complete.
    orphan: bool,
}

static PENDING: Mutex<Vec<Pending>> = Mutex::new(Vec::new());

pub(super) fn run(call: &Call, mut stages: Vec<Stage>) -> Result<()> {
    for orphan in take(|pending| pending.orphan) {
        if call.services().is_complete(orphan.request) {
            call.services().free(orphan.request);
        } else {
            lock(&PENDING).push(orphan);
        }
    }
    match call.name {
        "start" | "startall" => return start(call),
        "request_free" => return free(call),
        name if ["wait", "test", "request_get_status"].iter().any(|it| name.starts_with(it)) => {
            return complete(call);
        }
        _ => {}
    }
    let persistent = call.name.ends_with("_init");
    if !persistent {
        stages.iter_mut().try_for_each(Stage::fetch)?;
    }
    call.invoke();
    match call.integer("request").filter(|_| !stages.is_empty()) {
        None => stages.iter_mut().try_for_each(Stage::deliver)?,
        Some(request) if call.integer("ierror") == Some(0) => {
            lock(&PENDING).push(Pending {
                request,
                stages,
                persistent,
                active: !persistent,
                orphan: false,
            });
        }
        Some(_) => {}
    }
    Ok(())
}

fn start(call: &Call) -> Result<()> {
    // A request that is not staged may have a buffer that kernels write too.
    stream::wait_for_all(|_| true)?;
    let requests = requests(call);
    let mut own = take(|pending| requests.contains(&pending.request));
    let fetched = own.iter_mut().filter(|pending| !pending.active).try_for_each(|pending| {
        pending.active = true;
        pending.stages.iter_mut().try_for_each(Stage::fetch)
    });
    lock(&PENDING).append(&mut own);
    fetched.map(|()| call.invoke())
}

fn complete(call: &Call) -> Result<()> {
    let before = requests(call);
    let own = take(|pending| before.contains(&pending.request));
    call.invoke();
    let (after, mut outcome) = (requests(call), Ok(()));
    for mut pending in own {
        // MPI shows that it has completed a request by changing the handle, where it may.
        let is_gone =
            before.iter().zip(&after).any(|(old, new)| *old == pending.request && old != new);
        let keeps_handle = pending.persistent || call.name == "request_get_status";
        if pending.active
            && (is_gone || keeps_handle && call.services().is_complete(pending.request))
        {
            pending.active = false;
            outcome = outcome.and(pending.stages.iter_mut().try_for_each(Stage::deliver));
        }
        if !is_gone && (pending.active || pending.persistent) {
            lock(&PENDING).push(pending);
        }
    }
    outcome
}

fn free(call: &Call) -> Result<()> {
    let request = call.integer("request");
    let mut own = take(|pending| Some(pending.request) == request);
    own.retain(|pending| pending.active);
    if request.is_none_or(|request| own.is_empty() || call.services().is_complete(request)) {
        call.invoke();
        return own.iter_mut().flat_map(|pending| &mut pending.stages).try_for_each(Stage::deliver);
    }
    let receives = own.iter().flat_map(|pending| &pending.stages).any(|stage| stage.written);
    lock(&PENDING).extend(own.into_iter().map(|pending| Pending { orphan: !receives, ..pending }));
    if receives {
        bail!(
            Shape,
            "not supported yet: freeing a request that is still receiving into device memory"
        );
    }
    call.set("request", call.services().no_request);
    call.set("ierror", 0);
    Ok(())
}

fn requests(call: &Call) -> Vec<i32> {
    let Some(count) = call.integer("count").or(call.integer("incount")) else {
        return call.integer("request").into_iter().collect();
    };
    (0..count.max(0) as usize)
        .filter_map(|index| call.element("array_of_requests", index))
        .collect()
}

/// The lock is never held in MPI, where another thread may wait for long.
fn take(wanted: impl Fn(&Pending) -> bool) -> Vec<Pending> {
    lock(&PENDING).extract_if(.., |pending| wanted(pending)).collect()
}
