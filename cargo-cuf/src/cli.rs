//! The command line. Our own options go to clap, and all others are kept, in order, for cargo.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use cuf_build::tool::is_source;

use crate::cargo::Flags;
use crate::device;
use crate::files::is_linker_input;

const CARGO_FLAGS: &str =
    "Every other flag, and all after `--`, goes to cargo: --release, -p, --features and the rest.";
const FILES_OR_CRATE: &str = "Without files it works on the crate, as its build script sets it up, and takes cargo's flags.\n\
     With files, --release optimizes host code and leaves out the run-time checks.";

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
    /// Make a crate of the Fortran in a folder, and leave its files as they are
    Init(Init),
    /// Compile the crate, or make an executable of Fortran files
    #[command(after_help = FILES_OR_CRATE)]
    Build(Build),
    /// Run the crate's tests
    #[command(after_help = CARGO_FLAGS)]
    Test(Launch),
    /// Run the crate's program, or the Fortran program in some files
    #[command(after_help = FILES_OR_CRATE)]
    Run(Program),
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

#[derive(Args)]
pub struct Init {
    /// The folder that has the sources, at any depth
    #[arg(default_value = ".")]
    pub path: PathBuf,
    /// The package's name [default: the folder's name]
    #[arg(long)]
    pub name: Option<String>,
    /// Look for included files in this folder too
    #[arg(short = 'I', value_name = "DIR")]
    pub includes: Vec<PathBuf>,
    /// Define a preprocessor macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Link a library
    #[arg(short = 'l', value_name = "NAME")]
    pub libraries: Vec<String>,
    /// Give default reals 8 bytes
    #[arg(long)]
    pub r8: bool,
    /// Put allocatables with no CUDA attribute in managed memory
    #[arg(long)]
    pub managed: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Template {
    /// A program that solves the heat equation
    Bin,
    /// A library that wraps a kernel
    Lib,
    /// A program that drives a conjugate-gradient solver whose state stays on the device
    Solver,
}

#[derive(Args)]
pub struct Launch {
    /// Where kernels run: gpu, gpu:N, cpu or sim [default: CUF_DEVICE, else a GPU if there is one]
    #[arg(long, value_parser = device::parse)]
    pub device: Option<String>,
}

#[derive(Args)]
pub struct Program {
    #[command(flatten)]
    pub launch: Launch,
    #[command(flatten)]
    pub sources: Files,
    #[command(flatten)]
    pub code: Code,
}

#[derive(Args)]
pub struct Build {
    #[command(flatten)]
    pub program: Program,
    /// The executable to make [default: named after the first file]
    #[arg(short, value_name = "EXE", requires = "files")]
    pub output: Option<PathBuf>,
}

/// How files are compiled. With cargo's `--release` they are optimized and not checked.
#[derive(Args, Default)]
pub struct Code {
    /// Keep the run-time checks of files, even with --release
    #[arg(long, requires = "files")]
    pub checked: bool,
    /// The processor to compile files for, by LLVM's name [default: native for run, else any]
    #[arg(long, value_name = "CPU", requires = "files")]
    pub target_cpu: Option<String>,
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
    /// Fortran sources or folders of them, in any order, and .o, .a and .so files to link
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Look for included files in this folder
    #[arg(short = 'I', value_name = "DIR", requires = "files")]
    pub includes: Vec<PathBuf>,
    /// Define a preprocessor macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", requires = "files")]
    pub defines: Vec<String>,
    /// Link a library
    #[arg(short = 'l', value_name = "NAME", requires = "files")]
    pub libraries: Vec<String>,
    /// Look for libraries in this folder
    #[arg(short = 'L', value_name = "DIR", requires = "files")]
    pub library_dirs: Vec<PathBuf>,
    /// Give default reals 8 bytes. Also spelt -r8
    #[arg(long, requires = "files")]
    pub r8: bool,
    /// Give default integers and logicals 8 bytes. Also spelt -i8
    #[arg(long, requires = "files")]
    pub i8: bool,
    /// Put allocatables with no CUDA attribute in managed memory. Also spelt -gpu=managed
    #[arg(long, requires = "files")]
    pub managed: bool,
    /// Provide `use mpi` and `mpif.h`, and link the MPI of `mpif90` or of $CUF_MPIF90
    #[arg(long, requires = "files", conflicts_with = "i8")]
    pub mpi: bool,
    /// Read every file as fixed form, with lines of this many columns
    #[arg(long, value_name = "COLUMNS", requires = "files", value_parser = ["72", "132"])]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "72")]
    pub fixed_form: Option<String>,
    /// Read every file as free form
    #[arg(long, requires = "files", conflicts_with = "fixed_form")]
    pub free_form: bool,
}

#[derive(Args)]
pub struct Emit {
    /// What to print
    #[arg(value_enum)]
    pub stage: Stage,
    #[command(flatten)]
    pub sources: Files,
    #[command(flatten)]
    pub code: Code,
    /// The GPU architecture [default: the crate's highest, or the oldest that serves]
    #[arg(long, value_name = "sm_NN", value_parser = architecture)]
    pub arch: Option<u32>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Stage {
    /// The optimized code for the GPU
    Ptx,
    /// LLVM IR for kernels and for host code, before it is optimized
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
    let forwards = |command: &&clap::Command| {
        !matches!(command.get_name(), "new" | "init" | "doctor" | "help")
    };
    if let Some(command) = args.peek().and_then(|name| cli.find_subcommand(name)).filter(forwards) {
        ours.extend(args.next());
        divide(command, &mut args, &mut ours, &mut flags);
    }
    (Cli::parse_from(ours.into_iter().chain(args)).action, flags)
}

/// Sorts a subcommand's arguments into ours and cargo's. It leaves in `args` what is ours for certain.
fn divide(
    command: &clap::Command,
    args: &mut impl Iterator<Item = OsString>,
    ours: &mut Vec<OsString>,
    flags: &mut Flags,
) {
    let name = command.get_name();
    let runs_a_program = matches!(name, "run" | "profile");
    let mut takes_files = matches!(name, "check" | "emit" | "build");
    while let Some(arg) = args.next() {
        let text = arg.to_string_lossy().into_owned();
        let is_flag = text.starts_with('-') && text != "-";
        // Any other word after `run` starts the arguments of the crate's program.
        let path = Path::new(&arg);
        takes_files |= name == "run" && !is_flag && (is_source(path) || is_linker_input(path));
        if matches!(&*text, "-r8" | "-i8") {
            ours.push(format!("-{text}").into());
        } else if text == "-gpu=managed" {
            ours.push("--managed".into());
        } else if text == "--" && matches!(name, "check" | "emit") {
            return ours.push(arg);
        } else if takes_files && !is_flag {
            ours.push(arg);
        } else if text == "--" || (!is_flag && runs_a_program) {
            flags.set_rest(std::iter::once(arg).chain(&mut *args));
        } else if let Some(wants_value) = own_option(command, &text) {
            ours.push(arg);
            ours.extend(args.take(wants_value.into()));
        } else {
            flags.push(arg, args);
        }
    }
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
        Some(takes_value && after.is_empty() && !option.is_require_equals_set())
    })
}

fn architecture(name: &str) -> Result<u32, String> {
    cuf_build::tool::architecture(name).map_err(|error| error.summary().to_owned())
}
