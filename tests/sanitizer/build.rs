//! Compiles the kernels with planted faults, and those whose faults a check would catch first.

use cuf_build::Build;

fn main() {
    Build::new().dir("fortran/checked").compile("checked");
    let mut build = Build::new();
    // SAFETY: these run only on the simulator, which stops a bad access before it is made.
    unsafe { build.unchecked() }.dir("fortran/unchecked").compile("unchecked");
}
