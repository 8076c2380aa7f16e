//! Compiles CUDA Fortran from a build script, and writes safe Rust bindings for its kernels and
//! host procedures.
//!
//! ```no_run
//! // In build.rs:
//! cuf_build::Build::new().dir("fortran").compile("kernels");
//! ```
//!
//! The crate then includes the bindings with `mod kernels { cuf_sys::include_cuf!("kernels"); }`.
//! Kernels are compiled to PTX and to native code, and are optimized in every profile. That takes
//! the LLVM that rustc has and an `ar`, and no CUDA toolkit, Fortran compiler or GPU.
//!
//! # Libraries
//!
//! A package with a `links` key in its `Cargo.toml` exports its Fortran modules. The Fortran of any crate
//! that depends on it can then `use` them.
//!
//! # Environment
//!
//! | variable | meaning |
//! | --- | --- |
//! | `CUF_LLVM` | the path of a shared `libLLVM` to use in place of rustc's |
//! | `CUF_MPIF90` | the Fortran wrapper of the MPI for [`Build::mpi`], in place of `mpif90` |
//! | `DOCS_RS` | if set, only the bindings are written, with no need of LLVM: enough for rustdoc and clippy |
//! | `AR`, `ARFLAGS` | the archiver, as for the `cc` crate |
//!
//! Cargo's target, its `debug` setting and `-C target-cpu` apply to the native code, and its
//! `opt-level` to host procedures.

mod cargo;
mod error;
mod exchange;
mod manifest;
mod mpi;
mod output;
mod sources;
#[doc(hidden)]
pub mod tool;
mod watch;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use cuf_driver::{Cache, Config};

use cargo::Cargo;
pub use error::Error;
use output::Folder;
use tool::Record;

/// A library of Fortran sources, and how to compile it.
///
/// Relative paths start from the folder that holds the crate's `Cargo.toml`. Mistakes in any
/// setting are reported by [`compile`](Self::compile).
#[derive(Clone, Debug)]
pub struct Build {
    files: Vec<PathBuf>,
    dirs: Vec<PathBuf>,
    includes: Vec<PathBuf>,
    defines: Vec<(String, String)>,
    archs: Vec<String>,
    fuse: bool,
    real8: bool,
    managed: bool,
    descriptor_allocator: Option<[String; 2]>,
    mpi: bool,
    program: bool,
    checked: bool,
}

impl Default for Build {
    fn default() -> Self {
        Build::new()
    }
}

impl Build {
    /// A build with no sources, with run-time checks and fusing on.
    pub fn new() -> Build {
        Build {
            files: Vec::new(),
            dirs: Vec::new(),
            includes: Vec::new(),
            defines: Vec::new(),
            archs: Vec::new(),
            fuse: true,
            real8: false,
            managed: false,
            descriptor_allocator: None,
            mpi: false,
            program: false,
            checked: true,
        }
    }

    /// Adds a source file, in the form that its extension says. Order does not matter: files are put in
    /// module order.
    pub fn file(&mut self, path: impl AsRef<Path>) -> &mut Build {
        self.files.push(path.as_ref().to_owned());
        self
    }

    /// Adds several source files.
    pub fn files(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> &mut Build {
        self.files.extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
        self
    }

    /// Adds the `.cuf`, `.f90`, `.f95`, `.f03`, `.f08`, `.f18` and fixed-form files, in either letter
    /// case, at any depth under a folder.
    ///
    /// Hidden files and folders, cargo's target folders, and files that another source includes are
    /// left out. A file that is added later is noticed. If the folder holds `target/`, that takes
    /// running the script in every build, so give the sources a folder of their own.
    pub fn dir(&mut self, path: impl AsRef<Path>) -> &mut Build {
        self.dirs.push(path.as_ref().to_owned());
        self
    }

    /// Adds a folder where `#include` and `include` look, after the including file's own.
    pub fn include(&mut self, path: impl AsRef<Path>) -> &mut Build {
        self.includes.push(path.as_ref().to_owned());
        self
    }

    /// Defines a preprocessor macro: `define("TILE", "32")`, or `define("DOUBLE", None)` for 1.
    pub fn define<'a>(&mut self, name: &str, value: impl Into<Option<&'a str>>) -> &mut Build {
        self.defines.push((name.to_owned(), value.into().unwrap_or("1").to_owned()));
        self
    }

