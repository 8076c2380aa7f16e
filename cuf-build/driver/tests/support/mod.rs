//! Sets the driver up for a test, and has ptxas judge what comes out.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cuf_driver::{Config, Host, Llvm, Output};

pub fn llvm() -> &'static Llvm {
    static LLVM: OnceLock<Llvm> = OnceLock::new();
    LLVM.get_or_init(|| cuf_driver::open_llvm().unwrap())
}

pub fn config(root: &Path, files: &[PathBuf]) -> Config {
    let triple = "x86_64-unknown-linux-gnu".into();
    let host = Host { triple, cpu: None, debug: true, opt_level: 0 };
    Config { files: files.to_vec(), ..Config::new("test", root.to_owned(), host) }
}

pub fn assemble(output: &Output) {
    if cuf_test_support::have("ptxas") {
        let name = format!("{}-{:?}.ptx", std::process::id(), std::thread::current().id());
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        for ptx in &output.ptx {
            std::fs::write(&path, &ptx.bytes).unwrap();
            cuf_test_support::assemble(&path);
            std::fs::remove_file(&path).unwrap();
        }
    }
}
