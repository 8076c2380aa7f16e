//! Links a whole program, and words the linker's failures in Fortran's terms.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use cuf_driver::{Config, Mpi, Program};

use crate::{files, shell};

/// What Rust's standard library needs.
const SYSTEM_LIBRARIES: [&str; 5] = ["-lgcc_s", "-lutil", "-lrt", "-lpthread", "-ldl"];

pub enum Runtime {
    /// Quick to link, for a program that runs at once.
    Shared,
    /// For an executable that needs nothing of ours.
    Static,
}

/// What is linked besides our own objects.
pub struct Foreign {
    /// Objects and libraries, by path.
    pub files: Vec<PathBuf>,
    pub libraries: Vec<String>,
    pub library_dirs: Vec<PathBuf>,
}

pub struct Link<'a> {
    pub objects: Vec<PathBuf>,
    pub foreign: &'a Foreign,
    /// With the path of the shared one.
    pub runtime: (Runtime, PathBuf),
    /// The path of rustc's LLVM, which has rustc's linker near it.
    pub llvm: &'a Path,
    pub config: &'a Config,
}

impl Link<'_> {
    pub fn run(&self, output: &Path, program: &Program) -> Result<()> {
        let ran = self.command(output)?.output().context(
            "cannot run the linker `cc`, which comes with your system's C toolchain (gcc or clang)",
        )?;
        let said = String::from_utf8_lossy(&ran.stderr);
        if ran.status.success() {
            said.lines().for_each(shell::line);
            return Ok(());
        }
        let undefined: BTreeSet<_> = said.lines().filter_map(undefined_symbol).collect();
        let mut errors: Vec<_> = undefined.iter().filter_map(|it| program.undefined(it)).collect();
        errors.sort_by_key(|error| (error.marks[0].file.clone(), error.marks[0].start));
        files::report(self.config, &errors);
        if errors.is_empty() || errors.len() < undefined.len() {
            bail!("cannot link the program:\n{}", said.trim_end());
        }
        bail!("cannot link the program: add the files that are missing, or a library with -l")
    }

    fn command(&self, output: &Path) -> Result<Command> {
        let mut cc = Command::new("cc");
        // Its messages are read back.
        cc.env("LC_ALL", "C")
            .arg("-o")
            .arg(output)
            .args(["-Wl,--gc-sections", "-Wl,-z,noexecstack"]);
        let lld =
            self.llvm.with_file_name("rustlib").join(&self.config.host.triple).join("bin/gcc-ld");
        if lld.is_dir() {
            cc.arg("-fuse-ld=lld").arg(joined("-B", &lld));
        }
        let Foreign { files, libraries, library_dirs } = self.foreign;
        for input in self.objects.iter().chain(files) {
            cc.arg(std::path::absolute(input)?);
        }
        cc.args(library_dirs.iter().map(|dir| joined("-L", dir)));
        cc.args(libraries.iter().map(|name| format!("-l{name}")));
        if let Some(Mpi { library_dirs, libraries, link_args, includes: _ }) = &self.config.mpi {
            // Some of the libraries are for the wrapper's own compiler, and need its runtime.
            cc.args(library_dirs.iter().map(|dir| joined("-L", dir))).arg("-Wl,--as-needed");
            cc.args(link_args).args(libraries.iter().map(|name| format!("-l{name}")));
        }
        match &self.runtime {
            (Runtime::Shared, runtime) => {
                cc.arg(runtime);
                // Debian's rustc gives the runtime a SONAME, so that it is sought by name and not by path.
                let dirs = library_dirs.iter().map(PathBuf::as_path);
                for dir in runtime.parent().into_iter().chain(dirs) {
                    cc.arg("-Xlinker").arg(joined("-rpath=", &std::path::absolute(dir)?));
                }
            }
            (Runtime::Static, runtime) => {
                cc.arg(runtime.with_extension("a")).arg("-Wl,--as-needed").args(SYSTEM_LIBRARIES);
            }
        }
        cc.arg("-lm");
        Ok(cc)
    }
}

fn joined(option: &str, path: &Path) -> OsString {
    [option.as_ref(), path.as_os_str()].into_iter().collect()
}

/// The symbol that a line from lld or from GNU ld says is missing.
pub fn undefined_symbol(line: &str) -> Option<&str> {
    let starts = ["undefined symbol: ", "undefined hidden symbol: ", "undefined reference to `"];
    let (_, rest) = starts.iter().find_map(|start| line.split_once(start))?;
    Some(rest.trim_end_matches('\''))
}
