//! What `--help` prints after each command's options.

use clap::builder::Styles;
use clap::builder::styling::{AnsiColor, Style};

const HEADING: Style = AnsiColor::Green.on_default().bold();
const TYPED: Style = AnsiColor::Cyan.on_default().bold();

/// As cargo has them.
pub const STYLES: Styles = Styles::styled()
    .header(HEADING)
    .usage(HEADING)
    .literal(TYPED)
    .placeholder(AnsiColor::Cyan.on_default());

const CARGO_FLAGS: &str =
    "Every other flag, and all after `--`, goes to cargo: -p, --features and the rest.";
const FILES_OR_CRATE: &str =
    "Without files it works on the crate, as its build script sets it up, and takes cargo's flags.";

/// A command's closing remark, and its examples as arguments and what they do.
pub struct Page(&'static str, &'static [(&'static str, &'static str)]);

#[rustfmt::skip]
pub const TOOL: Page = Page("`cargo cuf help COMMAND` tells more of each.", &[
    ("new heat", "make a crate with a kernel and a test"),
    ("test --device sim", "test the GPU's code with no GPU"),
    ("run main.cuf", "run a Fortran program with no crate"),
]);

#[rustfmt::skip]
pub const NEW: Page = Page("It never overwrites a file.", &[
    ("new heat", "a program"),
    ("new my-blas --template lib", "a library"),
]);

#[rustfmt::skip]
pub const INIT: Page = Page("It only creates files.", &[
    ("init", "the Fortran under this folder"),
    ("init legacy -DDOUBLE -llapack", "with a macro and a library"),
]);

#[rustfmt::skip]
pub const BUILD: Page = Page(FILES_OR_CRATE, &[
    ("build --release", "the crate"),
    ("build --release src/ -o solver", "an executable of the files in a folder"),
]);

#[rustfmt::skip]
pub const TEST: Page = Page(CARGO_FLAGS, &[
    ("test", "Rust's tests, then the Fortran programs in tests/"),
    ("test --device sim", "the same, looking for races"),
    ("test saxpy -- --nocapture", "those with `saxpy` in their names"),
]);

#[rustfmt::skip]
pub const RUN: Page = Page(FILES_OR_CRATE, &[
    ("run --device cpu", "the crate's program"),
    ("run main.cuf solver.f90 -- input.dat", "a Fortran program, with an argument"),
]);

#[rustfmt::skip]
pub const PROFILE: Page = Page(CARGO_FLAGS, &[
    ("profile --lines 3", "the three worst lines of each kernel"),
]);

#[rustfmt::skip]
pub const CHECK: Page = Page(FILES_OR_CRATE, &[
    ("check src/ -I include", "the files in a folder"),
    ("check --message-format json", "the crate, for an editor"),
]);

#[rustfmt::skip]
pub const EMIT: Page = Page(FILES_OR_CRATE, &[
    ("emit rust", "the crate's bindings"),
    ("emit ptx --arch sm_90 saxpy.cuf", "a file's kernels"),
]);

#[rustfmt::skip]
pub const DOCTOR: Page = Page("It exits with 1 if something needs mending.", &[
    ("doctor", "after installing, or when a build cannot start"),
]);

#[rustfmt::skip]
pub const COMPLETIONS: Page = Page("Cargo's own completions keep working.", &[
    ("completions bash >> ~/.bash_completion", ""),
    ("completions zsh > ~/.zfunc/_cargo-cuf", "a folder on $fpath"),
    ("completions fish > ~/.config/fish/conf.d/cargo-cuf.fish", ""),
]);

impl Page {
    pub fn text(&self) -> String {
        let Page(remark, examples) = self;
        let width = examples.iter().map(|(args, _)| args.len()).max().unwrap_or(0);
        let mut text = format!("{remark}\n\n{HEADING}Examples:{HEADING:#}");
        for (args, what) in *examples {
            text += &format!("\n  {TYPED}cargo cuf {args}{TYPED:#}");
            if !what.is_empty() {
                text += &format!("{:1$}  # {what}", "", width - args.len());
            }
        }
        text
    }
}