    /// Also writes PTX for a GPU architecture, such as `"sm_90"`.
    ///
    /// PTX for the oldest architecture that can run each kernel is always there, and every later
    /// card loads it. A card gets the highest that it takes.
    pub fn arch(&mut self, arch: &str) -> &mut Build {
        self.archs.push(arch.to_owned());
        self
    }

    /// Sets whether `a*b + c` is rounded once, as it is by default, or twice. The GPU and the CPU
    /// agree either way.
    pub fn fuse(&mut self, fuse: bool) -> &mut Build {
        self.fuse = fuse;
        self
    }

    /// Sets whether a `real` or `complex` with no kind has kind 8, as under a Fortran compiler's `-r8`.
    pub fn r8(&mut self, r8: bool) -> &mut Build {
        self.real8 = r8;
        self
    }

    /// Sets whether allocatables with no CUDA attribute are `managed`, as under nvfortran's `-gpu=managed`.
    pub fn managed(&mut self, managed: bool) -> &mut Build {
        self.managed = managed;
        self
    }

    /// Lets the sources `use mpi` or include `mpif.h`, and links the MPI whose wrapper is `mpif90`, or
    /// the one that `CUF_MPIF90` names. Its routines then take device buffers too.
    pub fn mpi(&mut self) -> &mut Build {
        self.mpi = true;
        self
    }

    /// Makes the sources a whole program, whose main program becomes that of a Rust executable.
    ///
    /// The executable's source is then `#![no_main] cuf_sys::include_cuf!("NAME");`, and there are no bindings.
    pub fn program(&mut self) -> &mut Build {
        self.program = true;
        self
    }

    /// Names the functions that allocate and free the descriptors which host Fortran gives to kernels. By
    /// default those come from a pool of managed memory.
    ///
    /// Each name is a C symbol: a `#[unsafe(no_mangle)] extern "C"` function, a C function, or a `bind(c)` label.
    ///
    /// ```c
    /// void *allocate(uint64_t bytes, const char *file, uint32_t line);
    /// void free(void *address, const char *file, uint32_t line);
    /// ```
    ///
    /// `file` and `line` are those of the launch. The default pair is `cuf_cuda_descriptor_allocate` and
    /// `cuf_cuda_descriptor_free`, which a replacement may call.
    ///
    /// # Safety
    ///
    /// The functions must have those types, and any thread must be able to call them. `allocate` must give null,
    /// or memory aligned to 8 that the host and the current device can both reach until it is freed.
    ///
    /// ```
    /// let mut build = cuf_build::Build::new();
    /// unsafe { build.descriptor_allocator("arena_allocate", "arena_free") };
    /// ```
    pub unsafe fn descriptor_allocator(&mut self, allocate: &str, free: &str) -> &mut Build {
        self.descriptor_allocator = Some([allocate, free].map(str::to_owned));
        self
    }

    /// Leaves out the run-time checks, which are otherwise on in every profile.
    ///
    /// # Safety
    ///
    /// The bindings stay safe functions. So no call or launch that the crate lets anyone make may do what a
    /// check would have caught, such as a subscript out of bounds or an integer division by zero.
    /// Arithmetic in a subscript must not overflow either.
    ///
    /// ```
    /// let mut build = cuf_build::Build::new();
    /// unsafe { build.unchecked() };
    /// ```
    ///
    /// Safe code cannot turn the checks off:
    ///
    /// ```compile_fail,E0133
    /// let mut build = cuf_build::Build::new();
    /// build.unchecked();
    /// ```
    pub unsafe fn unchecked(&mut self) -> &mut Build {
        self.checked = false;
        self
    }

    /// Compiles the sources into the library `name`, for `cuf_sys::include_cuf!(name)`.
    ///
    /// On failure it prints the diagnostics and ends the build script with exit status 1.
    pub fn compile(&self, name: &str) {
        if let Err(error) = self.try_compile(name) {
            eprintln!("{error}");
            std::process::exit(1);
        }
    }

