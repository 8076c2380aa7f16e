//! Turns what cargo writes during a build into what the user sees.
//!
//! Cargo reports a failed build script as a dump of its output, and its warnings a line each. Where
//! cuf-build's record holds the same diagnostics, they are shown in their place. Whatever is not
//! recognized is passed on unchanged, so a change in cargo's wording loses nothing.

use std::collections::HashSet;
use std::path::Path;
use std::process::ExitStatus;

use cargo_metadata::{Artifact, BuildScript, Message};
use console::strip_ansi_codes;
use cuf_build::tool::{self, Record};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::shell;

const SCRIPT_FAILED: &str = "error: failed to run custom build command for ";
const ERASE_LINE: &str = "\x1b[K";
/// Cargo's verbs end at this column.
const VERB_WIDTH: usize = 12;

/// How much of a build to show as it goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Show {
    All,
    /// Only its progress. The rest is kept in [`Built::held`].
    Progress,
}

/// What came of a build.
pub struct Built {
    pub status: ExitStatus,
    /// Each build script that succeeded, with its Fortran libraries.
    pub scripts: Vec<(BuildScript, Vec<Record>)>,
    pub artifacts: Vec<Artifact>,
    held: Vec<String>,
}

impl Built {
    /// Shows what [`Show::Progress`] kept back.
    pub fn show_held(&self) {
        self.held.iter().for_each(shell::line);
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.scripts.iter().flat_map(|(_, records)| records)
    }
}

pub(super) struct Transcript {
    show: Show,
    verbose: bool,
    bar: Option<ProgressBar>,
    /// Cargo's report of a failed build script, while it is coming in.
    failure: Vec<String>,
    warned: HashSet<String>,
    built: Built,
}

impl Transcript {
    pub fn new(show: Show, verbose: bool) -> Transcript {
        let built = Built {
            status: ExitStatus::default(),
            scripts: Vec::new(),
            artifacts: Vec::new(),
            held: Vec::new(),
        };
        Transcript { show, verbose, bar: None, failure: Vec::new(), warned: HashSet::new(), built }
    }

    pub fn line(&mut self, line: &str) {
        let line = line.trim_start_matches(ERASE_LINE);
        let plain = strip_ansi_codes(line);
        let verb = verb(&plain);
        let continues = plain.is_empty()
            || [" ", "Caused by:", "note: "].iter().any(|start| plain.starts_with(start));
        if !self.failure.is_empty() && continues && verb.is_none() {
            return self.failure.push(line.to_owned());
        }
        self.end_failure();
        if plain.starts_with(SCRIPT_FAILED) {
            self.failure.push(line.to_owned());
        } else if let Ok(message) = serde_json::from_str(line) {
            self.message(message);
        } else if let Some(warning) = self.fortran_warning(&plain) {
            // Cargo repeats a script's warnings if its crate then fails.
            if self.warned.insert(plain.to_string()) {
                self.say(warning);
            }
        } else if verb.is_some_and(|verb| !matches!(verb, "Finished" | "Executable")) {
            self.print(line);
        } else {
            self.say(line.to_owned());
        }
    }

    /// Takes a frame of cargo's own bar, such as `Building [==>  ] 3/20: a, b`, if this is one.
    pub fn progress(&mut self, frame: &str) -> bool {
        let frame = strip_ansi_codes(frame);
        let Some(verb) = verb(&frame) else { return false };
        let counts = frame.split_once("] ").map_or("", |(_, counts)| counts.trim_end());
        let (counts, working_on) = counts.split_once(": ").unwrap_or((counts, ""));
        if let Some((Ok(done), Ok(total))) =
            counts.split_once('/').map(|(done, total)| (done.parse(), total.parse()))
        {
            self.end_failure();
            let bar = self.bar.get_or_insert_with(new_bar);
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
            bar.set_prefix(verb.to_owned());
            bar.set_message(working_on.to_owned());
        }
        true
    }

    pub fn finish(mut self, status: ExitStatus) -> Built {
        self.end_failure();
        self.bar.inspect(|bar| bar.finish_and_clear());
        Built { status, ..self.built }
    }

    fn message(&mut self, message: Message) {
        match message {
            Message::BuildScriptExecuted(script) => {
                let folders = script
                    .linked_paths
                    .iter()
                    .filter_map(|path| path.as_str().strip_prefix("native="));
                let records =
                    folders.filter_map(|folder| Record::read(Path::new(folder))).collect();
                self.built.scripts.push((script, records));
            }
            Message::CompilerArtifact(artifact) => self.built.artifacts.push(artifact),
            Message::BuildFinished(_) => _ = self.bar.take().inspect(|bar| bar.finish_and_clear()),
            _ => {}
        }
    }

    fn fortran_warning(&self, line: &str) -> Option<String> {
        let (_package, text) = line.strip_prefix("warning: ")?.split_once(": ")?;
        let mut messages = self.built.records().flat_map(|record| &record.messages);
        messages.find(|message| tool::warning_line(message) == text).map(shell::diagnostic_text)
    }

    fn end_failure(&mut self) {
        let lines = std::mem::take(&mut self.failure);
        let report = fortran_failure(&strip_ansi_codes(&lines.join("\n")));
        let dump = if report.is_none() || self.verbose { lines } else { Vec::new() };
        dump.into_iter().chain(report).for_each(|line| self.say(line));
    }

    fn say(&mut self, text: String) {
        match self.show {
            Show::All => self.print(&text),
            Show::Progress => self.built.held.push(text),
        }
    }

    fn print(&self, text: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| shell::line(text)),
            None => shell::line(text),
        }
    }
}

/// The diagnostics behind cargo's report of a failed build script, if cuf-build is why it failed.
fn fortran_failure(dump: &str) -> Option<String> {
    let package = dump.lines().next()?.strip_prefix(SCRIPT_FAILED)?;
    let mut folders =
        dump.lines().filter_map(|line| line.trim_start().strip_prefix(tool::LINK_SEARCH));
    folders.find_map(|folder| {
        let record = Record::read(Path::new(folder))?;
        // The script may have handled this failure, and ended for another reason.
        let failure =
            record.failure.filter(|failure| failure.lines().all(|line| dump.contains(line)))?;
        let mut parts: Vec<_> = record.messages.iter().map(shell::diagnostic_text).collect();
        parts.push(shell::error_text(format_args!("{failure}\n  in the package {package}")));
        Some(parts.join("\n"))
    })
}

/// The verb of one of cargo's status lines.
fn verb(line: &str) -> Option<&str> {
    let (verb, rest) = line.split_at_checked(VERB_WIDTH)?;
    let verb = verb.trim_start();
    let is_verb = verb.starts_with(char::is_uppercase) && verb.chars().all(char::is_alphabetic);
    (is_verb && rest.starts_with(' ')).then_some(verb)
}

fn new_bar() -> ProgressBar {
    let template = "{prefix:>12.cyan.bold} [{bar:25}] {pos}/{len} {elapsed:>3} {wide_msg}";
    let style = ProgressStyle::with_template(template)
        .expect("the template is valid")
        .progress_chars("=> ");
    let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style);
    bar.enable_steady_tick(std::time::Duration::from_millis(500));
    bar
}
