//! Compiled code, and what the runtime must know to launch it.
//!
//! The runtime's types of the same names, in `cuf-sys/src/image.rs`, say what each field means.

#![allow(missing_docs, reason = "the runtime documents the fields that it shares")]

use std::sync::Arc;

use cuf_ir::{Global, Needs, Symbol};
use serde::{Deserialize, Serialize};

/// One compiled image.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Module {
    pub needs: Needs,
    pub ptx: Vec<Ptx>,
    /// The ELF object that defines each kernel's `CpuEntries` and its table.
    pub object: Vec<u8>,
    pub sites: Vec<Site>,
    /// The variables that the runtime owns. Each has its mangled symbol in the PTX.
    pub variables: Vec<(Symbol, Global)>,
    pub kernels: Vec<CompiledKernel>,
}

/// A module's code for one GPU architecture and all later ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ptx {
    pub arch: u32,
    pub driver: u32,
    pub text: String,
}

/// A place where something can go wrong at run time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    pub file: Arc<str>,
    pub line: u32,
    pub what: Arc<cuf_ir::Site>,
}

/// A compiled kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CompiledKernel {
    pub symbol: Symbol,
    pub name: String,
    pub entry: String,
    pub proved_entry: Option<String>,
    pub offsets: Vec<u64>,
    pub param_bytes: u64,
    pub cpu: CpuEntries,
    pub static_shared: u64,
    pub max_threads: Option<u32>,
    pub cluster: Option<[u32; 3]>,
    pub uses_stack: bool,
    pub prints: bool,
    pub cooperative: bool,
    pub twin: Option<Symbol>,
    pub reads: Vec<u32>,
    pub writes: Vec<u32>,
    /// For each Fortran argument, whether the kernel or anything that it calls may write it.
    pub writes_argument: Vec<bool>,
}

/// A kernel's symbols in the host object.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CpuEntries {
    pub check: String,
    pub proof: Option<String>,
    pub narrow: CpuEntry,
    pub wide: Option<CpuEntry>,
}

/// A kernel as native code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CpuEntry {
    pub symbol: String,
    pub lanes: u32,
    pub frame_bytes: u64,
}
