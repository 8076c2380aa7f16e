//! Writes LLVM IR as text: what kernels on the GPU, kernels on the CPU and host code have in common.

mod debug;
mod env;
mod flow;
mod memory;
mod plain;
mod pure;
mod rounded;
mod writer;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::Arc;

use cuf_ir::{Global, Image, Loc, Site, Symbol};

pub(crate) use debug::Debug;
pub(crate) use env::{Env, Fault};
pub(crate) use flow::{Flow, subscript_arithmetic, write_blocks};
pub(crate) use plain::{Body, Machine, callee};
pub(crate) use writer::{Reg, Var, Writer, line, llvm_type};

/// A module that is being written.
pub(crate) struct Module<'a> {
    pub image: &'a Image,
    pub gpu: bool,
    /// Whether it is host code, which need not give a GPU's bits.
    pub host: bool,
    pub checked: bool,
    /// Whether the optimizer must be kept from making use of a load that is undefined.
    pub freezes: bool,
    pub sites: &'a mut Sites,
    pub debug: Debug,
    pub text: String,
    /// The globals whose names are not just their symbols.
    pub renamed: HashMap<&'a Symbol, String>,
    declarations: BTreeSet<String>,
}

impl<'a> Module<'a> {
    pub fn new(
        image: &'a Image,
        triple: &str,
        checked: bool,
        debug: Debug,
        sites: &'a mut Sites,
    ) -> Self {
        let text = format!("target triple = {}\n\n", quote(triple.as_bytes()));
        Module {
            image,
            gpu: triple.starts_with("nvptx"),
            host: false,
            checked,
            freezes: checked,
            sites,
            debug,
            text,
            renamed: HashMap::new(),
            declarations: BTreeSet::new(),
        }
    }

    /// What follows a global's `@`.
    pub fn name(&self, symbol: &Symbol) -> String {
        self.renamed.get(symbol).cloned().unwrap_or_else(|| mangle(symbol))
    }

    /// Defines a global as bytes. `kind` is its linkage, address space and constness.
    pub fn global(&mut self, symbol: &Symbol, global: &Global, kind: &str, value: &str) {
        let (size, align) = (global.layout.size.max(1), global.layout.align);
        let name = self.name(symbol);
        _ = writeln!(self.text, "@{name} = {kind} [{size} x i8] {value}, align {align}");
    }

    /// Defines a global that holds its initial value for good.
    pub fn table(&mut self, symbol: &Symbol, global: &Global, space: u32) {
        let mut bytes = global.initial.clone();
        bytes.resize(global.layout.size.max(1) as usize, 0);
        self.global(
            symbol,
            global,
            &format!("internal unnamed_addr addrspace({space}) constant"),
            &format!("c{}", quote(&bytes)),
        );
    }

    pub fn finish(mut self) -> String {
        self.declarations.iter().for_each(|declaration| _ = writeln!(self.text, "{declaration}"));
        self.debug.finish(&mut self.text);
        self.text
    }
}

/// Numbers the places where something can go wrong, alike for the GPU and the CPU.
#[derive(Default)]
pub(crate) struct Sites {
    numbers: HashMap<(Arc<Site>, Loc), usize>,
    list: Vec<(Arc<Site>, Loc)>,
}

impl Sites {
    pub fn number(&mut self, site: &Arc<Site>, loc: Loc) -> usize {
        *self.numbers.entry((site.clone(), loc)).or_insert_with(|| {
            self.list.push((site.clone(), loc));
            self.list.len() - 1
        })
    }

    pub fn finish(self, files: &[Arc<str>]) -> Vec<crate::Site> {
        let describe = |(what, loc): (_, Loc)| crate::Site {
            file: files[loc.file as usize].clone(),
            line: loc.line,
            what,
        };
        self.list.into_iter().map(describe).collect()
    }
}

/// A symbol as an identifier of LLVM, PTX and ELF.
pub fn mangle(symbol: &str) -> String {
    let escape = |c: char| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => c.to_string(),
        '.' => "$".to_owned(),
        _ => format!("$${:x}$", u32::from(c)),
    };
    symbol.chars().map(escape).collect()
}

/// Bytes as an LLVM string.
pub(crate) fn quote(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        if matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\') {
            text.push(byte.into());
        } else {
            _ = write!(text, "\\{byte:02X}");
        }
    }
    text + "\""
}
