//! Asks an MPI's Fortran wrapper where its header and libraries are.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use cuf_driver::Mpi;

use crate::Error;

/// Names the wrapper.
pub(crate) const VARIABLE: &str = "CUF_MPIF90";

/// The MPI of `mpif90`, or of the wrapper that `CUF_MPIF90` names.
pub fn find_mpi() -> Result<Mpi, Error> {
    let wrapper = env::var_os(VARIABLE).filter(|name| !name.is_empty()).unwrap_or("mpif90".into());
    let failure = |cause: String| {
        Error::new(format!(
            "cannot find an MPI: `{} -show` {cause}. Install Open MPI or MPICH (on Debian, \
             libopenmpi-dev or libmpich-dev), or set `{VARIABLE}` to your MPI's Fortran wrapper",
            wrapper.display()
        ))
    };
    let ran = Command::new(&wrapper).arg("-show").output();
    let ran = ran.map_err(|cause| failure(format!("cannot be run: {cause}")))?;
    if !ran.status.success() {
        let said = String::from_utf8_lossy(&ran.stderr);
        return Err(failure(format!("ended with {}: {}", ran.status, said.trim())));
    }
    let mpi = parse(&String::from_utf8_lossy(&ran.stdout));
    if !mpi.includes.iter().any(|folder| folder.join("mpif.h").is_file()) {
        return Err(failure("names no folder that has `mpif.h`".into()));
    }
    Ok(mpi)
}

/// Takes what is for the linker or names headers from a command line. The rest is for another compiler.
fn parse(command: &str) -> Mpi {
    let mut mpi = Mpi::default();
    let mut words = command.split_whitespace().skip(1).map(|word| word.replace(['"', '\''], ""));
    while let Some(word) = words.next() {
        let (option, rest) = word.split_at_checked(2).unwrap_or_default();
        let mut value =
            || if rest.is_empty() { words.next().unwrap_or_default() } else { rest.into() };
        match option {
            "-I" => mpi.includes.push(PathBuf::from(value())),
            "-L" => mpi.library_dirs.push(PathBuf::from(value())),
            "-l" => mpi.libraries.push(value()),
            _ if word == "-Xlinker" => {
                mpi.link_args.extend(words.next().map(|it| format!("-Wl,{it}")))
            }
            _ if word.starts_with("-Wl,") || word.ends_with(".so") || word.ends_with(".a") => {
                mpi.link_args.push(word);
            }
            _ => {}
        }
    }
    mpi
}

#[test]
fn a_wrappers_command_gives_its_folders_and_libraries() {
    let mpi = parse(
        "ifx -O2 -I\"/m/include\" -L /m/lib -Xlinker -rpath -Wl,/m/lib -lmpifort /x/libucx.so\n",
    );
    assert_eq!(mpi.includes, [PathBuf::from("/m/include")]);
    assert_eq!(mpi.library_dirs, [PathBuf::from("/m/lib")]);
    assert_eq!(mpi.libraries, ["mpifort"]);
    assert_eq!(mpi.link_args, ["-Wl,-rpath", "-Wl,/m/lib", "/x/libucx.so"]);
}
