//! Runs a cargo command that compiles, with its output passed through a transcript.

use std::io::{self, BufRead, BufReader};

use anyhow::{Context, Result};
use console::Term;

use super::transcript::Transcript;
use super::{Built, Flags, Show};
use crate::shell;

/// Runs `cargo SUBCOMMAND FLAGS`, which must only compile.
pub fn build(subcommand: &str, flags: &Flags, show: Show) -> Result<Built> {
    let mut cargo = super::command();
    cargo.arg(subcommand);
    if shell::wants_json() {
        cargo.args(shell::format_flags());
    } else {
        cargo.arg("--message-format=json-render-diagnostics");
        cargo.args(shell::wants_short().then_some("--message-format=json-diagnostic-short"));
    }
    // Cargo sees only a pipe, and so cannot choose.
    cargo.arg(if console::colors_enabled_stderr() { "--color=always" } else { "--color=never" });
    let flags = &flags.without(&["--color=auto", "--color=always", "--color=never"]);
    let unwanted = std::env::var_os("CARGO_TERM_PROGRESS_WHEN").is_some_and(|when| when == "never");
    if Term::stderr().is_term() && !shell::is_quiet() && !unwanted {
        // Only cargo's own bar tells how much is left, and on a pipe it must be asked for.
        cargo.args(["--config=term.progress.when='always'", "--config=term.progress.width=200"]);
    }
    // One pipe for both streams keeps a build script's record ahead of its warnings.
    let (reader, writer) = io::pipe()?;
    cargo.args(flags.typed()).stdout(writer.try_clone()?).stderr(writer);
    let mut child = cargo.spawn().with_context(|| super::cannot_run(&cargo))?;
    // It holds the pipe's writing end.
    drop(cargo);

    let mut transcript = Transcript::new(show, flags);
    let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        for &byte in chunk {
            match byte {
                b'\n' => transcript.line(&String::from_utf8_lossy(&std::mem::take(&mut line))),
                b'\r' if transcript.progress(&String::from_utf8_lossy(&line)) => line.clear(),
                _ => line.push(byte),
            }
        }
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(transcript.finish(child.wait()?))
}
