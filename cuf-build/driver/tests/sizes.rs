//! What a source costs as it grows, and what it gets past a limit.
//!
//! `growth.txt` and `limits.txt` hold sources, each after a line `== NAME N`. Text in braces stands `N` times, with
//! `@` counting from 1, and `^` and `~` for one less and one more. Outside them `?` is `N`, and `~` one more.
//! A line `! next file` starts another file. In `limits.txt` the heading goes on with the start of the first error.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use cuf_driver::{Config, Host, Message};

/// A power of two, so that vectors which double are as full at one size as at the other.
const GROWTH: usize = 8;

/// Time and memory are measured of the whole process.
static ALONE: Mutex<()> = Mutex::new(());

#[test]
fn cost_grows_no_faster_than_the_source() {
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    let mut problems = Vec::new();
    for Case { name, count, text, .. } in cases(include_str!("growth.txt")) {
        let (mut seconds, mut bytes) = ([f64::INFINITY; 2], [0; 2]);
        let is_slow = |[small, large]: [f64; 2]| large > 1.75 * GROWTH as f64 * small;
        // Other work on the machine only ever adds to a time.
        for _ in 0..8 {
            for (at, count) in [count, GROWTH * count].into_iter().enumerate() {
                let cost = compile(&expand(text, count));
                assert_eq!(
                    cost.error().is_some(),
                    name.starts_with("misspelt"),
                    "{name}: {:?}",
                    cost.error()
                );
                (seconds[at], bytes[at]) = (seconds[at].min(cost.seconds), cost.bytes);
            }
            if !is_slow(seconds) {
                break;
            }
        }
        let report = format!("{name}: {seconds:.3?} s, {bytes:?} bytes");
        println!("{report}");
        problems
            .extend((is_slow(seconds) || 4 * bytes[1] > 5 * GROWTH * bytes[0]).then_some(report));
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn past_a_limit_the_answer_is_an_error() {
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    let mut problems = Vec::new();
    for Case { name, count, error, text } in cases(include_str!("limits.txt")) {
        let cost = compile(&expand(text, count));
        let fits = match (cost.error(), error) {
            (Some(given), Some(wanted)) => given.starts_with(wanted),
            (given, wanted) => given == wanted,
        };
        let report =
            format!("{name}: {:.3} s, {} bytes, {:?}", cost.seconds, cost.bytes, cost.error());
        println!("{report}");
        problems.extend(
            (!fits || cost.bytes > 1 << 30 || cost.messages.len() > 1_200).then_some(report),
        );
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

struct Case {
    name: &'static str,
    count: usize,
    error: Option<&'static str>,
    text: &'static str,
}

fn cases(file: &'static str) -> impl Iterator<Item = Case> {
    file.trim_start_matches("== ").split("\n== ").map(|case| {
        let (heading, text) = case.split_once('\n').unwrap();
        let (heading, error) =
            heading.split_once(": ").map_or((heading, None), |(a, b)| (a, Some(b)));
        let (name, count) = heading.rsplit_once(' ').unwrap();
        Case { name, count: count.parse().unwrap(), error, text }
    })
}

fn expand(text: &str, count: usize) -> String {
    let fill = |part: &str, at: usize| {
        let numbers = [('^', at - 1), ('@', at), ('~', at + 1), ('?', count)];
        numbers
            .iter()
            .fold(part.to_owned(), |part, (mark, number)| part.replace(*mark, &number.to_string()))
    };
    let parts = text.split(['{', '}']).zip([count, 1].into_iter().cycle());
    parts.flat_map(|(part, first)| (first..=count).map(move |at| fill(part, at))).collect()
}

struct Cost {
    /// Of the processor.
    seconds: f64,
    /// The most that were allocated at once.
    bytes: usize,
    messages: Vec<Message>,
}

impl Cost {
    fn error(&self) -> Option<&str> {
        self.messages.iter().find(|message| message.is_error).map(|message| &*message.text)
    }
}

/// Runs every stage that is ours, which is all but LLVM.
fn compile(text: &str) -> Cost {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sizes");
    fs::create_dir_all(&folder).unwrap();
    let triple = "x86_64-unknown-linux-gnu".into();
    let mut config =
        Config::new("test", folder, Host { triple, cpu: None, debug: true, opt_level: 0 });
    for (number, part) in text.split("! next file\n").enumerate() {
        config.files.push(format!("{number}.cuf").into());
        fs::write(config.root.join(&config.files[number]), part).unwrap();
    }
    let (start, held) = (processor_seconds(), HELD.load(Relaxed));
    MOST.store(held, Relaxed);
    let analysis = cuf_driver::analyze(&config, None).unwrap();
    if let Some(program) = &analysis.program {
        program.llvm_ir().unwrap();
        program.bindings().unwrap();
    }
    let (seconds, bytes) = (processor_seconds() - start, MOST.load(Relaxed) - held);
    Cost { seconds, bytes, messages: analysis.messages }
}

fn processor_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is a reference.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64
}

static HELD: AtomicUsize = AtomicUsize::new(0);
static MOST: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        MOST.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}
