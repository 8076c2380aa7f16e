//! `cargo cuf init`, on a folder with the usual untidiness.

use crate::support::{Folder, turn};

const FILES: [(&str, &str); 10] = [
    ("src/sizes.f90", "module sizes\n#include \"outer.h\"\nend module\n"),
    ("headers/outer.h", "#include \"deep/inner.f90\"\n"),
    ("more/deep/inner.f90", "integer, parameter :: n = SIZE\n"),
    ("src/show.f", "      subroutine show(i)\n      print '(a,i0)', 'shown ', i\n      end\n"),
    ("src/main.f90", "use sizes\n!$acc kernels\ncall show(n)\nend\n"),
    ("variant/sizes.f90", "module sizes\ninteger, parameter :: n = 2\nend module\n"),
    ("variant/main.f90", "use sizes\ncall show(n)\nend\n"),
    ("variant/blas.cuf", "module blas\nuse cublas\nend module\n"),
    ("solve.f90", "call dgesv()\nend\n"),
    (".gitignore", "*.mod\n"),
];

fn untidy(name: &str) -> Folder {
    let folder = Folder::new().enter(name);
    FILES.iter().for_each(|(path, text)| _ = folder.write(path, text));
    folder
}

#[test]
fn each_program_that_can_build_does() {
    let (_turn, folder) = (turn(), untidy("old-code"));
    folder
        .run("cargo cuf init -DSIZE=7")
        .exits(0)
        .says("`variant/sizes.f90` and `src/sizes.f90` both define `sizes`")
        .says("not supported yet: module `cublas`")
        .says("`solve` is built only with `--features solve`: it calls `dgesv_`");
    folder.run("cargo cuf build").exits(0).says("OpenACC directives are not acted on");
    folder.run("cargo cuf run --bin main").exits(0).prints("shown 7");
    folder.run("cargo cuf run --bin main-2").exits(0).prints("shown 2");
    FILES.iter().for_each(|(path, text)| assert_eq!(folder.read(path), *text));
}

#[test]
fn a_crate_that_is_there_is_left_alone() {
    let (_turn, folder) = (turn(), untidy("has-a-crate"));
    let own = [("Cargo.toml", "[workspace]\n"), ("build.rs", "// mine\n"), ("cuf/notes", "mine\n")];
    own.iter().for_each(|(path, text)| _ = folder.write(path, text));
    folder.run("cargo cuf init -DSIZE=8").exits(0).says("cuf-2 && cargo cuf run --bin main");
    folder.enter("cuf-2").run("cargo cuf run --bin main").exits(0).prints("shown 8");
    own.iter().for_each(|(path, text)| assert_eq!(folder.read(path), *text));
    Folder::new().run("cargo cuf init").exits(1).says("there are no source files");
}
