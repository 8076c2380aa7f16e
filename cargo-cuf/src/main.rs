//! `cargo cuf`: makes, builds, tests and profiles crates that launch CUDA Fortran kernels, and
//! builds and runs whole Fortran programs.
//!
//! Crates are always built by cargo, through their own build scripts. Only files named on the command
//! line, and the stage that `emit` prints, are compiled in this process.

mod cache;
mod cargo;
mod cli;
mod device;
mod doctor;
mod editor;
mod files;
mod init;
mod inspect;
mod launch;
mod library;
mod linker;
mod new;
mod profile;
mod program;
mod shell;
mod source;
mod suite;

use std::process::ExitCode;

use cli::Action;

fn main() -> ExitCode {
    let (action, flags) = cli::parse();
    let result = match action {
        Action::New(args) => new::run(&args),
        Action::Init(args) => init::run(&args),
        Action::Build(args) if args.program.sources.files.is_empty() => {
            launch::build(&args.program.launch, &flags)
        }
        Action::Build(args) => program::build(&args, &flags),
        Action::Test(args) => launch::test(&args, &flags),
        Action::Run(args) if args.sources.files.is_empty() => launch::run(&args.launch, &flags),
        Action::Run(args) => program::run(&args, &flags),
        Action::Profile(args) => launch::profile(&args, &flags),
        Action::Check(args) => inspect::check(&args, &flags),
        Action::Emit(args) => inspect::emit(&args, &flags),
        Action::Doctor => doctor::run(),
        Action::Completions { shell } => cli::completions::run(shell),
    };
    result.unwrap_or_else(|error| {
        shell::error(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
