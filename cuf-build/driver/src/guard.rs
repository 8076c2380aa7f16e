//! Runs the compiler on threads with room for its recursion, where a panic becomes an error.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::Error;

const THREAD_NAME: &str = "cuf-compiler";
/// Enough for the deepest expression that the parser lets through, in an unoptimized build.
const STACK_BYTES: usize = 256 << 20;

thread_local! {
    static WORKING_ON: RefCell<String> = const { RefCell::new(String::new()) };
    static PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Names the file that an internal error on this thread should mention.
pub(crate) fn working_on(file: &str) {
    WORKING_ON.set(format!("while compiling `{file}`: "));
}

pub(crate) fn run<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    thread::scope(|scope| join(spawn(scope, work)))
}

/// Maps `work` over `items` on up to `jobs` threads, keeping their order.
pub(crate) fn map<I: Sync, T: Send>(
    items: &[I],
    jobs: usize,
    work: impl Fn(&I) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let claim =
            || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < items.len());
        std::iter::from_fn(claim)
            .map(|index| Ok((index, work(&items[index])?)))
            .collect::<Result<Vec<_>, Error>>()
    };
    let done = thread::scope(|scope| {
        let workers: Vec<_> =
            (0..jobs.max(1).min(items.len())).map(|_| spawn(scope, worker)).collect();
        workers.into_iter().map(join).collect::<Result<Vec<_>, Error>>()
    })?;
    let mut done: Vec<_> = done.into_iter().flatten().collect();
    done.sort_by_key(|&(index, _)| index);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}

type Spawned<'scope, T> = std::io::Result<thread::ScopedJoinHandle<'scope, Result<T, Error>>>;

fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl FnOnce() -> Result<T, Error> + Send + 'scope,
) -> Spawned<'scope, T> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if thread::current().name() == Some(THREAD_NAME) {
                PANIC.set(info.to_string())
            } else {
                usual(info)
            }
        }));
    });
    thread::Builder::new().name(THREAD_NAME.to_owned()).stack_size(STACK_BYTES).spawn_scoped(
        scope,
        || match panic::catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(Error::Internal(PANIC.take())))
        {
            Err(Error::Internal(text)) => Err(Error::Internal(WORKING_ON.take() + &text)),
            result => result,
        },
    )
}

fn join<T>(spawned: Spawned<'_, T>) -> Result<T, Error> {
    let handle = spawned.map_err(|cause| {
        Error::Setup(format!("cannot start a thread for the compiler: {cause}"))
    })?;
    handle.join().unwrap_or_else(|_| Err(Error::Internal("a thread was lost".to_owned())))
}
