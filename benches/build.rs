//! Compiles the suite three ways: with checks, without, and without but with explicit-shape arguments.

use cuf_build::Build;

fn main() {
    Build::new().dir("suite").compile("checked");
    let mut unchecked = Build::new();
    // SAFETY: the benchmark gives these the same data as the checked ones, which find no fault in it.
    unsafe { unchecked.unchecked() }.dir("suite").compile("unchecked");
    unchecked.define("EXPLICIT_SHAPE", None).compile("explicit");
}
