//! Compiles the test procedures.

fn main() {
    cuf_build::Build::new().dir("fortran").compile("host");
    cuf_build::Build::new().file("fortran/kinds.f90").r8(true).compile("wide");
}
