//! The command line. Our own options go to clap, and all others are kept, in order, for cargo.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

use crate::cargo::Flags;
use crate::device;

const CARGO_FLAGS: &str =
    "Every other flag, and all after `--`, goes to cargo: --release, -p, --features and the rest.";
const FILES_OR_CRATE: &str =
    "Without files it works on the crate, as its build script sets it up, and takes cargo's flags.";

#[derive(Parser)]
#[command(name = "cargo-cuf", bin_name = "cargo cuf", version, about)]
struct Cli {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
pub enum Action {
    /// Make a crate with a CUDA Fortran kernel and a test
    New(New),
    /// Compile the crate
    #[command(after_help = CARGO_FLAGS)]
    Build(Launch),
    /// Run the crate's tests
    #[command(after_help = CARGO_FLAGS)]
    Test(Launch),
    /// Run the crate's program
    #[command(after_help = CARGO_FLAGS)]
    Run(Launch),
    /// Run the crate's program on the simulator, and count what its kernels do
    #[command(after_help = CARGO_FLAGS)]
    Profile(Profile),
    /// Report errors and warnings
    #[command(after_help = FILES_OR_CRATE)]
    Check(Files),
    /// Print one stage of the compiler's output
    #[command(after_help = FILES_OR_CRATE)]
    Emit(Emit),
    /// Show which tools and devices were found, and how to mend what was not
    Doctor,
}

#[derive(Args)]
pub struct New {
    /// The folder to make, which must not exist
    pub path: PathBuf,
    /// What kind of crate to make
    #[arg(long, value_enum, default_value_t = Template::Bin)]
    pub template: Template,
    /// The package's name [default: the folder's name]
    #[arg(long)]
    pub name: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Template {
    /// A program that solves the heat equation
    Bin,
    /// A library that wraps a kernel
    Lib,
}

#[derive(Args)]
pub struct Launch {
    /// Where kernels run: gpu, gpu:N, cpu or sim [default: CUF_DEVICE, else a GPU if there is one]
    #[arg(long, value_parser = device::parse)]
    pub device: Option<String>,
}

#[derive(Args)]
pub struct Profile {
    /// How many source lines to show for each kernel
    #[arg(long, value_name = "N", default_value_t = 8)]
    pub lines: usize,
    /// Taken so that `run` can be swapped for `profile`.
    #[arg(long, hide = true, value_parser = ["sim"])]
    device: Option<String>,
}

#[derive(Args)]
pub struct Files {
    /// Free-form sources, or folders of them, in any order
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Look for included files in this folder
    #[arg(short = 'I', value_name = "DIR", requires = "files")]
    pub includes: Vec<PathBuf>,
    /// Define a preprocessor macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", requires = "files")]
    pub defines: Vec<String>,
}

#[derive(Args)]
pub struct Emit {
    /// What to print
    #[arg(value_enum)]
    pub stage: Stage,
    #[command(flatten)]
    pub sources: Files,
    /// For files, leave out the run-time checks. For a crate, use the release profile
    #[arg(long, short)]
    pub release: bool,
    /// Keep the run-time checks of files, even with --release
    #[arg(long, requires = "files")]
    pub checked: bool,
    /// The GPU architecture [default: the crate's highest, or the oldest that serves]
    #[arg(long, value_name = "sm_NN", value_parser = architecture)]
    pub arch: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Stage {
    /// The optimized code for the GPU
    Ptx,
    /// LLVM IR for the GPU and for the host, before it is optimized
    Llvm,
    /// The compiler's own IR
    Ir,
    /// The Rust bindings
    Rust,
}

/// Reads the process's arguments, or exits with a usage error.
pub fn parse() -> (Action, Flags) {
    let mut args = std::env::args_os().skip(1).peekable();
    // Cargo passes a subcommand its own name.
    args.next_if(|arg| arg == "cuf");
    let mut ours = vec![OsString::from("cargo-cuf")];
    let mut flags = Flags::default();
    let mut cli = Cli::command();
    cli.build();
    let forwards =
        |command: &&mut clap::Command| !matches!(command.get_name(), "new" | "doctor" | "help");
    if let Some(command) =
        args.peek().and_then(|name| cli.find_subcommand_mut(name)).filter(forwards)
    {
        ours.extend(args.next());
        if let Err(feature) = divide(command, &mut args, &mut ours, &mut flags) {
            command.error(ErrorKind::InvalidValue, feature).exit();
        }
    }
    (Cli::parse_from(ours.into_iter().chain(args)).action, flags)
}

/// Sorts a subcommand's arguments into ours and cargo's. It leaves in `args` what is ours for certain.
fn divide(
    command: &clap::Command,
    args: &mut impl Iterator<Item = OsString>,
    ours: &mut Vec<OsString>,
    flags: &mut Flags,
) -> Result<(), String> {
    let name = command.get_name();
    let takes_files = command.get_positionals().next().is_some();
    let runs_a_program = matches!(name, "run" | "profile");
    while let Some(arg) = args.next() {
        let text = arg.to_string_lossy().into_owned();
        let is_flag = text.starts_with('-') && text != "-";
        if text == "-r8" || text.starts_with("-l") || text.starts_with("-L") {
            return Err(format!("`{text}` is not supported yet"));
        } else if takes_files && (text == "--" || !is_flag) {
            ours.push(arg);
            if text == "--" {
                break;
            }
        } else if !is_flag && name != "test" && cuf_build::tool::is_source(Path::new(&arg)) {
            return Err(format!(
                "building or running a Fortran `program` from files is not supported yet\n\n  \
                 To launch the kernels of `{text}` from Rust, make a crate with `cargo cuf new`.\n  \
                 To look for errors in it, use `cargo cuf check {text}`."
            ));
        } else if text == "--" || (!is_flag && runs_a_program) {
            flags.set_rest(std::iter::once(arg).chain(&mut *args));
        } else if let Some(wants_value) = own_option(command, &text) {
            ours.push(arg);
            ours.extend(args.take(wants_value.into()));
        } else {
            flags.push(arg, args);
        }
    }
    Ok(())
}

/// If this is an option of ours, whether its value is the next argument.
fn own_option(command: &clap::Command, text: &str) -> Option<bool> {
    command.get_arguments().find_map(|option| {
        let takes_value = option.get_action().takes_values();
        let after_long =
            option.get_long().and_then(|long| text.strip_prefix("--")?.strip_prefix(long));
        let after_short =
            option.get_short().and_then(|short| text.strip_prefix('-')?.strip_prefix(short));
        let after = after_long.filter(|after| after.is_empty() || after.starts_with('='));
        let after = after.or(after_short.filter(|after| after.is_empty() || takes_value))?;
        Some(takes_value && after.is_empty())
    })
}

fn architecture(name: &str) -> Result<u32, String> {
    cuf_build::tool::architecture(name).map_err(|error| error.summary().to_owned())
}
