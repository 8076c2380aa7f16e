//! Filters, runs and reports programs as Rust's test harness does its tests.

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use console::style;

use crate::cargo::{self, Flags};
use crate::shell;

/// The options of Rust's harness that take a value.
const WITH_VALUE: [&str; 7] =
    ["--color", "--format", "--logfile", "--shuffle-seed", "--skip", "--test-threads", "-Z"];

/// What the command line asks of a harness. Rust's own judges whether it is well formed.
pub(super) struct Harness {
    filters: Vec<String>,
    options: Vec<(String, String)>,
}

impl Harness {
    pub fn new(flags: &Flags) -> Harness {
        let mut harness = Harness { filters: flags.plain().to_vec(), options: Vec::new() };
        let mut args = flags.rest().iter().skip(1).map(|arg| arg.to_string_lossy().into_owned());
        while let Some(arg) = args.next() {
            match arg.split_once('=') {
                _ if !arg.starts_with('-') => harness.filters.push(arg),
                Some((name, value)) => harness.options.push((name.to_owned(), value.to_owned())),
                None => {
                    let value = WITH_VALUE.contains(&&*arg).then(|| args.next()).flatten();
                    harness.options.push((arg, value.unwrap_or_default()));
                }
            }
        }
        harness
    }

    /// Runs the chosen tests, whose commands `make` gives by position, and tells whether all passed.
    pub fn run(&self, names: &[String], make: impl Fn(usize) -> Result<Command>) -> Result<bool> {
        let chosen: Vec<_> =
            names.iter().enumerate().filter(|(_, name)| self.chooses(name)).collect();
        let tests = format!("{} test{}", chosen.len(), if chosen.len() == 1 { "" } else { "s" });
        if self.has("--list") {
            let lines: String = chosen.iter().map(|(_, name)| format!("{name}: test\n")).collect();
            return shell::print(&format!("{lines}\n{tests}, 0 benchmarks\n")).map(|()| true);
        }
        let commands = chosen.iter().map(|&(index, _)| make(index)).collect::<Result<Vec<_>>>()?;
        let started = Instant::now();
        shell::print(&format!("\nrunning {tests}\n"))?;
        let (mut successes, mut failures) = (Vec::new(), Vec::new());
        for (&(_, name), command) in chosen.iter().zip(commands) {
            let (passed, output) = self.execute(command)?;
            shell::print(&format!("test {name} ... {}\n", verdict(passed)))?;
            (if passed { &mut successes } else { &mut failures }).push((name, output));
        }
        if self.has("--show-output") {
            shell::print(&section("successes", &successes))?;
        }
        shell::print(&format!(
            "{}\ntest result: {}. {} passed; {} failed; 0 ignored; 0 measured; {} filtered out; finished in {:.2}s\n\n",
            section("failures", &failures),
            verdict(failures.is_empty()),
            successes.len(),
            failures.len(),
            names.len() - chosen.len(),
            started.elapsed().as_secs_f64()
        ))?;
        Ok(failures.is_empty())
    }

    /// Whether it passed, and what it printed on both streams.
    fn execute(&self, mut command: Command) -> Result<(bool, String)> {
        let (mut reader, writer) = io::pipe()?;
        if self.has("--nocapture") || self.has("--no-capture") {
            drop(writer);
        } else {
            command.stdout(writer.try_clone()?).stderr(writer);
        }
        let mut child =
            command.stdin(Stdio::null()).spawn().with_context(|| cargo::cannot_run(&command))?;
        // It holds the pipe's writing end.
        drop(command);
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes)?;
        let (status, output) = (child.wait()?, String::from_utf8_lossy(&bytes));
        Ok((
            status.success(),
            if status.success() { output.into_owned() } else { format!("{output}{status}\n") },
        ))
    }

    fn chooses(&self, name: &str) -> bool {
        let matches = |filter: &String| {
            if self.has("--exact") { name == filter } else { name.contains(filter) }
        };
        let mut skipped = self.options.iter().filter(|(option, _)| option == "--skip");
        (self.filters.is_empty() || self.filters.iter().any(matches))
            && !skipped.any(|(_, filter)| matches(filter))
            && !self.has("--ignored")
    }

    fn has(&self, name: &str) -> bool {
        self.options.iter().any(|(option, _)| option == name)
    }
}

fn verdict(passed: bool) -> impl std::fmt::Display {
    if passed { style("ok").green() } else { style("FAILED").red() }
}

fn section(title: &str, tests: &[(&String, String)]) -> String {
    if tests.is_empty() {
        return String::new();
    }
    let outputs: String =
        tests.iter().map(|(name, output)| format!("---- {name} stdout ----\n{output}\n")).collect();
    let names: String = tests.iter().map(|(name, _)| format!("    {name}\n")).collect();
    format!("\n{title}:\n\n{outputs}\n{title}:\n{names}")
}
