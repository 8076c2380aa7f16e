//! `build`, `test`, `run` and `profile`, for a crate.
//!
//! What runs a program takes two steps. Cargo first only compiles, where we can see its output. Then
//! cargo itself runs the program, with the terminal, the signals and the exit code all its own.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::cargo::{self, Built, Flags, Show};
use crate::cli::{Launch, Profile};
use crate::device::Choice;
use crate::library::SIMULATOR;
use crate::suite::Suites;
use crate::{profile, shell};

/// As cargo has it.
const TEST_FAILED: u8 = 101;

pub fn build(args: &Launch, flags: &Flags) -> Result<ExitCode> {
    if args.device.as_deref() == Some("sim") {
        SIMULATOR.build(flags)?;
    }
    compile("build", flags)
}

/// Runs `cargo build` or `cargo check`.
pub fn compile(subcommand: &str, flags: &Flags) -> Result<ExitCode> {
    if !flags.rest().is_empty() {
        let mut cargo = command(subcommand, flags);
        return Ok(cargo::exit_code(cargo.status().with_context(|| cargo::cannot_run(&cargo))?));
    }
    Ok(cargo::exit_code(cargo::build(subcommand, flags, Show::All)?.status))
}

pub fn test(args: &Launch, flags: &Flags) -> Result<ExitCode> {
    let (suites, typed) = (Suites::find(flags), flags);
    let flags = &suites.for_cargo;
    if flags.has("--no-run") {
        return compile("test", flags);
    }
    let device = Choice::new(args.device.as_deref())?;
    // Cargo cannot compile doctests without running them, but they need only the library.
    let first = if flags.has("--doc") {
        let lib = flags.without(&["--doc", "--no-fail-fast"]).with("--lib");
        prepare(
            "build",
            Some(if flags.has("--release") || flags.has("--profile") {
                lib
            } else {
                lib.with("--profile=test")
            }),
        )?
    } else {
        prepare("test", Some(flags.with("--no-run")))?
    };
    let mut cargo = command("test", flags);
    // One test's fault must not fail the others in its process.
    if std::env::var_os("CUF_SIM_STICKY").is_none() {
        cargo.env("CUF_SIM_STICKY", "0");
    }
    let built = match first {
        Some(built) if built.status.success() && !suites.is_empty() => built,
        _ => return hand_over(first, cargo, &device, flags),
    };
    device.apply(&mut cargo, flags)?;
    let simulator = cargo.get_envs().find(|(name, _)| *name == SIMULATOR.variable);
    let simulator = simulator.and_then(|(_, path)| Some((SIMULATOR.variable, path?.to_owned())));
    let mut code = ExitCode::SUCCESS;
    if !suites.are_all {
        code = cargo::exit_code(cargo.status().with_context(|| cargo::cannot_run(&cargo))?);
    }
    if code == ExitCode::SUCCESS || flags.has("--no-fail-fast") {
        let passed = suites.run(&built, typed, &|test| _ = test.envs(simulator.clone()));
        if !passed.inspect_err(|error| shell::error(format_args!("{error:#}"))).unwrap_or(false) {
            shell::error("a Fortran test failed");
            code = ExitCode::from(TEST_FAILED);
        }
    }
    Ok(code)
}

pub fn run(args: &Launch, flags: &Flags) -> Result<ExitCode> {
    let device = Choice::new(args.device.as_deref())?;
    hand_over(prepare("build", program(flags))?, command("run", flags), &device, flags)
}

pub fn profile(args: &Profile, flags: &Flags) -> Result<ExitCode> {
    let device = Choice::new(Some("sim"))?;
    let first = prepare("build", program(flags))?;
    if let Some(code) = failure(first.as_ref()) {
        return Ok(code);
    }
    let counts = tempfile::NamedTempFile::new().context("cannot make a file for the counts")?;
    let mut cargo = command("run", flags);
    device.apply(cargo.env("CUF_SIM_PROFILE", counts.path()), flags)?;
    let status = cargo.status().with_context(|| cargo::cannot_run(&cargo))?;
    let configs = first.iter().flat_map(Built::records).filter_map(|record| record.config.as_ref());
    let roots: Vec<_> = configs.map(|config| config.root.as_path()).collect();
    profile::report(counts.path(), &roots, args.lines)?;
    Ok(cargo::exit_code(status))
}

/// The first step, where there can be one. Cargo repeats its warnings in the second.
fn prepare(subcommand: &str, flags: Option<Flags>) -> Result<Option<Built>> {
    flags.map(|flags| cargo::build(subcommand, &flags, Show::Progress)).transpose()
}

fn failure(first: Option<&Built>) -> Option<ExitCode> {
    let failed = first.filter(|built| !built.status.success())?;
    failed.show_held();
    Some(cargo::exit_code(failed.status))
}

fn hand_over(
    first: Option<Built>,
    mut cargo: Command,
    device: &Choice,
    flags: &Flags,
) -> Result<ExitCode> {
    if let Some(code) = failure(first.as_ref()) {
        return Ok(code);
    }
    device.apply(&mut cargo, flags)?;
    Err(cargo.exec()).with_context(|| cargo::cannot_run(&cargo))
}

/// The flags with which `cargo build` makes just what `cargo run` would. Where that is not one
/// program there are none, and `cargo run` will say why.
fn program(flags: &Flags) -> Option<Flags> {
    if flags.has("--bin") || flags.has("--example") {
        return Some(flags.clone());
    }
    // With no crate the build fails, and says why before the simulator is built for nothing.
    let Ok(metadata) = cargo::metadata(flags) else { return Some(flags.clone()) };
    let packages = cargo::selected(&metadata, flags);
    let defaults: Vec<_> =
        packages.iter().filter_map(|package| package.default_run.as_ref()).collect();
    if let [name] = defaults[..] {
        return Some(flags.with(format!("--bin={name}")));
    }
    let targets = packages.iter().flat_map(|package| &package.targets);
    (targets.filter(|target| target.is_bin()).count() == 1).then(|| flags.clone())
}

fn command(subcommand: &str, flags: &Flags) -> Command {
    let mut cargo = cargo::command();
    cargo.arg(subcommand).args(shell::format_flags()).args(flags.typed()).args(flags.rest());
    cargo
}
