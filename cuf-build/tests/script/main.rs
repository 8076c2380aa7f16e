//! Runs `Build` as cargo would, and looks at what it writes and prints.
//!
//! A build script needs a process of its own, for its environment and its stdout. So each test runs
//! this executable again, on that test alone, and there [`Package::new`] is the whole script.

mod libraries;
mod rebuilds;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs, process, thread};

use cuf_build::Build;
use tempfile::TempDir;

/// Set in a script's process. Its value is the script's argument.
const CASE: &str = "CUF_TEST_CASE";

struct Package(TempDir);

struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Package {
    fn new(script: impl FnOnce(&str)) -> Package {
        if let Ok(case) = env::var(CASE) {
            // The harness has begun a line.
            println!();
            script(&case);
            process::exit(0);
        }
        let package = Package(TempDir::new().unwrap());
        fs::create_dir_all(package.out("")).unwrap();
        package.write("target/CACHEDIR.TAG", "");
        package
    }

    fn of_folder() -> Package {
        Package::new(|_| Build::new().dir("fortran").compile("kernels"))
    }

    fn write(&self, path: &str, text: &str) -> &Package {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    fn out(&self, path: &str) -> PathBuf {
        self.0.path().join("target/out").join(path)
    }

    fn read(&self, path: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.out(path)).unwrap()).into_owned()
    }

    /// The names in the library's folder.
    fn artifacts(&self) -> Vec<String> {
        let entries = fs::read_dir(self.out("kernels.cuf")).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn run(&self, case: &str, variables: &[(&str, &str)]) -> Ran {
        let output = Command::new(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
            .current_dir(self.0.path())
            .env(CASE, case)
            .env("CARGO_MANIFEST_DIR", self.0.path())
            .env("OUT_DIR", self.0.path().join("target/out"))
            .envs(
                ["HOST", "TARGET"]
                    .map(|name| (name, format!("{}-unknown-linux-gnu", env::consts::ARCH))),
            )
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    fn build(&self) -> Ran {
        self.run("", &[]).succeeds()
    }
}

impl Ran {
    #[track_caller]
    fn succeeds(self) -> Ran {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    fn fails_with(&self, words: &str) {
        assert_eq!(self.code, Some(1), "{}", self.stderr);
        assert!(self.stderr.contains(words), "{words:?} is not in:\n{}", self.stderr);
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
    }

    /// The paths that cargo is to watch, other than LLVM's.
    fn watched(&self) -> Vec<&str> {
        let paths = self.directives("rerun-if-changed").into_iter();
        paths.filter(|path| !path.contains("libLLVM")).collect()
    }

    fn directives(&self, name: &str) -> Vec<&str> {
        let values =
            self.stdout.lines().filter_map(|line| line.strip_prefix("cargo:")?.strip_prefix(name));
        values.filter_map(|value| value.strip_prefix('=')).collect()
    }
}

fn kernel(module: &str, statement: &str) -> String {
    format!(
        "module {module}\nimplicit none\ncontains\nattributes(global) subroutine k(a)\nreal :: a(:)\n\
         {statement}\nend subroutine\nend module\n"
    )
}

fn modified(path: &Path) -> SystemTime {
    fs::metadata(path).unwrap().modified().unwrap()
}

#[test]
fn a_folder_gives_its_sources_and_nothing_else() {
    let package = Package::of_folder();
    package
        .write("fortran/b.F90", &kernel("b", "include 'body.f90'"))
        .write("fortran/body.f90", "a(1) = 1\n");
    package.write("fortran/deep/er/a.CUF", &kernel("a", "a(1) = 2"));
    for other in ["b.cuf~", ".#b.cuf", "#b.cuf#", "b.cuf.bak", ".hidden/c.cuf", "notes.txt"] {
        package.write(&format!("fortran/{other}"), "not Fortran");
    }
    let ran = package.build();
    let expected = ["0-b.o", "0-b.sm_70.ptx", "1-a.o", "1-a.sm_70.ptx", "libkernels.a", "record"];
    assert_eq!(package.artifacts(), expected);
    assert_eq!(
        ran.directives("rustc-link-search"),
        [format!("native={}", package.out("kernels.cuf").display())]
    );
    assert_eq!(ran.directives("rerun-if-env-changed"), ["CUF_LLVM", "DOCS_RS", "CUF_MPIF90"]);
    assert!(ran.directives("rerun-if-changed").contains(&"fortran"));
    assert!(!package.read("kernels.rs").contains(package.0.path().to_str().unwrap()));
}

#[test]
fn unchanged_output_is_untouched_and_stale_output_goes() {
    let package = Package::of_folder();
    package
        .write("fortran/a.cuf", &kernel("a", "a(1) = 1"))
        .write("fortran/b.cuf", &kernel("b", "a(1) = 2"));
    package.build();
    let paths = ["kernels.rs", "kernels.cuf/0-a.sm_70.ptx", "kernels.cuf/libkernels.a"];
    let times = || paths.map(|path| modified(&package.out(path)));
    let first = times();
    package.build();
    assert_eq!(times(), first);

    fs::remove_file(package.0.path().join("fortran/b.cuf")).unwrap();
    package.build();
    assert_eq!(package.artifacts(), ["0-a.o", "0-a.sm_70.ptx", "libkernels.a", "record"]);
    assert_eq!(times()[1], first[1]);
    assert!(!package.read("kernels.cuf/libkernels.a").contains("1-b.o"));

    package.write("fortran/a.cuf", "module a\ninteger, parameter :: n = 3\nend module\n").build();
    assert_eq!(package.artifacts(), ["record"]);
}

#[test]
fn settings_reach_the_code() {
    let package = Package::new(|case| {
        let mut build = Build::new();
        build.files(["a.cuf"]).include("headers").define("SCALE", "3.0").define("ON", None);
        match case {
            // SAFETY: nothing is launched.
            "unchecked" => unsafe { build.unchecked() },
            "unfused" => build.fuse(false),
            _ => build.arch("sm_90"),
        }
        .compile("kernels");
    });
    package.write("a.cuf", &kernel("a", "#include \"body.h\""));
    package.write("headers/body.h", "#if ON\na(1) = SCALE*a(2) + a(3)\n#endif\n");
    let ptx = |case| {
        package.run(case, &[]).succeeds();
        package.read("kernels.cuf/0-a.sm_70.ptx")
    };
    let usual = ptx("");
    assert!(usual.contains("fma.rn.f32") && usual.contains("0f40400000"), "{usual}");
    assert!(package.read("kernels.cuf/0-a.sm_90.ptx").contains(".target sm_90"));
    assert!(!ptx("unfused").contains("fma."));
    assert!(usual.contains("setp") && !ptx("unchecked").contains("setp"));
}

#[test]
fn host_code_follows_cargo() {
    let package = Package::of_folder();
    package.write("fortran/a.cuf", &kernel("a", "a(1) = 1"));
    let object = |variables: &[(&str, &str)]| {
        package
            .run("", &[&[("TARGET", "x86_64-unknown-linux-gnu")], variables].concat())
            .succeeds();
        fs::read(package.out("kernels.cuf/0-a.o")).unwrap()
    };
    let usual = object(&[]);
    // ELF's numbers for the two machines.
    assert_eq!((usual[18], object(&[("TARGET", "aarch64-unknown-linux-gnu")])[18]), (62, 183));
    assert_ne!(object(&[("CARGO_PKG_VERSION", "9.0.0")]), usual);
    assert_ne!(
        object(&[("CARGO_ENCODED_RUSTFLAGS", "-C\x1ftarget-cpu=x86-64-v3\x1f-Dwarnings")]),
        usual
    );
    assert!(!package.read("kernels.cuf/0-a.o").contains(".debug_line"));
    object(&[("DEBUG", "true")]);
    assert!(package.read("kernels.cuf/0-a.o").contains(".debug_line"));
    package.run("", &[("CC", "/no/such/compiler")]).succeeds();
}

#[test]
fn documentation_gets_the_same_bindings_with_no_llvm() {
    let package = Package::of_folder();
    let source = "module m\ncontains\nattributes(global) subroutine k(a)\nreal :: a(:)\na = 0\nend\n\
                  subroutine h(n)\nn = 1\nend\nend";
    package.write("fortran/a.cuf", source).run("", &[]).succeeds();
    let built = package.read("kernels.rs");
    fs::remove_file(package.out("kernels.rs")).unwrap();
    package.run("", &[("DOCS_RS", "1"), ("CUF_LLVM", "/no/such/library")]).succeeds();
    assert_eq!(package.read("kernels.rs"), built);
}

#[test]
fn the_folder_that_holds_the_target_folder_is_watched_only_if_it_is_searched() {
    let package = Package::new(|case| {
        let mut build = Build::new();
        if case == "dir" {
            build.dir(".")
        } else {
            build.file("a.cuf")
        };
        build.include("empty").include("headers").compile("kernels")
    });
    package
        .write("a.cuf", &kernel("a", "#include \"sub/body.h\""))
        .write("headers/sub/body.h", "a(1) = 1\n");
    package.write("empty/other.h", "").write("target/generated.cuf", "not Fortran");
    let links = package.out("kernels.missing");
    assert_eq!(package.build().watched(), [links.to_str().unwrap(), "a.cuf", "headers/sub/body.h"]);
    let ran = package.run("dir", &[]).succeeds();
    assert!(ran.directives("rerun-if-changed").contains(&"."));
    assert!(ran.directives("warning")[0].starts_with("`.` holds cargo's target folder"));
}

#[test]
fn a_file_name_cannot_become_a_directive() {
    let package = Package::of_folder();
    package.write("fortran/a\ncargo:rustc-cfg=planted\n.cuf", &kernel("a", "!$acc loop\na(1) = 1"));
    let ran = package.build();
    assert!(ran.directives("rustc-cfg").is_empty(), "{}", ran.stdout);
    assert_eq!(ran.watched(), ["fortran"]);
    assert_eq!(
        ran.directives("warning"),
        ["fortran/a cargo:rustc-cfg=planted .cuf:6:1: OpenACC directives are not acted on"]
    );
}

#[test]
fn every_error_is_reported_in_one_run() {
    let package = Package::new(|case| {
        let mut build = Build::new();
        match case {
            "try" => print!("{}", build.dir("fortran").try_compile("kernels").unwrap_err()),
            _ => build.dir("fortran").compile("kernels"),
        }
    });
    package
        .write("fortran/a.cuf", &kernel("a", "a(1) = x\na(2) = y"))
        .write("fortran/b.cuf", &kernel("b", "a(1) = ("));
    let ran = package.run("", &[]);
    for words in
        ["fortran/a.cuf:6:8", "fortran/a.cuf:7:8", "fortran/b.cuf:6:", "due to 3 previous errors"]
    {
        ran.fails_with(words);
    }
    assert!(package.run("try", &[]).succeeds().stdout.ends_with(ran.stderr.trim_end()));
}

#[test]
fn a_mistake_in_the_setup_is_named() {
    let package = Package::new(|case| {
        let (mut build, mut name) = (Build::new(), "kernels");
        match case.split_once(' ') {
            Some(("dir", path)) => _ = build.dir(path),
            Some(("file", path)) => _ = build.file(path),
            Some(("include", path)) => _ = build.dir("fortran").include(path),
            Some(("arch", arch)) => _ = build.dir("fortran").arch(arch),
            Some(("define", name)) => _ = build.dir("fortran").define(name, None),
            Some((_, bad)) => name = bad,
            None => {}
        }
        build.compile(name);
    });
    package.write("fortran/a.cuf", &kernel("a", "a(1) = 1")).write("docs/notes.txt", "");
    for (case, words) in [
        ("", "there are no source files"),
        ("dir docs", "there are no source files (.cuf, .f90"),
        ("dir missing", "cannot read the folder `missing`"),
        ("file missing.cuf", "cannot read `missing.cuf`"),
        ("include missing", "cannot read the folder `missing`"),
        ("arch sm_35", "unknown GPU architecture \"sm_35\": choose from sm_70"),
        ("define N=3", "cannot define \"N=3\""),
        ("name ../up", "\"../up\" cannot name a library"),
        ("name ", "\"\" cannot name a library"),
    ] {
        package.run(case, &[]).fails_with(words);
    }
    for (variable, value, words) in [
        ("TARGET", "x86_64-pc-windows-msvc", "`x86_64-pc-windows-msvc` is not supported"),
        ("TARGET", "x86_64-unknown-linux-gnux32", "is not supported"),
        ("CUF_LLVM", "/no/such/libLLVM.so", "/no/such/libLLVM.so"),
        ("AR", "/no/such/ar", "cannot run `/no/such/ar`"),
    ] {
        package.run("dir fortran", &[(variable, value)]).fails_with(words);
    }
}
