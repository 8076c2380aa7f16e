//! Runs a test in a process whose driver is the simulator, and questions that simulator.

use std::error::Error;
use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, ptr, thread};

use cuf_sanitizer_tests::workload::{TOTAL, WEIGHTS, announce, combine, on_stack};
use cuf_sys::{Device, ErrorKind, Result, Stream};
use libloading::Library;

pub type Outcome = Result<(), Box<dyn Error>>;

const CHILD: &str = "SANITIZER_TEST_CHILD";

/// Runs the calling test again in a child process, where `body` runs. Gives the parent its stderr.
pub fn on_sim(settings: &[(&str, &str)], body: impl FnOnce() -> Outcome) -> Option<String> {
    if env::var_os(CHILD).is_some() {
        body().unwrap();
        return None;
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CUF_")) {
        child.env_remove(name);
    }
    child.env(CHILD, "1").env("CUF_DEVICE", "sim").env("CUF_SIM_LIBRARY", library());
    let output = child.envs(settings.iter().copied()).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
    Some(stderr)
}

/// As `on_sim`, for a test that must leave no report and no warning.
pub fn silently(settings: &[(&str, &str)], body: impl FnOnce() -> Outcome) {
    if let Some(stderr) = on_sim(settings, body) {
        assert_eq!(stderr, "");
    }
}

pub fn library() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libcuf_sim.so")
}

pub fn stream() -> Result<Stream> {
    Device::best()?.stream()
}

pub fn one_to(n: i32) -> Vec<i32> {
    (1..=n).collect()
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) -> String {
    let Err(error) = result else { panic!("expected an error that says: {words}") };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "`{error}` does not say `{words}`");
    error.to_string()
}

/// The lines of a Fortran file that end in `@mark`, as `FILE:LINE`.
pub fn marked(file: &str, mark: &str) -> Vec<String> {
    let file = format!("fortran/{file}.cuf");
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(&file)).unwrap();
    let lines = (1..).zip(text.lines()).filter(|(_, line)| line.ends_with(&format!("@{mark}")));
    let places: Vec<_> = lines.map(|(number, _)| format!("{file}:{number}")).collect();
    assert!(!places.is_empty(), "{file} has no @{mark}");
    places
}

/// A correct program that uses each kind of array, two streams, module variables and `print`.
pub fn workload(device: Device) -> Result<()> {
    let (first, second) = (device.stream()?, device.stream()?);
    let start = first.record()?;
    WEIGHTS.write(&first, &[10, 1])?;
    TOTAL.write(&first, &[0])?;
    let x = first.upload(&one_to(4))?;
    let (mut pinned, mut managed) = (first.pinned::<i32>(4)?, second.managed::<i32>(4)?);
    pinned.as_mut_slice()?.fill(5);
    managed.fill(2)?;
    combine(second.launch(1, 4), &x.view().reverse(0)?, &mut pinned)?;
    combine(first.launch(1, 4), &pinned, &mut managed)?;
    let mut sums = second.zeros(4)?;
    on_stack(second.launch(1, 4), 10, &mut sums)?;
    announce(first.launch(1, 1), 1)?;
    assert_eq!(managed.as_slice()?, [452, 352, 252, 152]);
    assert_eq!(sums.view().step_by(0, 2)?.to_vec()?, [55, 55]);
    assert_eq!(TOTAL.read(&second)?, [8]);
    first.record()?.elapsed_since(&start).map(drop)
}

/// How many module variables `workload` uses. Each lasts as long as the process.
pub const VARIABLES: u64 = 2;

/// Makes this thread's `nth` `call` from now fail with `error`.
pub fn fail(call: &CStr, nth: u64, error: i32) {
    let inject: unsafe extern "C" fn(*const c_char, u64, i32) -> i32 = function("cufSimFail");
    // SAFETY: that is its type, and the name is a C string.
    assert_eq!(unsafe { inject(call.as_ptr(), nth, error) }, 0);
}

pub fn driver_calls() -> u64 {
    count_calls(None)
}

pub fn calls_of(name: &CStr) -> u64 {
    count_calls(Some(name))
}

fn count_calls(name: Option<&CStr>) -> u64 {
    let count: unsafe extern "C" fn(*const c_char, i32) -> u64 = function("cufSimCallCount");
    // SAFETY: that is its type, and it takes a C string or null.
    unsafe { count(name.map_or(ptr::null(), CStr::as_ptr), 0) }
}

pub fn live_allocations() -> u64 {
    function::<extern "C" fn(i32) -> u64>("cufSimLiveAllocations")(0)
}

fn function<F: Copy>(name: &str) -> F {
    // SAFETY: the library is linked never to be unloaded, and each caller names the right type.
    unsafe { *Library::new(library()).unwrap().get(name).unwrap() }
}
