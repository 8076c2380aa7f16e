//! Compiles the test kernels.

fn main() {
    let mut build = cuf_build::Build::new();
    build.dir("fortran").include("include").define("TILE", "16");
    if cfg!(feature = "unchecked") {
        // SAFETY: the tests that make kernels fault are left out of this build.
        unsafe { build.unchecked() };
    }
    build.compile("kernels");
    // The same module and kernel as in the first library, which must not clash with it.
    cuf_build::Build::new()
        .file("fortran/rounding.cuf")
        .fuse(false)
        .arch("sm_90")
        .arch("sm_120")
        .compile("unfused");
}