    /// As [`compile`](Self::compile), but returns a failure.
    ///
    /// It writes only under `OUT_DIR`, and tells cargo what to link and when to run again. The name
    /// is made of ASCII letters, digits, `_` and `-`.
    pub fn try_compile(&self, name: &str) -> Result<(), Error> {
        let cargo = Cargo::from_env()?;
        let folder = Folder::create(&cargo.out_dir, name)?;
        cargo::search_for_libraries_in(folder.path())?;
        let mut record = Record::default();
        let result = self.run(name, &cargo, &folder, &mut record);
        record.failure = result.as_ref().err().map(|error| error.summary().to_owned());
        let recorded = record.write(folder.path());
        result.and(recorded)
    }

    fn run(
        &self,
        name: &str,
        cargo: &Cargo,
        folder: &Folder,
        record: &mut Record,
    ) -> Result<(), Error> {
        let config = record.config.insert(self.config(name, cargo)?);
        let cache = Cache::open(cargo.out_dir.join(format!("{name}.cache")));
        let analysis = cuf_driver::analyze(config, cache.as_ref()).map_err(error::driver)?;
        record.messages = analysis.messages;
        let paths = self.dirs.iter().chain(&analysis.inputs);
        let links = cargo.out_dir.join(format!("{name}.missing"));
        cargo::rerun_on(&watch::paths(cargo, &links, paths));
        let program = analysis.program.ok_or_else(|| Error::diagnostics(name, &record.messages))?;
        record.messages.extend(program.doubtful_calls());
        record.messages.iter().for_each(cargo::warn);
        if self.program && !program.has_main() {
            return Err(Error::new(format!(
                "`{name}` is to be a program, but none of its files has a main program"
            )));
        }
        let compiled = Mutex::new(BTreeSet::from_iter(analysis.analyzed));
        let output = if cargo.for_docs {
            program.bindings()
        } else {
            config.mpi.iter().for_each(cargo::link);
            let started = |file: &str| _ = compiled.lock().map(|mut all| all.insert(file.into()));
            let llvm = cuf_driver::open_llvm().map_err(error::driver)?;
            // A bare name is for the system's loader to find.
            if llvm.path().is_file() {
                cargo::watch(llvm.path());
            }
            program.compile(&llvm, cache.as_ref(), &started)
        };
        let output = output.map_err(error::driver)?;
        folder.write(&output)?;
        if config.exported {
            let archive = (!output.objects.is_empty()).then(|| folder.archive_path());
            archive.iter().for_each(|_| cargo::bundle(name));
            exchange::export(cargo, folder.path(), program.export(&cargo.package, archive))?;
        }
        // Cargo shows these under `-vv`.
        compiled.into_inner().into_iter().flatten().for_each(|file| eprintln!("compiled {file:?}"));
        Ok(())
    }

    fn config(&self, name: &str, cargo: &Cargo) -> Result<Config, Error> {
        let imports = exchange::imports(cargo)?;
        // An imported module's interface may be made of MPI's.
        let mut built = imports.all.iter().flat_map(|import| &import.build);
        let imported_mpi = built.find_map(|built| built.config.mpi.clone());
        let mut config = Config {
            prefix: cargo.symbol_prefix(name),
            files: self.files.clone(),
            includes: self.includes.clone(),
            defines: self.defines.clone(),
            checked: self.checked,
            fuse: self.fuse,
            archs: self
                .archs
                .iter()
                .map(|arch| tool::architecture(arch))
                .collect::<Result<_, _>>()?,
            real8: self.real8,
            managed: self.managed,
            mpi: self.mpi.then(mpi::find_mpi).transpose()?.or(imported_mpi),
            whole_program: self.program,
            descriptor_allocator: self.descriptor_allocator.clone(),
            imports,
            exported: cargo.exports && !self.program,
            debug_root: cargo.debug_root.clone(),
            jobs: cargo.jobs.clone(),
            ..Config::new(name, cargo.root.clone(), cargo.host.clone())
        };
        config.archs.sort_unstable();
        config.archs.dedup();
        sources::complete(&mut config, &self.dirs)?;
        Ok(config)
    }
}
