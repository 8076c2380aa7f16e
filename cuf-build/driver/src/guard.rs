//! Runs the compiler on threads with room for its recursion, where a panic becomes an error.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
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

type Spawned<'scope, T> = std::io::Result<thread::ScopedJoinHandle<'scope, Result<T, Error>>>;

pub(crate) fn spawn<'scope, T: Send + 'scope>(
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

pub(crate) fn join<T>(spawned: Spawned<'_, T>) -> Result<T, Error> {
    let handle = spawned.map_err(|cause| {
        Error::Setup(format!("cannot start a thread for the compiler: {cause}"))
    })?;
    handle.join().unwrap_or_else(|_| Err(Error::Internal("a thread was lost".to_owned())))
}
