//! `run` and `build` for files: a Fortran program with no crate.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use cuf_driver::{Cache, Config, Llvm};

use crate::cargo::Flags;
use crate::cli::{Build, Files, Program};
use crate::library::RUNTIME;
use crate::linker::{Foreign, Link, Runtime};
use crate::{cache, device, files};

pub fn build(args: &Build, flags: &Flags) -> Result<ExitCode> {
    ensure!(flags.rest().is_empty(), "`build` runs nothing, and so takes no arguments after `--`");
    let Program { sources, code, .. } = &args.program;
    let config = files::config(sources, code, flags)?;
    let output = args.output.clone().unwrap_or_else(|| name(&config));
    let real = output.canonicalize().ok();
    let mut inputs = sources.files.iter().chain(&config.files);
    ensure!(
        !cuf_build::tool::is_source(&output)
            && (real.is_none() || inputs.all(|input| input.canonicalize().ok() != real)),
        "the executable would take the place of the source `{}`: choose another name with -o",
        output.display()
    );
    files::finish(make(&config, &foreign(sources), Runtime::Static, &output, flags))?;
    Ok(ExitCode::SUCCESS)
}

/// The program takes the place of this process, and so has its terminal, signals and exit code.
pub fn run(args: &Program, flags: &Flags) -> Result<ExitCode> {
    let mut config = files::config(&args.sources, &args.code, flags)?;
    config.host.cpu.get_or_insert_with(|| "native".to_owned());
    let scratch = cache::scratch()?;
    let path = scratch.path().join("program");
    files::finish(make(&config, &foreign(&args.sources), Runtime::Shared, &path, flags))?;
    // An open file can be run once its folder is gone, which leaves nothing to clean up.
    let executable = File::open(&path)?;
    drop(scratch);
    let mut command = Command::new(format!("/proc/self/fd/{}", executable.as_raw_fd()));
    command.arg0(name(&config)).args(flags.rest().iter().skip(1));
    device::pass_on(args.launch.device.as_deref(), &mut command, flags)?;
    Err(command.exec()).context("cannot run the program")
}

/// Compiles and links an executable.
pub fn make(
    config: &Config,
    foreign: &Foreign,
    runtime: Runtime,
    output: &Path,
    flags: &Flags,
) -> Result<()> {
    let profile = (std::env::current_exe()?, config.checked, &config.host);
    let cache = cache::entry("files", profile).ok().and_then(Cache::open);
    cache.as_ref().inspect(|cache| cache.sweep());
    let program = files::analyze(config, cache.as_ref())?;
    ensure!(
        program.has_main() || !foreign.files.is_empty(),
        "there is no main program in {}: add the file that has `program`, or use `cargo cuf check`",
        match &config.files[..] {
            [only] => format!("`{}`", only.display()),
            _ => "these files".to_owned(),
        }
    );
    let (llvm, scratch) = (open_llvm()?, cache::scratch()?);
    let mut objects = Vec::new();
    for object in program.compile(&llvm, cache.as_ref(), &|_| {})?.objects {
        let path = scratch.path().join(Path::new(&object.path).file_name().unwrap_or_default());
        fs::write(&path, object.bytes)
            .with_context(|| format!("cannot write `{}`", path.display()))?;
        objects.push(path);
    }
    let link = Link {
        objects,
        foreign,
        runtime: (runtime, RUNTIME.find(flags)?),
        llvm: llvm.path(),
        config,
    };
    link.run(output, &program)
}

fn foreign(args: &Files) -> Foreign {
    Foreign {
        files: args.files.iter().filter(|path| files::is_linker_input(path)).cloned().collect(),
        libraries: args.libraries.clone(),
        library_dirs: args.library_dirs.clone(),
    }
}

pub fn open_llvm() -> Result<Llvm> {
    if std::env::var_os("CUF_LLVM").is_some_and(|path| !path.is_empty()) {
        return Ok(cuf_driver::open_llvm()?);
    }
    let path = cache::remember("llvm", || Ok(cuf_driver::open_llvm()?.path().to_owned()))?;
    Ok(cuf_driver::reopen_llvm(&path)?)
}

fn name(config: &Config) -> PathBuf {
    config.files[0].file_stem().unwrap_or_default().into()
}
