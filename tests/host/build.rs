//! Compiles the test procedures.

fn main() {
    cuf_build::Build::new().dir("fortran").compile("host");
    cuf_build::Build::new().file("fortran/kinds.f90").r8(true).compile("wide");
    for (library, allocator) in
        [("counted", ["counting_allocate", "counting_free"]), ("own", ["own_allocate", "own_free"])]
    {
        let mut build = cuf_build::Build::new();
        // SAFETY: `src/lib.rs` and `lent/own.cuf` define these pairs, which give managed memory.
        unsafe { build.descriptor_allocator(allocator[0], allocator[1]) };
        if library == "own" {
            build.file("lent/own.cuf");
        }
        build.file("lent/launches.cuf").compile(library);
    }
}
