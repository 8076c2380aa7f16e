//! Turns what cargo writes during a build into what the user sees.
//!
//! Cargo reports a failed build script as a dump of its output, and its warnings a line each. Where
//! cuf-build's record holds the same diagnostics, they are shown in their place. Whatever is not
//! recognized is passed on unchanged, so a change in cargo's wording loses nothing.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use cargo_metadata::{Artifact, BuildScript, Message, Metadata};
use console::strip_ansi_codes;
use cuf_build::tool::{self, Record};
use cuf_driver::Config;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::Flags;
use crate::editor::{self, Subject};
use crate::{linker, shell};

const SCRIPT_FAILED: &str = "error: failed to run custom build command for ";
const ERASE_LINE: &str = "\x1b[K";
/// Cargo's verbs end at this column.
const VERB_WIDTH: usize = 12;

/// How much of a build to show as it goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Show {
    All,
    /// Only its progress. The rest is kept for [`Built::show_held`].
    Progress,
}

/// What came of a build.
pub struct Built {
    pub status: ExitStatus,
    /// Each build script that succeeded, with its Fortran libraries.
    pub scripts: Vec<(BuildScript, Vec<Record>)>,
    pub artifacts: Vec<Artifact>,
    held: Vec<Line>,
}

enum Line {
    /// For stderr.
    Text(String),
    /// For stdout.
    Json(String),
}

impl Line {
    fn write(&self) {
        match self {
            Line::Text(text) => shell::line(text),
            Line::Json(json) => shell::json(json),
        }
    }
}

impl Built {
    /// Whether what [`Show::Progress`] kept back has these words.
    pub fn mentions(&self, words: &str) -> bool {
        self.held.iter().any(|line| matches!(line, Line::Text(text) if text.contains(words)))
    }

    /// Shows what [`Show::Progress`] kept back.
    pub fn show_held(&self) {
        self.held.iter().for_each(Line::write);
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.scripts.iter().flat_map(|(_, records)| records)
    }
}

pub(super) struct Transcript<'a> {
    show: Show,
    flags: &'a Flags,
    workspace: OnceCell<Option<Metadata>>,
    bar: Option<ProgressBar>,
    /// Cargo's report of a failed build script, while it is coming in.
    failure: Vec<String>,
    /// The warnings that have been shown, each as its package's folder and cargo's line for it.
    warned: HashSet<(PathBuf, String)>,
    /// The symbols that the linker lacked.
    undefined: BTreeSet<String>,
    /// Whether cargo has said that the build is over, which a reader of JSON must hear last.
    ended: bool,
    built: Built,
}

impl<'a> Transcript<'a> {
    pub fn new(show: Show, flags: &'a Flags) -> Self {
        let built = Built {
            status: ExitStatus::default(),
            scripts: Vec::new(),
            artifacts: Vec::new(),
            held: Vec::new(),
        };
        Transcript {
            show,
            flags,
            workspace: OnceCell::new(),
            bar: None,
            failure: Vec::new(),
            warned: HashSet::new(),
            undefined: BTreeSet::new(),
            ended: false,
            built,
        }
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
            if shell::wants_json() && !matches!(message, Message::BuildFinished(_)) {
                self.say(Line::Json(line.to_owned()));
            }
            self.message(message);
        } else if verb.is_some_and(|verb| !matches!(verb, "Finished" | "Executable")) {
            self.print(&Line::Text(line.to_owned()));
        } else if !self.has_been_shown(&plain) {
            self.note_undefined(&plain);
            self.say(Line::Text(line.to_owned()));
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
        self.bar.take().inspect(|bar| bar.finish_and_clear());
        if !status.success() && !self.undefined.is_empty() {
            self.explain_link();
        }
        if self.ended && shell::wants_json() {
            self.say(Line::Json(editor::finished(status.success())));
        }
        Built { status, ..self.built }
    }

    fn message(&mut self, message: Message) {
        match message {
            Message::BuildScriptExecuted(script) => {
                let folders = script
                    .linked_paths
                    .iter()
                    .filter_map(|path| path.as_str().strip_prefix("native="));
                let records: Vec<_> =
                    folders.filter_map(|folder| Record::read(Path::new(folder))).collect();
                // As with Rust, only the user's own packages have their warnings shown.
                if script.package_id.repr.starts_with("path+") {
                    records.iter().for_each(|record| self.warn(record));
                }
                self.built.scripts.push((script, records));
            }
            Message::CompilerMessage(said) => {
                self.note_undefined(&strip_ansi_codes(&said.message.rendered.unwrap_or_default()));
            }
            Message::CompilerArtifact(artifact) => self.built.artifacts.push(artifact),
            Message::BuildFinished(_) => {
                self.ended = true;
                self.bar.take().inspect(|bar| bar.finish_and_clear());
            }
            _ => {}
        }
    }

