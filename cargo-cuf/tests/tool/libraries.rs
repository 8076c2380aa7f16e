//! A crate whose Fortran uses the modules of another, under plain cargo and under the tool.

use crate::support::{Folder, turn};

const SCALED: &str = "module scaled
  use blas
contains
  subroutine add_twice(x, y)
    real, intent(in) :: x(:)
    real, intent(inout) :: y(:)
    real, device :: x_d(size(x)), y_d(size(y))
    x_d = x; y_d = y
    call saxpy<<<1, 32>>>(2.0, x_d, y_d)
    y = y_d
  end subroutine
  attributes(global) subroutine one(y)
    real :: y(:)
    y(1) = axpy(2.0, 3.0, y(1))
  end subroutine
end module
";
const MAIN: &str = r#"mod kernels { cuf_sys::include_cuf!("kernels"); }
fn main() -> cuf_sys::Result<()> {
    let (stream, mut y) = (cuf_sys::Device::best()?.stream()?, [10.0]);
    let mut other = stream.upload(&y)?;
    kernels::scaled::add_twice(&stream, &[3.0], &mut y)?;
    kernels::scaled::one(stream.launch(1, 1), &mut other)?;
    println!("{y:?} {:?}", other.to_vec()?);
    Ok(())
}
"#;
const TEST: &str =
    "use scaled\nreal :: y(1) = 1\ncall add_twice([1.0], y)\nif (y(1) /= 3) error stop\nend\n";

#[test]
fn a_diamond_of_crates_passes_on_the_cpu_and_the_simulator() {
    let _turn = turn();
    let diamond = Folder::new().enter(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/libraries"));
    // With the templates' profiles it shares what the other tests have built.
    let flags = "--config ../../templates/profiles.toml --test diamond";
    diamond.run(&format!("cargo test {flags}")).exits(0).prints("ok. 6 passed");
    diamond.run(&format!("cargo cuf test --device sim {flags}")).exits(0).prints("ok. 6 passed");
    diamond.run("cargo fmt --check").exits(0);
}

#[test]
fn the_lib_template_exports_its_modules() {
    let _turn = turn();
    let root = Folder::new();
    let (library, user) = (root.new_crate("their-blas", "lib"), root.new_crate("blas-user", "bin"));
    user.write("fortran/heat.cuf", SCALED).write("src/main.rs", MAIN).write("tests/sum.f90", TEST);
    user.edit(
        "Cargo.toml",
        "[dependencies]\n",
        "[dependencies]\ntheir-blas.path = '../their-blas'\n",
    );
    user.run("cargo run").exits(0).prints("[16.0] [16.0]");
    user.run("cargo build").exits(0).lacks("Compiling");
    user.run("cargo cuf test --test sum").exits(0).prints("sum ... ok");
    user.run("cargo cuf emit ptx").exits(0).prints(".entry scaled$one").lacks("saxpy");
    user.run("cargo cuf emit rust").exits(0).prints("extern crate their_blas as _;");

    library.edit("fortran/blas.cuf", "= y + a*x", "= y - a*x");
    user.run("cargo run").exits(0).prints("[4.0] [4.0]");
    user.edit("fortran/heat.cuf", "use blas", "use blass");
    user.run("cargo cuf check").exits(1).says("fortran/heat.cuf:2:7").says("did you mean `blas`?");
}
