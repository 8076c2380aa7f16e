//! Writes to the user as cargo does. A closed stream is never a panic.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use anstream::AutoStream;
use anyhow::{Context, Result};
use clap::{ColorChoice, ValueEnum};
use console::style;
use cuf_driver::{Mark, Message};

/// A value of cargo's `--message-format`.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Human,
    Short,
    Json,
    JsonDiagnosticShort,
    JsonDiagnosticRenderedAnsi,
    JsonRenderDiagnostics,
}

#[derive(Default)]
struct Settings {
    quiet: bool,
    formats: Vec<Format>,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

/// Follows cargo's `--quiet`, `--color` and `--message-format`. Only the first call counts.
pub fn configure(quiet: bool, color: ColorChoice, formats: Vec<Format>) {
    // Cargo asks the same library what the terminal and variables such as `NO_COLOR` call for.
    let is_on = |automatic| match color {
        ColorChoice::Auto => automatic != anstream::ColorChoice::Never,
        ColorChoice::Always => true,
        ColorChoice::Never => false,
    };
    console::set_colors_enabled(is_on(AutoStream::choice(&io::stdout())));
    console::set_colors_enabled_stderr(is_on(AutoStream::choice(&io::stderr())));
    let quiet = quiet || std::env::var_os("CARGO_TERM_QUIET").is_some_and(|it| it == "true");
    _ = SETTINGS.set(Settings { quiet, formats });
}

fn settings() -> &'static Settings {
    SETTINGS.get_or_init(Settings::default)
}

pub fn is_quiet() -> bool {
    settings().quiet
}

/// Whether cargo's JSON messages are wanted on stdout.
pub fn wants_json() -> bool {
    settings().formats.iter().any(|it| !matches!(it, Format::Human | Format::Short))
}

/// Whether diagnostics are among them, and so are not for stderr.
pub fn wants_json_diagnostics() -> bool {
    wants_json() && !has(Format::JsonRenderDiagnostics)
}

pub fn wants_short() -> bool {
    has(Format::Short) || has(Format::JsonDiagnosticShort)
}

/// The flags that ask cargo for the formats that we were asked for.
pub fn format_flags() -> impl Iterator<Item = String> {
    let values = settings().formats.iter().filter_map(ValueEnum::to_possible_value);
    values.map(|value| format!("--message-format={}", value.get_name()))
}

fn has(format: Format) -> bool {
    settings().formats.contains(&format)
}

pub fn line(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

pub fn status(verb: &str, text: impl Display) {
    if !is_quiet() {
        line(format_args!("{:>12} {text}", style(verb).for_stderr().green().bold()));
    }
}

pub fn error(text: impl Display) {
    line(error_text(text));
}

pub fn error_text(text: impl Display) -> String {
    format!("{}: {text}", style("error").for_stderr().red().bold())
}

pub fn warning(text: impl Display) {
    if !is_quiet() {
        line(format_args!("{}: {text}", style("warning").for_stderr().yellow().bold()));
    }
}

pub fn note(text: impl Display) {
    if !is_quiet() {
        line(format_args!("{}: {text}", style("note").for_stderr().cyan().bold()));
    }
}

/// A diagnostic as one line, or in full with the blank line that rustc puts after one.
pub fn diagnostic_text(message: &Message) -> String {
    if wants_short() {
        let (Mark { file, start: (line, column), .. }, text) = (&message.marks[0], &message.text);
        let level = if message.is_error { "error" } else { "warning" };
        return format!("{file}:{line}:{column}: {level}: {text}").replace(char::is_control, " ");
    }
    let colored = match wants_json_diagnostics() {
        true => has(Format::JsonDiagnosticRenderedAnsi),
        false => console::colors_enabled_stderr(),
    };
    format!("{}\n", if colored { &message.colored } else { &message.plain }.trim_end())
}

/// Writes a line of JSON, for a reader that may have stopped.
pub fn json(line: &str) {
    _ = writeln!(io::stdout(), "{line}");
}

/// Writes a command's result. A reader such as `head` may stop early.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}
