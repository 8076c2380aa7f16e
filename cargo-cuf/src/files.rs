//! Sets the compiler up for the files on a command line, and reports what it finds in them.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cuf_build::tool;
use cuf_driver::{Cache, Config, Form, Host, Jobs, Message, Program};

use crate::cargo::Flags;
use crate::cli::{Code, Files};
use crate::editor::{self, Subject};
use crate::shell;

/// Whether a file goes to the linker as it is.
pub fn is_linker_input(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["o", "a", "so"].iter().any(|it| extension == *it))
}

/// The settings for a whole program.
pub fn config(args: &Files, code: &Code, flags: &Flags) -> Result<Config> {
    if let Some(flag) = flags.other_than(&["--color", "--quiet", "--release", "--offline"]) {
        bail!("unexpected argument `{flag}`: with files, only the options in --help apply");
    }
    let sources = args.files.iter().filter(|path| !is_linker_input(path));
    let (dirs, files): (Vec<_>, Vec<_>) = sources.cloned().partition(|path| path.is_dir());
    ensure!(dirs.len() + files.len() > 0, "none of the files is a Fortran source");
    let release = flags.has("--release");
    let host = Host {
        cpu: code.target_cpu.clone(),
        debug: !release,
        opt_level: if release { 3 } else { 0 },
        ..this_machine()?
    };
    let root = std::env::current_dir().context("cannot find the current folder")?;
    let mut config = Config {
        files,
        includes: args.includes.clone(),
        defines: defines(&args.defines),
        checked: code.checked || !release,
        form: match args.fixed_form.as_deref() {
            Some("132") => Some(Form::Extended),
            Some(_) => Some(Form::Fixed),
            None => args.free_form.then_some(Form::Free),
        },
        real8: args.r8,
        integer8: args.i8,
        managed: args.managed,
        mpi: args.mpi.then(tool::find_mpi).transpose().map_err(plain)?,
        whole_program: true,
        jobs: jobs(),
        ..Config::new("kernels", root, host)
    };
    tool::complete(&mut config, &dirs).map_err(plain)?;
    Ok(config)
}

/// Any machine of the kind that this is.
pub fn this_machine() -> Result<Host> {
    let triple = format!("{}-unknown-{}-gnu", std::env::consts::ARCH, std::env::consts::OS);
    tool::portable_host(&triple).map_err(plain)
}

/// The names and values that `-D` options give.
pub fn defines(options: &[String]) -> Vec<(String, String)> {
    let pairs = options.iter().map(|option| option.split_once('=').unwrap_or((option, "1")));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// An error without the word that starts it, which the shell adds.
pub fn plain(error: cuf_build::Error) -> anyhow::Error {
    anyhow!("{}", error.summary())
}

/// Shows the diagnostics, and fails if one is an error.
pub fn analyze(config: &Config, cache: Option<&Cache>) -> Result<Program> {
    let analysis = cuf_driver::analyze(config, cache)?;
    report(config, &analysis.messages);
    analysis
        .program
        .ok_or_else(|| anyhow!("aborting due to {}", tool::previous_errors(&analysis.messages)))
}

/// Shows diagnostics, in the format that was asked for.
pub fn report(config: &Config, messages: &[Message]) {
    if shell::wants_json_diagnostics() {
        let subject = Subject::new(config, None);
        messages.iter().for_each(|message| shell::json(&subject.message(message)));
    } else {
        messages.iter().map(shell::diagnostic_text).for_each(shell::line);
    }
}

/// Tells a reader of JSON how the build has ended.
pub fn finish<T>(outcome: Result<T>) -> Result<T> {
    if shell::wants_json() {
        shell::json(&editor::finished(outcome.is_ok()));
    }
    outcome
}

/// How many threads to compile on.
pub fn jobs() -> Jobs {
    Jobs { most: std::thread::available_parallelism().map_or(1, usize::from), server: None }
}
