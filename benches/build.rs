//! Compiles the suite three ways: with checks, without, and without but with explicit-shape arguments.
//! The sums that a card is timed on are a fourth library.

use cuf_build::Build;

fn main() {
    Build::new().dir("suite").compile("checked");
    let mut unchecked = Build::new();
    // SAFETY: the benchmark gives these the same data as the checked ones, which find no fault in it.
    unsafe { unchecked.unchecked() }.dir("suite").compile("unchecked");
    let mut card = Build::new();
    // SAFETY: these loops run over the whole of their one array.
    unsafe { card.unchecked() }.file("card/sums.cuf").compile("card");
    unchecked.define("EXPLICIT_SHAPE", None).compile("explicit");
}
