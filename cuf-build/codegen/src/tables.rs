//! Writes the tables of `cuf_cuda.h`, by which bindings and host code find kernels and variables.
//!
//! An image's tables go in its object. A variable may be reached by several images and by host code, so
//! the tables of all a library's variables are a unit of their own.

use std::collections::BTreeMap;
use std::mem::offset_of;

use cuf_abi::*;
use cuf_ir::{FOREIGN, Global, Layout, Linkage, Space, Symbol, Unit, kernel_table, variable_table};

use crate::{CompiledKernel, CpuEntry, Module, Prefixes};

/// A variable with static storage that the runtime keeps on each device.
pub struct Variable {
    /// Its size and initial value.
    pub global: Global,
    /// Whether the host uses the same instance.
    pub managed: bool,
    /// The host variable that it is a copy of.
    pub host: Option<Symbol>,
}

/// The unit that defines the tables of these variables.
pub fn variable_tables(variables: &BTreeMap<Symbol, Variable>, prefixes: &Prefixes) -> Unit {
    let mut tables = Tables::default();
    for (symbol, Variable { global, managed, host }) in variables {
        let kind = match global.space {
            Space::Constant => CUF_VARIABLE_CONSTANT,
            _ if *managed => CUF_VARIABLE_MANAGED,
            _ => CUF_VARIABLE_DEVICE,
        };
        let mut table = Table::of::<CufVariable>();
        tables.bytes(&mut table, offset_of!(CufVariable, name), &global.name);
        tables.bytes(&mut table, offset_of!(CufVariable, symbol), prefixes.variable_name(symbol));
        table.put(offset_of!(CufVariable, kind), kind.to_le_bytes());
        table.put(offset_of!(CufVariable, bytes), global.layout.size.to_le_bytes());
        if let Some(host) = host {
            tables.bytes(&mut table, offset_of!(CufVariable, initial), []);
            table.link(offset_of!(CufVariable, host), host.clone());
        } else {
            tables.bytes(&mut table, offset_of!(CufVariable, initial), &global.initial);
        }
        // Each library whose kernels reach a host variable has a table for it.
        let linkage = if host.is_some() { Linkage::Merged } else { Linkage::Public };
        tables.define(variable_table(symbol), table, linkage);
    }
    Unit { globals: tables.globals, ..Unit::default() }
}

/// The tables of an image whose PTX is known, from the source file `name`.
pub(crate) fn image_tables(module: &Module, name: &str) -> BTreeMap<Symbol, Global> {
    let mut tables = Tables::default();
    let mut all = Table::of::<CufModule>();
    tables.bytes(&mut all, offset_of!(CufModule, name), name);
    let ptx = module.ptx.iter().map(|ptx| {
        let mut table = Table::of::<CufPtx>();
        table.put(offset_of!(CufPtx, arch), ptx.arch.to_le_bytes());
        table.put(offset_of!(CufPtx, driver), ptx.driver.to_le_bytes());
        tables.bytes(&mut table, offset_of!(CufPtx, text), format!("{}\0", ptx.text));
        table
    });
    let ptx = ptx.collect();
    tables.list(&mut all, offset_of!(CufModule, ptx), ptx);
    let sites = module.sites.iter().map(|site| {
        let mut table = Table::of::<CufSite>();
        table.put(offset_of!(CufSite, kind), (site.what.kind as u32).to_le_bytes());
        table.put(offset_of!(CufSite, line), site.line.to_le_bytes());
        tables.bytes(&mut table, offset_of!(CufSite, file), &*site.file);
        tables.bytes(&mut table, offset_of!(CufSite, name), &site.what.name);
        tables.bytes(&mut table, offset_of!(CufSite, message), &site.what.message);
        table
    });
    let sites = sites.collect();
    tables.list(&mut all, offset_of!(CufModule, sites), sites);
    let variables = module.variables.iter().map(|(symbol, _)| {
        let mut address = Table::of::<u64>();
        address.link(0, variable_table(symbol));
        address
    });
    tables.list(&mut all, offset_of!(CufModule, variables), variables.collect());
    let all = tables.private(all);
    module.kernels.iter().for_each(|kernel| tables.kernel(kernel, &all));
    tables.globals
}

/// Bytes with addresses among them.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Table {
    bytes: Vec<u8>,
    links: BTreeMap<usize, Symbol>,
}

#[derive(Default)]
struct Tables {
    globals: BTreeMap<Symbol, Global>,
    /// Sites repeat their file's name and their messages.
    private: BTreeMap<Table, Symbol>,
}

impl Table {
    fn of<T>() -> Table {
        Table { bytes: vec![0; size_of::<T>()], links: BTreeMap::new() }
    }

    fn put(&mut self, offset: usize, bytes: impl AsRef<[u8]>) {
        self.bytes[offset..][..bytes.as_ref().len()].copy_from_slice(bytes.as_ref());
    }

    fn link(&mut self, offset: usize, symbol: Symbol) {
        self.links.insert(offset, symbol);
    }

    fn insert(&mut self, offset: usize, part: Table) {
        self.put(offset, part.bytes);
        self.links.extend(part.links.into_iter().map(|(at, symbol)| (offset + at, symbol)));
    }
}

