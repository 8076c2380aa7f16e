//! The commands and their options.

pub mod completions;
mod help;
mod parse;

use std::path::PathBuf;

use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};

use crate::device;
use crate::shell::Format;
pub use parse::parse;

#[derive(Parser)]
#[command(name = "cargo-cuf", bin_name = "cargo cuf", version, about)]
#[command(styles = help::STYLES, after_help = help::TOOL.text())]
struct Cli {
    #[command(subcommand)]
    action: Action,
    /// Print no progress and no notes
    #[arg(short, long, global = true, display_order = 100)]
    quiet: bool,
    /// When to use colours [default: CARGO_TERM_COLOR, else auto, which NO_COLOR turns off]
    #[arg(long, value_name = "WHEN", global = true, display_order = 100)]
    color: Option<ColorChoice>,
}

#[derive(Subcommand)]
pub enum Action {
    /// Make a crate with a CUDA Fortran kernel and a test
    #[command(after_help = help::NEW.text())]
    New(New),
    /// Make a crate of the Fortran in a folder, and leave its files as they are
    #[command(after_help = help::INIT.text())]
    Init(Init),
    /// Compile the crate, or make an executable of Fortran files
    #[command(after_help = help::BUILD.text())]
    Build(Build),
    /// Run the crate's tests
    #[command(after_help = help::TEST.text())]
    Test(Launch),
    /// Run the crate's program, or the Fortran program in some files
    #[command(after_help = help::RUN.text())]
    Run(Program),
    /// Run the crate's program on the simulator, and count what its kernels do
    #[command(after_help = help::PROFILE.text())]
    Profile(Profile),
    /// Report errors and warnings
    #[command(after_help = help::CHECK.text())]
    Check(Files),
    /// Print one stage of the compiler's output
    #[command(after_help = help::EMIT.text())]
    Emit(Emit),
    /// Show which tools and devices were found, and how to mend what was not
    #[command(after_help = help::DOCTOR.text())]
    Doctor,
    /// Print a script that completes `cargo cuf` in a shell
    #[command(after_help = help::COMPLETIONS.text())]
    Completions {
        /// The shell to write for
        shell: Shell,
    },
}

// The flags of cargo's that mean something for files too. A doc comment would become each command's help.
#[derive(Args, Default)]
struct Compiling {
    /// Optimize. With files, also leave out the run-time checks
    #[arg(short, long)]
    release: bool,
    /// How to write diagnostics
    #[arg(long, value_name = "FMT", value_delimiter = ',', ignore_case = true)]
    message_format: Vec<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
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
    #[arg(long, hide_possible_values = true, value_parser = device::Name)]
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

fn architecture(name: &str) -> Result<u32, String> {
    cuf_build::tool::architecture(name).map_err(|error| error.summary().to_owned())
}
