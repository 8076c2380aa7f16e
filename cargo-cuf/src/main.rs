//! `cargo cuf`: makes, builds, tests and profiles crates that launch CUDA Fortran kernels.
//!
//! Crates are always built by cargo, through their own build scripts. Only files named on the command
//! line, and the stage that `emit` prints, are compiled in this process.

mod cargo;
mod cli;
mod device;
mod doctor;
mod inspect;
mod launch;
mod new;
mod profile;
mod shell;
mod simulator;
mod source;

use std::process::ExitCode;

use cli::Action;

fn main() -> ExitCode {
    let (action, flags) = cli::parse();
    shell::configure(&flags);
    let result = match action {
        Action::New(args) => new::run(&args),
        Action::Build(args) => launch::build(&args, &flags),
        Action::Test(args) => launch::test(&args, &flags),
        Action::Run(args) => launch::run(&args, &flags),
        Action::Profile(args) => launch::profile(&args, &flags),
        Action::Check(args) => inspect::check(&args, &flags),
        Action::Emit(args) => inspect::emit(&args, &flags),
        Action::Doctor => doctor::run(),
    };
    result.unwrap_or_else(|error| {
        shell::error(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