impl Tables {
    fn kernel(&mut self, kernel: &CompiledKernel, module: &Symbol) {
        let CompiledKernel {
            symbol,
            name,
            entry,
            proved_entry,
            offsets,
            param_bytes,
            cpu,
            static_shared,
            max_threads,
            cluster,
            uses_stack,
            prints,
            cooperative,
            twin,
            reads,
            writes,
            writes_argument: _,
        } = kernel;
        let mut table = Table::of::<CufKernel>();
        table.link(offset_of!(CufKernel, module), module.clone());
        table.link(offset_of!(CufKernel, check), format!("{FOREIGN}{}", cpu.check).into());
        if let Some(proof) = &cpu.proof {
            table.link(offset_of!(CufKernel, proof), format!("{FOREIGN}{proof}").into());
        }
        table.insert(offset_of!(CufKernel, narrow), native(&cpu.narrow));
        if let Some(twin) = twin {
            table.link(offset_of!(CufKernel, twin), kernel_table(twin));
        }
        if let Some(wide) = &cpu.wide {
            table.link(offset_of!(CufKernel, wide), self.private(native(wide)));
        }
        for (offset, text) in [
            (offset_of!(CufKernel, name), name.as_str()),
            (offset_of!(CufKernel, entry), entry),
            (offset_of!(CufKernel, proved_entry), proved_entry.as_deref().unwrap_or("")),
        ] {
            self.bytes(&mut table, offset, text);
        }
        let offsets = offsets.iter().map(|&offset| offset as u32).collect();
        for (offset, numbers) in [
            (offset_of!(CufKernel, offsets), &offsets),
            (offset_of!(CufKernel, reads), reads),
            (offset_of!(CufKernel, writes), writes),
        ] {
            let number = |n: &u32| Table { bytes: n.to_le_bytes().into(), ..Table::default() };
            self.list(&mut table, offset, numbers.iter().map(number).collect());
        }
        for (offset, number) in [
            (offset_of!(CufKernel, magic), CUF_KERNEL_MAGIC),
            (offset_of!(CufKernel, param_bytes), *param_bytes as u32),
            (offset_of!(CufKernel, static_shared), *static_shared as u32),
            (offset_of!(CufKernel, max_threads), max_threads.unwrap_or(CUF_MAX_THREADS)),
        ] {
            table.put(offset, number.to_le_bytes());
        }
        let cluster = cluster.unwrap_or([1; 3]).map(u32::to_le_bytes);
        table.put(offset_of!(CufKernel, cluster), cluster.as_flattened());
        table.put(offset_of!(CufKernel, uses_stack), [u8::from(*uses_stack)]);
        table.put(offset_of!(CufKernel, prints), [u8::from(*prints)]);
        table.put(offset_of!(CufKernel, cooperative), [u8::from(*cooperative)]);
        self.define(kernel_table(symbol), table, Linkage::Public);
    }

    /// Fills a `CufList` of bytes.
    fn bytes(&mut self, table: &mut Table, offset: usize, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.refer(table, offset, Table { bytes: bytes.into(), ..Table::default() }, bytes.len());
    }

    /// Fills a `CufList` of tables of one size.
    fn list(&mut self, table: &mut Table, offset: usize, items: Vec<Table>) {
        let (count, each) = (items.len(), items.first().map_or(0, |item| item.bytes.len()));
        let mut all = Table { bytes: vec![0; count * each], ..Table::default() };
        items.into_iter().enumerate().for_each(|(index, item)| all.insert(index * each, item));
        self.refer(table, offset, all, count);
    }

    fn refer(&mut self, table: &mut Table, offset: usize, items: Table, count: usize) {
        table.link(offset + offset_of!(CufList, first), self.private(items));
        table.put(offset + offset_of!(CufList, count), (count as u64).to_le_bytes());
    }

    fn private(&mut self, table: Table) -> Symbol {
        if let Some(symbol) = self.private.get(&table) {
            return symbol.clone();
        }
        let symbol = Symbol::from(format!(".table.{}", self.private.len()));
        self.private.insert(table.clone(), symbol.clone());
        self.define(symbol.clone(), table, Linkage::Private);
        symbol
    }

    fn define(&mut self, symbol: Symbol, Table { bytes, links }: Table, linkage: Linkage) {
        let global = Global {
            name: String::new(),
            space: Space::Table,
            layout: Layout { size: bytes.len().next_multiple_of(8) as u64, align: 8 },
            initial: bytes,
            links: links.into_iter().map(|(offset, symbol)| (offset as u64, symbol, 0)).collect(),
            linkage,
        };
        self.globals.insert(symbol, global);
    }
}

fn native(CpuEntry { symbol, lanes, frame_bytes }: &CpuEntry) -> Table {
    let mut table = Table::of::<CufNative>();
    table.link(offset_of!(CufNative, run), format!("{FOREIGN}{symbol}").into());
    table.put(offset_of!(CufNative, lanes), lanes.to_le_bytes());
    table.put(offset_of!(CufNative, frame_bytes), frame_bytes.to_le_bytes());
    table
}
