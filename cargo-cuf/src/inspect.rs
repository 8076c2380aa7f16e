//! `check` and `emit`, for files or for a crate.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use cuf_driver::Config;

use crate::cargo::{self, Flags, Show};
use crate::cli::{Code, Emit, Files, Stage};
use crate::{files, launch, shell};

pub fn check(args: &Files, flags: &Flags) -> Result<ExitCode> {
    if args.files.is_empty() {
        let passed = launch::compile("check", flags)? == ExitCode::SUCCESS;
        return Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    // As a library, the files may hold any number of main programs.
    let config = Config { whole_program: false, ..files::config(args, &Code::default(), flags)? };
    files::finish(files::analyze(&config, None)).map(|_| ExitCode::SUCCESS)
}

pub fn emit(args: &Emit, flags: &Flags) -> Result<ExitCode> {
    ensure!(!shell::wants_json(), "`emit` prints code, and so cannot print JSON");
    let configs = if args.sources.files.is_empty() {
        let Some(configs) = crate_configs(flags)? else { return Ok(ExitCode::FAILURE) };
        configs
    } else {
        let whole_program = !matches!(args.stage, Stage::Rust | Stage::Ptx);
        vec![Config { whole_program, ..files::config(&args.sources, &args.code, flags)? }]
    };
    // A crate may have chosen another toolchain than the one that is remembered for files.
    let llvm = || match args.sources.files.is_empty() {
        true => Ok(cuf_driver::open_llvm()?),
        false => crate::program::open_llvm(),
    };
    let mut text = String::new();
    for mut config in configs {
        config.jobs = files::jobs();
        config.archs = args.arch.map_or(config.archs, |arch| vec![arch]);
        let program = files::analyze(&config, None)?;
        text += &match args.stage {
            Stage::Ptx => program.ptx(&llvm()?)?.join("\n"),
            Stage::Llvm => program.llvm_ir()?,
            Stage::Ir => program.ir(),
            Stage::Rust => program.compile(&llvm()?, None, &|_| {})?.bindings,
        };
    }
    if text.is_empty() {
        shell::note("there is no code of that kind");
    }
    shell::print(&text)?;
    Ok(ExitCode::SUCCESS)
}

/// How the chosen packages' build scripts set up their libraries, or nothing if one of them failed.
fn crate_configs(flags: &Flags) -> Result<Option<Vec<Config>>> {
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
        let Some((_, records)) =
            built.scripts.iter().find(|(script, _)| script.package_id == package.id)
        else {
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
