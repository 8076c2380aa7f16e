//! Variables with static storage in host memory, and the addresses within initial values.

use cuf_ir::{FOREIGN, Global, Layout, Link, Linkage, Op, Space, Symbol, Ty, Value};
use cuf_sema::short_name;
use cuf_sema::typed::{self, BlockName, Home, Name};

use crate::Lowerer;
use crate::convention::Entry;
use crate::data::{Address, Bytes};

/// What gfortran aligns a `common` block to.
const BLOCK_ALIGN: u64 = 16;

fn block_symbol(block: &BlockName) -> Symbol {
    match block {
        BlockName::Common(symbol) => format!("{FOREIGN}{symbol}"),
        BlockName::Equivalence(name) => format!("{}.equivalence", crate::symbol(name)),
    }
    .into()
}

impl Lowerer<'_> {
    /// The symbol that a variable lies in, and how far in.
    fn home(&self, name: &Name) -> (Symbol, u64) {
        match &self.file.declarations.globals[name].home {
            Home::Own => (crate::symbol(name), 0),
            Home::Label(label) => (format!("{FOREIGN}{label}").into(), 0),
            Home::Within(block, offset) => (block_symbol(block), *offset),
        }
    }

    pub fn host_address(&mut self, name: &Name) -> Value {
        let (symbol, offset) = self.home(name);
        let start = self.b.emit(Op::Global(symbol), &[], Ty::Ptr);
        self.b.field(start, offset)
    }

    pub fn links(&mut self, value: &Bytes) -> Vec<Link> {
        let link = |(at, address): &(u64, Address)| {
            let (symbol, offset) = match address {
                Address::Variable(name, within) => {
                    let (symbol, start) = self.home(name);
                    (symbol, start + within)
                }
                Address::Procedure(signature) => {
                    (self.types.convention(signature, Entry::Plain).symbol, 0)
                }
                Address::Type(ty) => (self.type_symbol(ty), 0),
            };
            (*at, symbol, offset as i64)
        };
        let mut links: Vec<_> = value.addresses.iter().map(link).collect();
        links.sort_by_key(|&(at, ..)| at);
        links
    }

    pub fn define_globals(&mut self, typed: &typed::Unit) {
        for name in &typed.host_globals {
            let (layout, value) = self.types.static_value(name);
            let linkage = match &typed.declarations.globals[name].home {
                Home::Label(_) => Linkage::Common,
                _ if name.module.is_none() => Linkage::Private,
                _ => Linkage::Public,
            };
            self.define(self.home(name).0, short_name(name), layout, value, linkage);
        }
        for (name, block) in &typed.blocks {
            let mut value = Bytes::default();
            for (offset, constant) in &block.initial {
                let part = self.types.encode(constant);
                let size = part.bytes.len() as u64;
                value.bytes.resize(value.bytes.len().max((offset + size) as usize), 0);
                // A partly initialized array is zero elsewhere, where another may have its values.
                let field = &mut value.bytes[*offset as usize..];
                field.iter_mut().zip(&part.bytes).for_each(|(to, from)| *to |= from);
            }
            let layout =
                Layout { size: block.bytes.next_multiple_of(BLOCK_ALIGN), align: BLOCK_ALIGN };
            let linkage =
                if let BlockName::Common(_) = name { Linkage::Common } else { Linkage::Public };
            self.define(block_symbol(name), "a shared block", layout, value, linkage);
        }
    }

    fn define(
        &mut self,
        symbol: Symbol,
        name: &str,
        layout: Layout,
        value: Bytes,
        linkage: Linkage,
    ) {
        let links = self.links(&value);
        let mut global = Global {
            name: name.to_owned(),
            space: Space::Host,
            layout,
            initial: value.bytes,
            links,
            linkage,
        };
        // Variables with one label are one, as they would be if each had a file of its own.
        if let Some(other) = self.unit.globals.remove(&symbol) {
            let layout = Layout {
                size: layout.size.max(other.layout.size),
                align: layout.align.max(other.layout.align),
            };
            global = Global { layout, ..if global.is_zero() { other } else { global } };
        }
        self.unit.globals.insert(symbol, global);
    }
}
