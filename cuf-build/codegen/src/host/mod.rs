//! Writes a file's host code, and compiles it to an object.

mod alias;
mod classify;
mod data;
mod function;

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use cuf_ir::*;

use crate::text::{Debug, Module, Sites, quote};
use crate::{Error, Llvm, Options, Prefixes};

/// A file's host code as LLVM IR, before it is optimized.
pub struct HostText(pub String);

impl HostText {
    /// Writes host code. The names of its files start from `folder`.
    pub fn new(unit: Verified<'_, Unit>, options: &Options, folder: &str) -> HostText {
        HostText::write(&unit, options, folder)
    }

    /// Writes a unit that has no functions, and so nothing to verify.
    pub fn of_data(unit: &Unit, options: &Options) -> HostText {
        HostText::write(unit, options, "")
    }

    fn write(unit: &Unit, options: &Options, folder: &str) -> HostText {
        let host = &options.host;
        // With less than `FullDebug` a backtrace has symbols in place of the procedures' names.
        let debug = if host.debug && !unit.files.is_empty() {
            Debug::with_lines("FullDebug", &unit.files, Some(folder))
        } else {
            Debug::default()
        };
        let (no_kernels, mut no_sites) = (Image::default(), Sites::default());
        let mut module =
            Module::new(&no_kernels, &host.triple, options.checked, debug, &mut no_sites);
        module.host = true;
        module.freezes &= host.opt_level > 0;
        let target = Target { prefixes: &options.prefixes, x86: host.is_x86() };
        data::write(&mut module, target, &unit.globals);
        for func in &unit.functions {
            // LLVM does all that `simplify` does, but subscripts can be traced only through values.
            if host.opt_level > 0 && !options.checked {
                function::write(&mut module, target, &simplify(func));
            } else {
                function::write(&mut module, target, func);
            }
        }
        declare(&mut module, target, unit);
        HostText(module.finish())
    }

    /// The object.
    pub fn compile(&self, llvm: &Llvm, options: &Options) -> Result<Vec<u8>, Error> {
        let passes = match options.host.opt_level {
            0 => None,
            1 => Some(c"default<O1>"),
            2 => Some(c"default<O2>"),
            _ => Some(c"default<O3>"),
        };
        options.host.compile(llvm, &self.0, passes, options.host.opt_level > 1)
    }
}

/// Globals as text to add to that of an image's CPU code, which defines the `FOREIGN` symbols in them.
pub(crate) fn beside_kernels(globals: &BTreeMap<Symbol, Global>, options: &Options) -> String {
    let (no_kernels, mut no_sites) = (Image::default(), Sites::default());
    let mut module = Module::new(&no_kernels, "", false, Debug::default(), &mut no_sites);
    module.text.clear();
    let target = Target { prefixes: &options.prefixes, x86: options.host.is_x86() };
    data::write(&mut module, target, globals);
    let used = globals.values().flat_map(|global| &global.links).map(|link| &link.1);
    for symbol in used.filter(|s| !s.starts_with(FOREIGN) && !globals.contains_key(*s)) {
        _ = writeln!(module.text, "@{} = external hidden global [0 x i8]", target.name(symbol));
    }
    module.text
}

#[derive(Clone, Copy)]
struct Target<'a> {
    prefixes: &'a Prefixes,
    x86: bool,
}

impl Target<'_> {
    /// What follows the `@`.
    fn name(self, symbol: &str) -> String {
        quote(self.prefixes.link_name(symbol).as_bytes())
    }
}

/// The linkage and visibility of a definition, and what must follow its type.
fn linkage(
    module: &mut Module<'_>,
    target: Target<'_>,
    symbol: &str,
    linkage: Linkage,
) -> (String, &'static str) {
    let visibility = visibility(symbol);
    match linkage {
        Linkage::Private => ("internal".to_owned(), ""),
        Linkage::Public => (visibility.to_owned(), ""),
        Linkage::Common => (format!("common {visibility}"), ""),
        Linkage::Merged => {
            _ = writeln!(module.text, "${} = comdat any", target.name(symbol));
            (format!("weak_odr {visibility}"), "comdat")
        }
    }
}

/// Our own symbols are never in another shared library, and so need no indirection.
fn visibility(symbol: &str) -> &'static str {
    if symbol.starts_with(FOREIGN) { "" } else { "hidden" }
}

/// Declares what is used and not defined. LLVM knows the C library's functions by name and type.
fn declare(module: &mut Module<'_>, target: Target<'_>, unit: &Unit) {
    let links = unit.globals.values().flat_map(|global| &global.links);
    let mut used: BTreeMap<&Symbol, Option<&Abi>> = links.map(|link| (&link.1, None)).collect();
    for func in &unit.functions {
        for inst in &func.insts {
            match (&inst.op, inst.args.first().map(|&callee| &func[callee].op)) {
                (Op::Global(symbol), _) => _ = used.entry(symbol).or_default(),
                (Op::Invoke(abi), Some(Op::Global(symbol))) => _ = used.insert(symbol, Some(abi)),
                _ => {}
            }
        }
    }
    let functions = unit.functions.iter().map(|func| &func.header.symbol);
    let defined: HashSet<_> = functions.chain(unit.globals.keys()).collect();
    for (symbol, abi) in used.into_iter().filter(|(symbol, _)| !defined.contains(symbol)) {
        let (name, visibility) = (target.name(symbol), visibility(symbol));
        _ = match abi.map(|abi| classify::Convention::new(abi, target.x86)) {
            Some(c) => writeln!(
                module.text,
                "declare {visibility} {} @{name}({})",
                c.result_type(),
                c.param_types().join(", ")
            ),
            None => writeln!(module.text, "@{name} = external {visibility} global [0 x i8]"),
        };
    }
}
