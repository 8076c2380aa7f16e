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

/// Names the file that an internal error on this thread should mention, until a stage names a line.
pub(crate) fn working_on(file: &str) {
    cuf_syntax::take_place();
    WORKING_ON.set(file.to_owned());
}

/// A thread that waits for others passes on their errors, which have a place already.
fn with_place(text: String) -> String {
    const START: &str = "while compiling";
    match cuf_ir::take_place().or_else(cuf_syntax::take_place).unwrap_or_else(|| WORKING_ON.take())
    {
        place if place.is_empty() || text.starts_with(START) => text,
        place => format!("{START} `{place}`: {text}"),
    }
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
            Err(Error::Internal(text)) => Err(Error::Internal(with_place(text))),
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

#[test]
fn a_panic_is_an_internal_error_at_the_line_that_was_reached() {
    struct Faulty;
    impl cuf_sema::Modules for Faulty {
        fn find(&self, _: &str) -> Option<std::sync::Arc<cuf_sema::Interface>> {
            panic!("a fault of ours")
        }
    }
    let analyze = || {
        working_on("a.cuf");
        let mut sources = cuf_syntax::SourceMap::new();
        let file = sources.add("a.cuf".into(), b"program p\n  use other\n  n = 1\nend".into());
        let (tree, _) = cuf_syntax::parse(&mut sources, file, &Default::default(), &mut |_| None);
        Ok(cuf_sema::analyze(&tree, &sources, &Faulty, Default::default()))
    };
    let waits = || {
        working_on("b.cuf");
        run(analyze)
    };
    let text = run(waits).unwrap_err().to_string();
    let start = "internal error in cargo-cuf, not in your code: while compiling `a.cuf:2`: ";
    assert!(text.starts_with(start) && text.ends_with("a fault of ours"), "{text}");
}

#[test]
fn a_panic_in_a_pass_names_its_procedure_and_not_an_earlier_one() {
    let files = ["a.cuf".into(), "b.cuf".into()];
    let at = |file, line| cuf_ir::Working::at(&files, cuf_ir::Loc { file, line });
    let passes = || -> Result<(), Error> {
        working_on("a.cuf");
        drop(at(0, 3));
        let _kernel = at(0, 7);
        let _callee = at(1, 12);
        panic!("a fault of ours")
    };
    let text = run(passes).unwrap_err().to_string();
    assert!(text.contains("while compiling `b.cuf:12`: "), "{text}");
}
