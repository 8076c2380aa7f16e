//! Finds the shared LLVM library that rustc links.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use elf::ElfStream;
use elf::abi::{DT_NEEDED, SHT_DYNAMIC};
use elf::endian::AnyEndian;

/// The library's path, or its bare name where the system's loader must find it.
///
/// Only the name that rustc's own binaries ask for will do: the sysroot also holds a linker script
/// whose name starts the same way.
pub(super) fn rustc_llvm(rustc: &OsStr) -> Result<PathBuf, String> {
    let sysroot = sysroot(rustc)?;
    let lib = sysroot.join("lib");
    // Distributions keep rustc's libraries in `lib64`, or in a folder of `lib` named for the target.
    let multiarch = fs::read_dir(&lib).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders = vec![lib.clone(), sysroot.join("lib64")];
    folders.extend(multiarch.filter(|path| path.to_string_lossy().ends_with("-linux-gnu")));
    let locate =
        |name: &str| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());

    let driver = needed(&sysroot.join("bin/rustc"), "librustc_driver")?;
    let driver =
        locate(&driver).ok_or_else(|| format!("`{driver}` is not under `{}`", lib.display()))?;
    let llvm = needed(&driver, "libLLVM")?;
    Ok(locate(&llvm).unwrap_or_else(|| llvm.into()))
}

fn sysroot(rustc: &OsStr) -> Result<PathBuf, String> {
    let failed = |cause: &dyn std::fmt::Display| {
        format!("`{} --print sysroot` failed: {cause}", rustc.display())
    };
    let output = Command::new(rustc)
        .args(["--print", "sysroot"])
        .output()
        .map_err(|error| failed(&error))?;
    if !output.status.success() {
        return Err(failed(&String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
}

/// The first library that `binary` needs whose name starts with `prefix`.
fn needed(binary: &Path, prefix: &str) -> Result<String, String> {
    let read = || -> Result<Option<String>, Box<dyn std::error::Error>> {
        let mut elf = ElfStream::<AnyEndian, _>::open_stream(File::open(binary)?)?;
        let sections = elf.section_headers();
        let dynamic = sections.iter().find(|section| section.sh_type == SHT_DYNAMIC);
        let Some(&names) = dynamic.and_then(|dynamic| sections.get(dynamic.sh_link as usize))
        else {
            return Ok(None);
        };
        let entries = elf.dynamic()?.into_iter().flatten();
        let offsets: Vec<_> =
            entries.filter(|entry| entry.d_tag == DT_NEEDED).map(|entry| entry.d_val()).collect();
        let names = elf.section_data_as_strtab(&names)?;
        let mut needed = offsets.iter().filter_map(|&offset| names.get(offset as usize).ok());
        Ok(needed.find(|name| name.starts_with(prefix)).map(str::to_owned))
    };
    match read() {
        Ok(Some(name)) => Ok(name),
        Ok(None) => Err(format!("`{}` links no shared `{prefix}`", binary.display())),
        Err(error) => Err(format!("cannot read `{}` as a Linux binary: {error}", binary.display())),
    }
}
