//! `check` and `emit`, for files or for a crate.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail, ensure};
use cuf_build::tool;
use cuf_driver::{Config, Program};

use crate::cargo::{self, Flags, Show};
use crate::cli::{Emit, Files, Stage};
use crate::{launch, shell};

pub fn check(args: &Files, flags: &Flags) -> Result<ExitCode> {
    if args.files.is_empty() {
        let passed = launch::compile("check", flags)? == ExitCode::SUCCESS;
        return Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    analyze(&files_config(args, flags)?).map(|_| ExitCode::SUCCESS)
}

pub fn emit(args: &Emit, flags: &Flags) -> Result<ExitCode> {
    let configs = if args.sources.files.is_empty() {
        let Some(configs) =
            crate_configs(&if args.release { flags.with("--release") } else { flags.clone() })?
        else {
            return Ok(ExitCode::FAILURE);
        };
        configs
    } else {
        vec![Config {
            checked: args.checked || !args.release,
            ..files_config(&args.sources, flags)?
        }]
    };
    let jobs = std::thread::available_parallelism().map_or(1, usize::from);
    let mut text = String::new();
    for mut config in configs {
        config.archs = args.arch.map_or(config.archs, |arch| vec![arch]);
        let program = analyze(&config)?;
        text += &match args.stage {
            Stage::Ptx => program.ptx(&cuf_driver::open_llvm()?, jobs)?.join("\n"),
            Stage::Llvm => program.llvm_ir()?,
            Stage::Ir => program.ir(),
            Stage::Rust => {
                program.compile(&cuf_driver::open_llvm()?, None, jobs, &|_| {})?.bindings
            }
        };
    }
    if text.is_empty() {
        shell::note("there are no kernels, and so there is no code");
    }
    shell::print(&text)?;
    Ok(ExitCode::SUCCESS)
}

fn analyze(config: &Config) -> Result<Program> {
    let analysis = cuf_driver::analyze(config, None)?;
    analysis.messages.iter().map(shell::diagnostic_text).for_each(shell::line);
    analysis
        .program
        .ok_or_else(|| anyhow!("aborting due to {}", tool::previous_errors(&analysis.messages)))
}

fn files_config(args: &Files, flags: &Flags) -> Result<Config> {
    if let Some(flag) = flags.other_than(&["--color", "--quiet"]) {
        bail!("unexpected argument `{flag}`: with files, only the options in --help apply");
    }
    let plain = |error: cuf_build::Error| anyhow!("{}", error.summary());
    let (dirs, files): (Vec<_>, _) = args.files.iter().cloned().partition(|path| path.is_dir());
    let defines = args.defines.iter().map(|define| define.split_once('=').unwrap_or((define, "1")));
    let this_machine = format!("{}-unknown-{}-gnu", std::env::consts::ARCH, std::env::consts::OS);
    let mut config = Config {
        name: "kernels".to_owned(),
        prefix: "kernels".to_owned(),
        root: PathBuf::from("."),
        files,
        includes: args.includes.clone(),
        defines: defines.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        checked: true,
        fuse: true,
        archs: Vec::new(),
        host: tool::portable_host(&this_machine).map_err(plain)?,
        warn_of_programs: true,
    };
    tool::complete(&mut config, &dirs).map_err(plain)?;
    Ok(config)
}

/// How the chosen packages' build scripts set up their libraries, or nothing if one of them failed.
fn crate_configs(flags: &Flags) -> Result<Option<Vec<Config>>> {
    ensure!(!flags.has("--message-format"), "`emit` has no --message-format");
    let metadata = cargo::metadata(flags)?;
    let mut packages = cargo::selected(&metadata, flags);
    packages.retain(|package| package.targets.iter().any(|target| target.is_custom_build()));
    // Errors in Rust do not matter here: they may be why the user wants to see the bindings.
    let built = cargo::build(
        "check",
        &flags.without(&["--keep-going"]).with("--keep-going"),
        Show::Progress,
    )?;
    let mut configs = Vec::new();
    for package in packages {
        let Some((_, records)) = built.scripts.iter().find(|(id, _)| *id == package.id) else {
            built.show_held();
            return Ok(None);
        };
        configs.extend(records.iter().filter_map(|record| record.config.clone()));
    }
    ensure!(
        !configs.is_empty(),
        "no chosen package compiles Fortran with cuf-build {}: choose one with -p, or name files",
        crate::source::VERSION
    );
    Ok(Some(configs))
}
