//! Outside tools, for the tests.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

/// The architectures that PTX is assembled for: the oldest that ptxas 13 has, a middle one, and the newest.
const ARCHITECTURES: [u32; 3] = [75, 90, 120];

/// Whether a tool is on the `PATH`. If it is not this says so, and in CI it panics.
pub fn have(tool: &str) -> bool {
    let found = Command::new(tool).arg("--version").output().is_ok();
    if !found {
        assert!(
            std::env::var_os("CI").is_none(),
            "`{tool}` is not installed, and CI must not skip"
        );
        // Not `eprintln!`, which the test harness would swallow.
        _ = writeln!(std::io::stderr(), "skipped: `{tool}` is not installed");
    }
    found
}

/// Runs a command that must succeed, and gives what it printed.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Has ptxas assemble a PTX file for each architecture that it can run on.
pub fn assemble(ptx: &Path) {
    let text = fs::read_to_string(ptx).expect("the PTX can be read");
    let target = text
        .lines()
        .find_map(|line| line.strip_prefix(".target sm_"))
        .expect("the PTX has a target");
    let target: u32 =
        target.parse().unwrap_or_else(|_| panic!("`sm_{target}` is not a plain target"));
    std::thread::scope(|scope| {
        for arch in ARCHITECTURES.into_iter().filter(|&arch| arch >= target) {
            let flags =
                ["-O3", "-arch", &format!("sm_{arch}"), "-o", "/dev/null"].map(str::to_owned);
            scope.spawn(move || run(Command::new("ptxas").args(flags).arg(ptx)));
        }
    });
}

/// Assembles all the PTX that `cuf_build` wrote for a library, given the crate's `OUT_DIR`.
pub fn assemble_library(out_dir: &str, library: &str) {
    if !have("ptxas") {
        return;
    }
    let entries = fs::read_dir(Path::new(out_dir).join(format!("{library}.cuf")))
        .expect("the library was built");
    let paths = entries.map(|entry| entry.expect("the folder can be read").path());
    let assembled = paths
        .filter(|path| path.extension() == Some("ptx".as_ref()))
        .inspect(|path| assemble(path))
        .count();
    assert!(assembled > 0, "`{library}` has no PTX");
}
