//! Runs the compiler's stages over a set of files. It knows the file system, but not cargo.
//!
//! [`analyze`] takes each file alone to an interface and IR, in module order, and links each
//! file's kernels. It needs no LLVM. [`Program::compile`] makes the code and the bindings.

mod cache;
mod front;
mod guard;
mod host;
mod imports;
mod included;
mod jobs;
mod link;
mod load;
mod output;
mod reach;
mod report;
mod undefined;
mod variables;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use cache::Cache;
pub use cuf_codegen::{Host, Llvm, architectures};
pub use cuf_syntax::Form;
pub use imports::{Built, Import, Imports};
pub use included::included;
pub use jobs::Jobs;
pub use load::Outline;
pub use output::{Artifact, Output};
pub use report::{Error, Mark, Message};

/// What to compile, and how.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    /// The library's name. The bindings link the static library `NAME`.
    pub name: String,
    /// Starts every host symbol. No two libraries in one program may have the same.
    pub prefix: String,
    /// The folder that relative paths start from.
    pub root: PathBuf,
    /// The source files, in any order. Messages show them as they are written here.
    pub files: Vec<PathBuf>,
    /// Where `#include` and `include` look.
    pub includes: Vec<PathBuf>,
    /// Preprocessor macros and their values.
    pub defines: Vec<(String, String)>,
    /// Whether code checks subscripts and the like.
    pub checked: bool,
    /// Whether `a*b + c` is rounded once.
    pub fuse: bool,
    /// GPU architectures besides the oldest that serves, from [`architectures`].
    pub archs: Vec<u32>,
    /// The machine that runs the host objects.
    pub host: Host,
    /// The source form of every file. `None` leaves it to each file's extension.
    pub form: Option<Form>,
    /// Whether default `real` and `complex` have kind 8.
    pub real8: bool,
    /// Whether default `integer` and `logical` have kind 8.
    pub integer8: bool,
    /// Whether allocatables with no CUDA attribute are `managed`.
    pub managed: bool,
    /// The symbols of the functions that allocate and free the descriptors that kernels are lent.
    pub descriptor_allocator: Option<[String; 2]>,
    /// The MPI that the program calls, if it calls one.
    pub mpi: Option<Mpi>,
    /// Whether the files make an executable. Otherwise they make a library with bindings, and a main
    /// program among them is only checked.
    pub whole_program: bool,
    /// The file whose main program is the one to keep, where several have one.
    pub main_file: Option<PathBuf>,
    /// The libraries whose modules it may use.
    pub imports: Imports,
    /// Whether other libraries may import it.
    pub exported: bool,
    /// What line tables give as the folder of the sources.
    pub debug_root: PathBuf,
    /// The threads to compile on, which make no difference to the result.
    #[serde(skip)]
    pub jobs: Jobs,
}

/// Where an MPI is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mpi {
    /// One of these folders has `mpif.h`.
    pub includes: Vec<PathBuf>,
    /// Where its libraries are.
    pub library_dirs: Vec<PathBuf>,
    /// Their names, as for `-l`.
    pub libraries: Vec<String>,
    /// What else the C compiler must be told to link them.
    pub link_args: Vec<String>,
}

impl Config {
    /// A checked library with no files.
    pub fn new(name: &str, root: PathBuf, host: Host) -> Config {
        Config {
            name: name.to_owned(),
            prefix: name.to_owned(),
            root,
            files: Vec::new(),
            includes: Vec::new(),
            defines: Vec::new(),
            checked: true,
            fuse: true,
            archs: Vec::new(),
            host,
            form: None,
            real8: false,
            integer8: false,
            managed: false,
            descriptor_allocator: None,
            mpi: None,
            whole_program: false,
            main_file: None,
            imports: Imports::default(),
            exported: false,
            debug_root: ".".into(),
            jobs: Jobs::default(),
        }
    }

    /// What the parser needs for the user's files.
    pub(crate) fn syntax(&self) -> cuf_syntax::Options {
        let includes = [&self.includes, self.mpi_includes()].concat();
        cuf_syntax::Options { includes, defines: self.defines.clone(), form: self.form }
    }

    fn mpi_includes(&self) -> &[PathBuf] {
        self.mpi.as_ref().map_or(&[], |mpi| &mpi.includes)
    }
}

/// What [`analyze`] found.
pub struct Analysis {
    /// Errors and warnings, file by file.
    pub messages: Vec<Message>,
    /// Every file that was read, and every place where an included file was looked for and not found.
    pub inputs: Vec<PathBuf>,
    /// The files whose analysis was not in the cache.
    pub analyzed: Vec<Arc<str>>,
    /// The program, unless there was an error.
    pub program: Option<Program>,
}

/// A program with no errors, ready for LLVM.
pub struct Program {
    config: Config,
    files: Vec<link::Linked>,
    /// What starts its symbols.
    prefixes: cuf_codegen::Prefixes,
    /// A hash of its own sources.
    fingerprint: u64,
}

/// Checks a program. With a cache, a file is analyzed again only if it, or the interface of a module
/// that it uses, has changed.
pub fn analyze(config: &Config, cache: Option<&Cache>) -> Result<Analysis, Error> {
    guard::run(|| {
        let mut sources = load::Sources::new(config);
        sources.load_user_files()?;
        let (files, analyzed) = front::Front::new(config, cache).run(&mut sources)?;
        let fingerprint = sources.fingerprint(load::Owner::User);
        let program = match files {
            Some(files) => {
                let prefixes = link::prefixes(&files, config);
                let files = link::link(files, config, cache, &mut sources)?;
                files.map(|files| Program { config: config.clone(), files, prefixes, fingerprint })
            }
            None => None,
        };
        let (messages, inputs) = sources.finish();
        let program = program.filter(|_| !messages.iter().any(|message| message.is_error));
        Ok(Analysis { messages, inputs, analyzed, program })
    })
}

/// What each file holds, as far as parsing tells. It reports no errors in them.
pub fn outline(config: &Config) -> Result<Vec<Outline>, Error> {
    guard::run(|| {
        let mut sources = load::Sources::new(config);
        sources.load_user_files()?;
        Ok(sources
            .files
            .iter()
            .filter(|file| file.owner == load::Owner::User)
            .map(load::Parsed::outline)
            .collect())
    })
}

/// Opens an LLVM that [`open_llvm`] once found, which saves asking rustc.
pub fn reopen_llvm(path: &Path) -> Result<Llvm, Error> {
    Ok(Llvm::open(Some(path), "rustc".as_ref())?)
}

/// Opens the LLVM that `CUF_LLVM` names, or else the one that `RUSTC` or `rustc` links.
pub fn open_llvm() -> Result<Llvm, Error> {
    let path = std::env::var_os("CUF_LLVM").filter(|path| !path.is_empty());
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    Ok(Llvm::open(path.as_deref().map(Path::new), &rustc)?)
}
