//! The statics that describe compiled code to the runtime, in the types of `cuf_sys::__private`.

use std::collections::BTreeMap;
use std::fmt::Write;

use cuf_codegen::{CompiledKernel, CpuEntry};
use cuf_ir::{Global, Space, Symbol};

use crate::{File, Library, Module, indent};

/// The private Rust module that holds them.
pub(crate) const MODULE: &str = "__cuf";

pub(crate) struct Tables<'a> {
    text: String,
    externs: String,
    variables: BTreeMap<Symbol, usize>,
    kernels: BTreeMap<&'a Symbol, (usize, &'a CompiledKernel)>,
}

impl<'a> Tables<'a> {
    pub fn new(files: &[File<'a>]) -> Tables<'a> {
        let mut tables = Tables {
            text: String::new(),
            externs: String::new(),
            variables: BTreeMap::new(),
            kernels: BTreeMap::new(),
        };
        for (number, (file, module)) in files
            .iter()
            .flat_map(|file| file.modules.iter().map(move |module| (file, module)))
            .enumerate()
        {
            tables.add_module(number, file.name, module);
            module.code.kernels.iter().for_each(|kernel| tables.add_kernel(number, kernel));
        }
        tables
    }

    /// The path of a kernel's table, and its description.
    pub fn kernel(&self, symbol: &Symbol) -> (String, &'a CompiledKernel) {
        let (number, kernel) = self.kernels[symbol];
        (format!("{MODULE}::KERNEL_{number}"), kernel)
    }

    /// The path of a variable's table. A variable has one, however many modules reach it.
    pub fn variable(&mut self, symbol: &Symbol, describe: impl FnOnce() -> Global) -> String {
        format!("{MODULE}::VARIABLE_{}", self.variable_number(symbol, describe))
    }

    pub fn finish(self, library: &Library<'_>) -> String {
        let Tables { text, externs, .. } = self;
        let mut all = String::new();
        if !text.is_empty() {
            all = format!("use ::cuf_sys::__private::*;\n{text}");
        }
        if library.has_objects {
            _ = writeln!(
                all,
                "\n#[link(name = {:?}, kind = \"static\")]\nunsafe extern \"C\" {{\n{}}}",
                library.name,
                indent(&externs)
            );
        }
        all
    }

    fn variable_number(&mut self, symbol: &Symbol, describe: impl FnOnce() -> Global) -> usize {
        let next = self.variables.len();
        *self.variables.entry(symbol.clone()).or_insert_with(|| {
            let Global { name, space, layout, initial, .. } = describe();
            _ = writeln!(
                self.text,
                "\npub static VARIABLE_{next}: Variable = Variable {{
    name: {name:?},
    symbol: c{:?},
    constant: {},
    bytes: {},
    initial: b\"{}\",
}};",
                cuf_codegen::mangle(symbol),
                space == Space::Constant,
                layout.size,
                initial.escape_ascii()
            );
            next
        })
    }

    fn add_module(&mut self, number: usize, name: &str, module: &Module<'_>) {
        let (mut ptx, mut sites, mut variables) = (String::new(), String::new(), Vec::new());
        for (code, path) in module.code.ptx.iter().zip(&module.ptx_paths) {
            let text = format!("concat!(include_str!({path:?}), \"\\0\").as_bytes()");
            _ = writeln!(
                ptx,
                "        Ptx {{ arch: {}, driver: {}, text: {text} }},",
                code.arch, code.driver
            );
        }
        for cuf_codegen::Site { file, line, what } in &module.code.sites {
            let cuf_ir::Site { kind, name, message } = &**what;
            _ = writeln!(
                sites,
                "        Site {{ kind: ::cuf_sys::FaultKind::{kind:?}, file: {file:?}, line: {line}, name: {name:?}, message: {message:?} }},"
            );
        }
        for (symbol, global) in &module.code.variables {
            variables
                .push(format!("&VARIABLE_{}", self.variable_number(symbol, || global.clone())));
        }
        _ = writeln!(
            self.text,
            "\nstatic MODULE_{number}: Module = Module {{
    name: {name:?},
    ptx: &[\n{ptx}    ],
    sites: &[\n{sites}    ],
    variables: &[{}],
}};",
            variables.join(", ")
        );
    }

    fn add_kernel(&mut self, module: usize, kernel: &'a CompiledKernel) {
        let number = self.kernels.len();
        self.kernels.insert(&kernel.symbol, (number, kernel));
        let CompiledKernel {
            symbol: _,
            name,
            entry,
            unit_stride_entry,
            offsets,
            param_bytes,
            cpu,
            static_shared,
            max_threads,
            cluster,
            uses_stack,
            prints,
            reads,
            writes,
            writes_argument: _,
        } = kernel;
        let mut declare = |role: &str, symbol: &str, params: &str| {
            _ = writeln!(
                self.externs,
                "#[link_name = {symbol:?}]\nfn {role}_{number}(params: *const u8, block: *const CufBlock, {params}) -> i32;"
            );
            format!("{role}_{number}")
        };
        let check = declare("check", &cpu.check, "record: *mut CufRecord");
        let mut cpu_entry = |role, CpuEntry { symbol, lanes, frame_bytes }: &CpuEntry| {
            let run = declare(
                role,
                symbol,
                "ready: *const CufCohort, count: u32, waiting: *mut CufCohort",
            );
            format!("CpuEntry {{ run: {run}, lanes: {lanes}, frame_bytes: {frame_bytes} }}")
        };
        let narrow = cpu_entry("narrow", &cpu.narrow);
        let wide = cpu
            .wide
            .as_ref()
            .map_or("None".to_owned(), |wide| format!("Some({})", cpu_entry("wide", wide)));
        let unit_stride_entry = unit_stride_entry
            .as_ref()
            .map_or("None".to_owned(), |entry| format!("Some(c{entry:?})"));
        _ = writeln!(
            self.text,
            "\npub static KERNEL_{number}: Kernel = Kernel {{
    name: {name:?},
    module: &MODULE_{module},
    entry: c{entry:?},
    unit_stride_entry: {unit_stride_entry},
    offsets: &{offsets:?},
    param_bytes: {param_bytes},
    check: {check},
    narrow: {narrow},
    wide: {wide},
    static_shared: {static_shared},
    max_threads: {max_threads:?},
    cluster: {cluster:?},
    uses_stack: {uses_stack},
    prints: {prints},
    reads: &{reads:?},
    writes: &{writes:?},
}};"
        );
    }
}
