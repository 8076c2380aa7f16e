//! A script that runs again: what it compiles, and that nothing before it changes its result.

use std::os::unix::fs::symlink;
use std::{fs, thread};

use cuf_build::Build;

use crate::{Package, Ran, kernel, modified};

const HOST: &str = "module host\n#include \"size.h\"\ncontains\n\
                    integer function f()\nf = SIZE*SCALE + 1\nend function\nend module\n";
const CALLER: &str = "module caller\nuse host\ncontains\ninteger function g()\ng = f()\nend\nend\n";

/// The case may be `scale`, or `full N` or `killed N`, for what happens when a file passes N bytes.
fn package() -> Package {
    let package = Package::new(|case| {
        if let Some((fate, bytes)) = case.split_once(' ') {
            let limit = |bytes| libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
            let action = if fate == "full" { libc::SIG_IGN } else { libc::SIG_DFL };
            // SAFETY: the pointers are to live values, and neither action runs any code.
            unsafe {
                libc::signal(libc::SIGXFSZ, action);
                libc::setrlimit(libc::RLIMIT_CORE, &limit(0));
                libc::setrlimit(libc::RLIMIT_FSIZE, &limit(bytes.parse().unwrap()));
            }
        }
        let scale = if case == "scale" { "3" } else { "2" };
        let mut build = Build::new();
        build.dir("fortran").include("headers").define("SCALE", scale).compile("kernels");
    });
    package.write("fortran/host.F90", HOST).write("fortran/caller.f90", CALLER);
    package
        .write("fortran/a.cuf", &kernel("a", "a(1) = 1"))
        .write("fortran/b.cuf", &kernel("b", "a = 2"));
    package.write("headers/size.h", "#define SIZE 5\n");
    package
}

impl Package {
    /// The bindings, and all else but the record, which has the package's path.
    fn products(&self) -> Vec<(String, Vec<u8>)> {
        let names = self.artifacts().into_iter().filter(|name| name != "record");
        let paths = names.map(|name| format!("kernels.cuf/{name}")).chain(["kernels.rs".into()]);
        paths.map(|path| (path.clone(), fs::read(self.out(&path)).unwrap())).collect()
    }
}

impl Ran {
    fn compiled(&self) -> Vec<&str> {
        let files = self.stderr.lines().filter_map(|line| line.strip_prefix("compiled \"fortran/"));
        files.map(|file| file.trim_end_matches('"')).collect()
    }
}

#[test]
fn each_change_is_seen_and_compiles_only_what_it_reaches() {
    let package = package();
    assert_eq!(package.build().compiled().len(), 4);
    assert!(package.build().compiled().is_empty());
    let mut seen = vec![package.products()];
    let mut differs = |ran: Ran, files: &[&str]| {
        assert_eq!(ran.compiled(), files);
        assert!(!seen.contains(&package.products()));
        seen.push(package.products());
    };

    let path = package.0.path().join("fortran/host.F90");
    let time = modified(&path);
    package.write("fortran/host.F90", &HOST.replace("+ 1", "+ 2"));
    fs::File::open(path).unwrap().set_modified(time).unwrap();
    differs(package.build(), &["host.F90"]);
    differs(package.write("headers/size.h", "#define SIZE 6\n").build(), &["host.F90"]);
    differs(package.write("fortran/size.h", "#define SIZE 7\n").build(), &["host.F90"]);
    differs(package.run("scale", &[]).succeeds(), &["a.cuf", "b.cuf", "caller.f90", "host.F90"]);
}

#[test]
fn another_llvm_compiles_all_again_and_is_watched() {
    let package = package();
    package.build();
    let llvm = package.0.path().join("libLLVM.so");
    symlink(cuf_driver::open_llvm().unwrap().path(), &llvm).unwrap();
    // Where the system's loader finds rustc's LLVM, we know no path to link to.
    if llvm.exists() {
        let ran = package.run("", &[("CUF_LLVM", llvm.to_str().unwrap())]).succeeds();
        assert_eq!(ran.compiled().len(), 4);
        assert!(ran.directives("rerun-if-changed").contains(&llvm.to_str().unwrap()));
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_folder_the_jobs_or_the_history() {
    let build = |package: &Package, jobs| {
        let remap = format!("--remap-path-prefix\x1f{}=/source", package.0.path().display());
        let flags = ("CARGO_ENCODED_RUSTFLAGS", remap.as_str());
        package.run("", &[("NUM_JOBS", jobs), ("DEBUG", "true"), flags]).succeeds();
        package.products()
    };
    let (first, second) = (package(), package());
    second.write("fortran/0.cuf", &kernel("gone", "a = 3")).run("scale", &[]).succeeds();
    fs::remove_file(second.0.path().join("fortran/0.cuf")).unwrap();
    assert!(build(&first, "1") == build(&second, "4"));
    assert!(first.read("kernels.cuf/libkernels.a").contains("/source"));
}

#[test]
fn a_kill_or_a_full_disk_spoils_nothing() {
    let package = package();
    package.build();
    let whole = package.products();
    let largest = whole.iter().map(|(_, bytes)| bytes.len()).max().unwrap();
    for (fate, bytes) in
        [0, 300, 2000, largest - 1].into_iter().flat_map(|it| [("full", it), ("killed", it)])
    {
        package.run("scale", &[]).succeeds();
        let ran = package.run(&format!("{fate} {bytes}"), &[]);
        match fate {
            "full" => ran.fails_with("error: cannot "),
            _ => assert_ne!(ran.code, Some(0)),
        }
        package.build();
        assert!(package.products() == whole, "{fate} at {bytes} bytes");
    }
}

#[test]
fn two_builds_at_once_leave_the_result_of_one() {
    let package = package();
    let cases = ["", "scale"];
    let alone = cases.map(|case| (package.run(case, &[]).succeeds(), package.products()).1);
    let name = thread::current().name().unwrap().to_owned();
    for _ in 0..3 {
        thread::scope(|scope| {
            for case in cases {
                let (thread, package) = (thread::Builder::new().name(name.clone()), &package);
                thread.spawn_scoped(scope, move || package.run(case, &[]).succeeds()).unwrap();
            }
        });
        assert!(alone.contains(&package.products()));
    }
}
