//! Writes to the user as cargo does. A closed stream is never a panic.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use console::style;
use cuf_driver::Message;

use crate::cargo::Flags;

static QUIET: AtomicBool = AtomicBool::new(false);

/// Follows cargo's `--color` and `--quiet`, and the variables that stand for them.
pub fn configure(flags: &Flags) {
    let variable = |name| std::env::var(name).unwrap_or_default();
    match flags.value("--color").unwrap_or(&variable("CARGO_TERM_COLOR")) {
        "always" => console::set_colors_enabled_stderr(true),
        "never" => console::set_colors_enabled_stderr(false),
        _ => {}
    }
    QUIET.store(flags.has("--quiet") || variable("CARGO_TERM_QUIET") == "true", Ordering::Relaxed);
}

pub fn is_quiet() -> bool {
    QUIET.load(Ordering::Relaxed)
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
    line(format_args!("{}: {text}", style("warning").for_stderr().yellow().bold()));
}

pub fn note(text: impl Display) {
    if !is_quiet() {
        line(format_args!("{}: {text}", style("note").for_stderr().cyan().bold()));
    }
}

/// A diagnostic, and the blank line that rustc puts after one.
pub fn diagnostic_text(message: &Message) -> String {
    let text = if console::colors_enabled_stderr() { &message.colored } else { &message.plain };
    format!("{}\n", text.trim_end())
}

/// Writes a command's result. A reader such as `head` may stop early.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}
