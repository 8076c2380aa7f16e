//! Runs the commands and compiles the code of the README and the manual.
//!
//! `docs/testing.md` tells a page's author what is done with each kind of block.

mod page;
mod references;

use cuf_test_support::have;
use page::{Block, Page, pages, root};
use references::is_for_the_checkout;

use crate::support::{Folder, Ran, turn};

const MAIN: &str = "program main\nuse solver\nprint *, solve(2.0)\nend program\n";
const SOLVER: &str =
    "module solver\ncontains\nreal function solve(x)\nsolve = 1/x\nend function\nend module\n";
const RANKS: &str = "use mpi\ninteger, device :: d(2)\nd = 1\ncall mpi_init(ierr)\n\
    call mpi_bcast(d, 2, mpi_integer, 0, mpi_comm_world, ierr)\ncall mpi_finalize(ierr)\nend\n";

/// The files that a page's commands may name without showing them.
const SAMPLES: [(&str, &str); 5] = [
    ("main.cuf", MAIN),
    ("solver.f90", SOLVER),
    ("src/main.cuf", MAIN),
    ("src/solver.f90", SOLVER),
    ("ranks.cuf", RANKS),
];

#[test]
fn each_page_can_be_followed() {
    let _turn = turn();
    pages().iter().for_each(follow);
}

/// Saves the files that a page shows and types its commands, in order.
fn follow(page: &Page) {
    let mut folder = crate::mpi::on_this_machine(Folder::new().enter("start"));
    SAMPLES.iter().for_each(|(path, text)| _ = folder.write(path, text));
    Ran::of(folder.command("ln -s").arg(root().join("examples"))).exits(0);
    let mut is_unused = false;
    for block in &page.blocks {
        if let Some(path) = block.file() {
            folder.write(path, &block.text);
            is_unused = true;
        } else if block.language == "sh" && can_run(block) {
            type_commands(block, &mut folder);
            is_unused = false;
        }
    }
    if is_unused {
        eprintln!("{}: the files at its end", page.path.display());
        folder.run("cargo run").exits(0);
    }
}

fn can_run(block: &Block) -> bool {
    !block.commands().iter().any(|command| is_for_the_checkout(command))
        && (!block.text.contains("mpirun") || have("mpirun"))
}

fn type_commands(block: &Block, folder: &mut Folder) {
    let mut printed = String::new();
    for command in block.commands() {
        eprintln!("{}: {command}", block.place);
        // The last line of stdout tells where a `cd` has left the shell.
        let script = format!("trap 'printf \"\\n%s\" \"$PWD\"' EXIT\n{command}");
        let ran = Ran::of(folder.command("timeout 1200 sh -c").arg(script));
        let ran = if command.ends_with("# fails") { ran.fails() } else { ran.exits(0) };
        let (stdout, place) = ran.stdout.rsplit_once('\n').unwrap();
        printed = printed + stdout + &ran.stderr;
        *folder = folder.enter(place);
    }
    for line in &block.output {
        assert!(printed.contains(line.trim()), "{}: no {line:?} in:\n{printed}", block.place);
    }
}

/// They share one crate, made from the `solver` template.
#[test]
fn blocks_that_name_no_file_compile_and_run() {
    let _turn = turn();
    let package = Folder::new().new_crate("fragments", "solver");
    let (mut program, mut script) = (String::new(), String::new());
    let blocks = pages().into_iter().flat_map(|page| page.blocks);
    for Block { place, language, text, .. } in blocks.filter(|block| block.file().is_none()) {
        let name = place.replace(|c: char| !c.is_alphanumeric(), "_");
        match language.as_str() {
            "fortran" => _ = package.write(&format!("fortran/{name}.cuf"), &text),
            "rust" if text.contains("Build::") => script += &format!("{{ // {place}\n{text}}}\n"),
            "rust" => program += &format!("{{ // {place}\n{text}}}\n"),
            "c" => {
                let check = "cc -fsyntax-only -include stddef.h -include stdint.h";
                package
                    .write(&format!("{name}.c"), &text)
                    .run(&format!("{check} {name}.c"))
                    .exits(0);
            }
            "sh" | "text" | "toml" => {}
            _ => assert!(language.ends_with(" no-run"), "{place}: no test knows `{language}`"),
        }
    }
    assert!(!program.is_empty() && !script.is_empty());
    let never_called = format!("\nfn _fragments() {{\n{script}}}\n");
    package.write("build.rs", &(package.read("build.rs") + &never_called));
    let main = format!(
        "use cuf_sys::*;\nmod kernels {{ cuf_sys::include_cuf!(\"kernels\"); }}\n\
         fn main() -> Result<()> {{\nlet stream = Device::best()?.stream()?;\n{program}Ok(())\n}}\n"
    );
    // A procedure that cannot be compiled gets only a warning.
    package.write("src/main.rs", &main).run("cargo run").exits(0).lacks("not supported");
}
