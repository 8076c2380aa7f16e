//! What is compiled again after an edit, and for which machines.

mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use cuf_driver::{Cache, Config, Output};

const HELPER: &str = "module helper\n integer, parameter :: factor = 2\ncontains\n\
    attributes(device) subroutine touch(a)\n integer :: a(:), k\n k = a(1)\n end subroutine\nend module\n";
const RELAY: &str = "module relay\n use helper\nend module\n";
const USER: &str = "module user\n use relay\ncontains\n attributes(global) subroutine scale(a, b)\n integer, intent(in) :: a(:)\n\
    integer :: b(:)\n call touch(a)\n call syncthreads()\n b(threadIdx%x) = factor*atomicAdd(b(1), 1) + exp(1.0*a(1))\n end subroutine\nend module\n";
const OTHER: &str = "attributes(global) subroutine other(a)\n a = 1\nend subroutine\n";

fn project(name: &str) -> Config {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    _ = fs::remove_dir_all(&root);
    fs::create_dir_all(&root).unwrap();
    let files =
        [("user.cuf", USER), ("relay.cuf", RELAY), ("helper.cuf", HELPER), ("other.cuf", OTHER)];
    files.iter().for_each(|(name, text)| fs::write(root.join(name), text).unwrap());
    support::config(&root, &files.map(|(name, _)| PathBuf::from(name)))
}

/// The output, and the files that LLVM was run on.
fn build(config: &Config) -> (Output, Vec<String>) {
    let cache = Cache::open(config.root.join("cache"));
    let program = cuf_driver::analyze(config, cache.as_ref()).unwrap().program.unwrap();
    let started = Mutex::new(Vec::new());
    let output = program
        .compile(support::llvm(), cache.as_ref(), &|file| {
            started.lock().unwrap().push(file.to_owned())
        })
        .unwrap();
    support::assemble(&output);
    (output, started.into_inner().unwrap())
}

fn bytes(output: &Output) -> (&String, Vec<&Vec<u8>>) {
    (
        &output.bindings,
        output.ptx.iter().chain(&output.objects).map(|artifact| &artifact.bytes).collect(),
    )
}

#[test]
fn an_edit_recompiles_only_the_kernels_that_reach_it() {
    let config = project("edits");
    let (first, started) = build(&config);
    assert_eq!(started, ["user.cuf", "other.cuf"]);
    assert!(build(&config).1.is_empty());
    assert!(first.bindings.contains("a: &impl"));

    fs::write(config.root.join("helper.cuf"), HELPER.replace("factor = 2", "factor = 3")).unwrap();
    assert_eq!(build(&config).1, ["user.cuf"], "a constant that is used through another module");

    fs::write(config.root.join("helper.cuf"), HELPER.replace("k = a(1)", "a(1) = 0")).unwrap();
    let (output, started) = build(&config);
    assert_eq!(started, ["user.cuf"]);
    assert!(
        !output.bindings.contains("a: &impl"),
        "the callee's body now writes `a`, though its interface is the same"
    );
}

#[test]
fn a_callee_that_no_module_names_is_linked_again_when_it_changes() {
    let mut config = project("externals");
    let interface = |name: &str| {
        format!(
            "interface\n attributes(device) subroutine {name}(a)\n end\nend interface\ncall {name}(a)\nend\n"
        )
    };
    let write = |name: &str, text: String| fs::write(config.root.join(name), text).unwrap();
    write("other.cuf", format!("attributes(global) subroutine other(a)\n{}", interface("near")));
    write("near.cuf", format!("attributes(device) subroutine near(a)\n{}", interface("far")));
    config.files.extend(["near.cuf", "far.cuf"].map(PathBuf::from));
    for (value, expected) in [(1, &["user.cuf", "other.cuf"][..]), (2, &["other.cuf"])] {
        write("far.cuf", format!("attributes(device) subroutine far(a)\na = {value}\nend\n"));
        assert_eq!(build(&config).1, expected);
    }
}

#[test]
fn a_damaged_cache_gives_the_same_bytes() {
    let config = project("damage");
    let (first, _) = build(&config);
    for entry in fs::read_dir(config.root.join("cache")).unwrap() {
        let path = entry.unwrap().path();
        let whole = fs::read(&path).unwrap();
        fs::write(path, &whole[..whole.len() / 2]).unwrap();
    }
    let (second, started) = build(&config);
    assert_eq!(started.len(), 2);
    assert!(bytes(&first) == bytes(&second));
}

#[test]
fn objects_for_both_processors() {
    for (triple, elf_machine) in
        [("x86_64-unknown-linux-gnu", 62), ("aarch64-unknown-linux-gnu", 183)]
    {
        let mut config = project("targets");
        config.host.triple = triple.into();
        assert_eq!(
            build(&config).0.objects.iter().map(|object| object.bytes[18]).collect::<Vec<_>>(),
            [elf_machine; 2]
        );
    }
}