    fn warn(&mut self, record: &Record) {
        let Some(config) = &record.config else { return };
        for message in &record.messages {
            // Two libraries may share a file.
            if self.warned.insert((config.root.clone(), tool::warning_line(message))) {
                let line = self.diagnostic(config, message);
                // What is held is left for cargo to repeat, but cargo would not do so here.
                if shell::is_quiet() || shell::wants_json_diagnostics() {
                    self.print(&line);
                } else {
                    self.say(line);
                }
            }
        }
    }

    fn has_been_shown(&self, line: &str) -> bool {
        let warning = line.strip_prefix("warning: ").and_then(|rest| rest.split_once(": "));
        warning.is_some_and(|(_package, text)| self.warned.iter().any(|(_, shown)| shown == text))
    }

    fn note_undefined(&mut self, text: &str) {
        self.undefined.extend(text.lines().filter_map(linker::undefined_symbol).map(str::to_owned));
    }

    /// Finds the Fortran that uses what the linker lacked. The build scripts could not know that it would.
    fn explain_link(&mut self) {
        let configs: Vec<_> = self.built.records().filter_map(|it| it.config.clone()).collect();
        for config in configs {
            let analysis = cuf_driver::analyze(&config, None);
            let Some(program) = analysis.ok().and_then(|it| it.program) else { continue };
            let mut errors = Vec::new();
            self.undefined.retain(|it| program.undefined(it).map(|it| errors.push(it)).is_none());
            errors.iter().for_each(|error| self.say(self.diagnostic(&config, error)));
        }
    }

    fn end_failure(&mut self) {
        let lines = std::mem::take(&mut self.failure);
        let dump = strip_ansi_codes(&lines.join("\n")).into_owned();
        let ours = fortran_failure(&dump);
        if ours.is_none() || self.flags.has("--verbose") {
            lines.into_iter().for_each(|line| self.say(Line::Text(line)));
        }
        let Some((package, Record { config, messages, failure: Some(failure), .. })) = ours else {
            return;
        };
        if let Some(config) = &config {
            messages.iter().for_each(|message| self.say(self.diagnostic(config, message)));
            if shell::wants_json_diagnostics() && !messages.iter().any(|it| it.is_error) {
                self.say(Line::Json(self.subject(config).failure(&failure)));
            }
        }
        self.say(Line::Text(shell::error_text(format_args!(
            "{failure}\n  in the package {package}"
        ))));
    }

    fn diagnostic(&self, config: &Config, message: &cuf_driver::Message) -> Line {
        match shell::wants_json_diagnostics() {
            true => Line::Json(self.subject(config).message(message)),
            false => Line::Text(shell::diagnostic_text(message)),
        }
    }

    fn subject(&self, config: &Config) -> Subject {
        Subject::new(
            config,
            self.workspace.get_or_init(|| super::metadata(self.flags).ok()).as_ref(),
        )
    }

    fn say(&mut self, line: Line) {
        match self.show {
            Show::All => self.print(&line),
            Show::Progress => self.built.held.push(line),
        }
    }

    fn print(&self, line: &Line) {
        match &self.bar {
            Some(bar) => bar.suspend(|| line.write()),
            None => line.write(),
        }
    }
}

/// The package and the record behind cargo's report of a failed build script, if cuf-build is why it failed.
fn fortran_failure(dump: &str) -> Option<(&str, Record)> {
    let package = dump.lines().next()?.strip_prefix(SCRIPT_FAILED)?;
    let folders = dump.lines().filter_map(|line| line.trim_start().strip_prefix(tool::LINK_SEARCH));
    let mut records = folders.filter_map(|folder| Record::read(Path::new(folder)));
    // The script may have handled a failure, and ended for another reason.
    let ended_it = |failure: &String| failure.lines().all(|line| dump.contains(line));
    Some((package, records.find(|record| record.failure.as_ref().is_some_and(ended_it))?))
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
