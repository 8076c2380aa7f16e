//! What a build notices, and what an earlier one that went wrong may leave for it.

use std::process::Stdio;
use std::time::Instant;
use std::{fs, thread};

use crate::support::{Folder, Ran, turn};

fn program(number: usize) -> String {
    format!(
        "integer, device :: d(4)\ninteger :: h(4)\nd = {number}\nh = d\nprint '(i0)', sum(h)\nend\n"
    )
}

#[test]
fn a_file_that_appears_beside_the_target_folder_is_noticed() {
    let _turn = turn();
    // The package must hold the shared target folder, so it is the folder above that.
    let package = Folder::holding_the_target_folder();
    let made = Folder::new().new_crate("beside", "bin");
    let script =
        "fn main() { cuf_build::Build::new().file(\"a.cuf\").include(\"headers\").compile(\"k\") }";
    let main = "cuf_sys::include_cuf!(\"k\"); fn main() { println!(\"{}\", a::N) }";
    package.write("Cargo.toml", &(made.read("Cargo.toml") + "[workspace]\n"));
    package
        .write("build.rs", script)
        .write("src/main.rs", main)
        .write("headers/n.h", "#define N_ 1\n");
    package
        .write("a.cuf", "module a\n#include \"n.h\"\ninteger, parameter :: n = N_\nend module\n");
    package.run("rm -f n.h b.cuf").exits(0);
    package.run("cargo run").exits(0).prints("1\n");
    package.run("cargo build").exits(0).lacks("Compiling");
    // A move keeps the file's old time.
    package.write("n.old", "#define N_ 2\n").run("touch -d 2001-01-01 n.old").exits(0);
    package.run("mv n.old n.h").exits(0);
    package.run("cargo run").exits(0).prints("2\n");

    package.edit("build.rs", "file(\"a.cuf\")", "dir(\".\")");
    package.run("cargo build").exits(0).says("give the sources a folder of their own");
    package.write("b.cuf", "module a\nend module\n");
    package.run("cargo build").exits(101).says("module `a` is defined twice");
    package.run("rm -r Cargo.toml Cargo.lock build.rs src headers a.cuf b.cuf n.h").exits(0);
}

#[test]
fn a_program_is_the_same_bytes_in_any_folder() {
    let [first, second] = [Folder::new(), Folder::new()].map(|folder| {
        // The other program takes its place in the cache, so that it is compiled anew.
        folder.write("same.cuf", &program(2)).run("cargo cuf build same.cuf -o p").exits(0);
        folder.write("same.cuf", &program(1)).run("cargo cuf build same.cuf -o p").exits(0);
        folder.run("cksum p").exits(0).stdout
    });
    assert_eq!(first, second);
}

#[test]
fn killed_starved_and_rival_runs_spoil_nothing() {
    let folder = Folder::new();
    let run = format!("{} run p.cuf", env!("CARGO_BIN_EXE_cargo-cuf"));
    let gives = |folder: &Folder, number: usize| {
        assert_eq!(folder.run(&run).exits(0).stdout, format!("{}\n", 4 * number));
    };
    gives(folder.write("p.cuf", &program(1)), 1);
    let started = Instant::now();
    gives(folder.write("p.cuf", &program(2)), 2);
    let whole = started.elapsed();
    for step in 1..6 {
        let number = 10 + step as usize;
        let mut command = folder.write("p.cuf", &program(number)).command(&run);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        thread::sleep(whole * step / 6);
        child.kill().and_then(|()| child.wait()).unwrap();
        gives(&folder, number);
    }
    for blocks in [0, 1, 4] {
        folder.write("p.cuf", &program(20 + blocks));
        let full = format!("trap '' XFSZ; ulimit -f {blocks}; exec {run}");
        Ran::of(folder.command("sh -c").arg(full)).exits(1).says("error: cannot ");
        gives(&folder, 20 + blocks);
    }
    // Files of one name share their place in the cache.
    thread::scope(|scope| {
        for number in [30, 31] {
            let rival = Folder::new();
            scope.spawn(move || {
                (0..3).for_each(|_| gives(rival.write("p.cuf", &program(number)), number))
            });
        }
    });
}

#[test]
fn a_lock_file_that_was_cut_short_in_the_tools_cache_is_made_again() {
    let folder = Folder::new();
    let here = folder.run("pwd").exits(0).stdout.trim_end().to_owned();
    // To compile the runtime would take a minute, and all that matters here comes before that.
    let wrapper =
        "#!/bin/sh\n[ -z \"$CARGO_CRATE_NAME\" ] && exec \"$@\"\necho reached rustc >&2\nexit 1\n";
    folder.write("wrapper", wrapper).write("p.f90", "end\n").run("chmod +x wrapper").exits(0);
    let folder = folder.with("XDG_CACHE_HOME", &here).with("CUF_RUNTIME", "");
    let folder = folder.with("RUSTC_WRAPPER", &format!("{here}/wrapper"));
    folder.run("cargo cuf run p.f90").exits(1).says("reached rustc");
    let entries = fs::read_dir(format!("{here}/cargo-cuf")).unwrap();
    let lock = entries.map(|it| it.unwrap().path().join("Cargo.lock")).find(|it| it.exists());
    fs::write(lock.unwrap(), "version = 4\n\n[[package]]\nname = \"cuf-").unwrap();
    folder.run("cargo cuf run p.f90").exits(1).says("reached rustc").lacks("lock file");
}
