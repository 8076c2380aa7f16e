//! Turns a parsed module into a `Program`: resolves names, places variables, decodes instructions.
//!
//! An instruction or modifier that is not understood is an error that names it.

mod body;
mod control;
mod convert;
mod float;
mod integer;
mod layout;
mod opcode;
mod transfer;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::program::{
    CODE_WINDOW, Callee, Function, Op, Program, SHARED_STRIDE, Site, SiteId, shared_address,
};
use crate::ptx::{self, Error, Initial, Number, Space, Statement, Type, Variable};
use crate::softfloat::{Format, Rounding};

const MAX_STATIC_SHARED_BYTES: usize = 48 * 1024;
const MAX_CONSTANT_BYTES: usize = 64 * 1024;

/// The global and constant variables of a module, which its loader must give addresses.
pub fn resident_variables<'m, 't>(module: &'m ptx::Module<'t>) -> Vec<&'m Variable<'t>> {
    let inner = module.functions.iter().flat_map(|function| &function.body);
    let inner = inner.filter_map(|(_, statement)| match statement {
        Statement::Variable(variable) => Some(variable),
        _ => None,
    });
    let all = module.variables.iter().chain(inner);
    all.filter(|v| matches!(v.space, Space::Global | Space::Const) && !v.is_extern).collect()
}

/// Decodes `module`, given the address of each of its `resident_variables`. Also returns the bytes
/// with which each of them starts.
pub fn decode(module: &ptx::Module, addresses: &[u64]) -> Result<(Program, Vec<Vec<u8>>), Error> {
    let defined: Vec<_> = module.functions.iter().filter(|f| !f.scopes.is_empty()).collect();
    let mut linker = Linker {
        files: module.files.iter().map(|(&number, name)| (number, name.as_str().into())).collect(),
        symbols: HashMap::new(),
        site_ids: HashMap::new(),
        program: Program {
            functions: Vec::new(),
            sites: Vec::new(),
            shared: vec![("dynamic shared memory".into(), 0)],
            globals: HashMap::new(),
            target: module.target,
        },
    };
    for (index, function) in defined.iter().enumerate() {
        linker.symbols.insert(function.name, Symbol::Function(index));
    }
    let resident = resident_variables(module);
    let mut constant_bytes = 0;
    for (variable, &address) in resident.iter().zip(addresses) {
        linker.symbols.insert(variable.name, Symbol::Resident(address));
        linker.program.globals.insert(variable.name.into(), (address, variable.bytes));
        constant_bytes += if variable.space == Space::Const { variable.bytes } else { 0 };
        if constant_bytes > MAX_CONSTANT_BYTES {
            let message = format!("constant data exceeds {MAX_CONSTANT_BYTES} bytes");
            return Err(Error { line: variable.line, message });
        }
    }
    for variable in module.variables.iter().filter(|variable| variable.space == Space::Shared) {
        let symbol = linker.shared(variable)?;
        linker.symbols.insert(variable.name, symbol);
    }
    let images =
        resident.iter().map(|variable| linker.image(variable)).collect::<Result<_, _>>()?;
    for function in &defined {
        let function = body::decode(&mut linker, function)?;
        linker.program.functions.push(function);
    }
    let mut program = linker.program;
    for (index, source) in defined.iter().enumerate().filter(|(_, f)| f.is_kernel) {
        total_needs(&mut program, index);
        check_kernel(&program.functions[index], module.version).map_err(|message| Error {
            line: source.parameters.first().map_or(1, |first| first.line),
            message,
        })?;
    }
    Ok((program, images))
}

#[derive(Clone, Copy)]
enum Symbol {
    Function(usize),
    Resident(u64),
    Shared(usize),
}

impl Symbol {
    fn address(self) -> u64 {
        match self {
            Symbol::Function(index) => CODE_WINDOW + index as u64,
            Symbol::Resident(address) => address,
            Symbol::Shared(index) => shared_address(index),
        }
    }
}

/// What the functions of one module have in common.
struct Linker<'t> {
    files: HashMap<u64, Arc<str>>,
    symbols: HashMap<&'t str, Symbol>,
    site_ids: HashMap<Site, SiteId>,
    program: Program,
}

impl Linker<'_> {
    fn shared(&mut self, variable: &Variable) -> Result<Symbol, Error> {
        if variable.is_extern {
            return Ok(Symbol::Shared(0));
        }
        let index = self.program.shared.len();
        if shared_address(index) + SHARED_STRIDE > u32::MAX.into() {
            let message = format!("the simulator takes at most {index} shared variables a module");
            return Err(Error { line: variable.line, message });
        }
        self.program.shared.push((format!("shared variable `{}`", variable.name), variable.bytes));
        Ok(Symbol::Shared(index))
    }

    fn site(&mut self, site: Site) -> SiteId {
        *self.site_ids.entry(site).or_insert_with_key(|site| {
            self.program.sites.push(site.clone());
            self.program.sites.len() as SiteId - 1
        })
    }

    fn image(&self, variable: &Variable) -> Result<Vec<u8>, Error> {
        let mut image = Vec::new();
        for initial in &variable.initial {
            let bits = match *initial {
                Initial::Number(number) => number_bits(number, variable.element),
                Initial::Address { symbol, offset, mask } => {
                    let symbol = self.symbols.get(symbol).ok_or_else(|| Error {
                        line: variable.line,
                        message: format!("`{symbol}` is not defined"),
                    })?;
                    (symbol.address().wrapping_add_signed(offset) & mask) >> mask.trailing_zeros()
                }
            };
            image.extend(&bits.to_le_bytes()[..variable.element.bytes()]);
        }
        Ok(image)
    }
}

/// The bits of a literal that is used as a `ty`.
fn number_bits(number: Number, ty: Type) -> u64 {
    match number {
        Number::Integer(value) if ty == Type::PRED => (value != 0).into(),
        Number::Integer(value) => value,
        Number::Single(bits) if ty.is_float() && ty.bits == 64 => {
            f64::from(f32::from_bits(bits)).to_bits()
        }
        Number::Single(bits) => bits.into(),
        Number::Double(value) => Format::of(ty).bits(value, Rounding::Nearest),
    }
}

/// Adds to a kernel the shared memory and the stack that its callees need.
fn total_needs(program: &mut Program, kernel: usize) {
    let functions = &program.functions;
    let callees = |caller: usize| -> Vec<usize> {
        let calls = functions[caller].code.iter().filter_map(|instruction| match &instruction.op {
            Op::Call(call) => Some(call.callee),
            _ => None,
        });
        let candidates = calls.flat_map(|callee| match callee {
            Callee::Direct(index) => index..index + 1,
            Callee::Indirect(_) => 0..functions.len(),
            Callee::System(_) => 0..0,
        });
        candidates.filter(|&index| !functions[index].is_kernel).collect()
    };
    let mut stack = vec![0; functions.len()];
    let mut shared = BTreeSet::new();
    for index in layout::postorder(functions.len(), kernel, callees) {
        let deepest = callees(index).into_iter().map(|callee| stack[callee]).max();
        stack[index] = functions[index].call_bytes() + deepest.unwrap_or(0);
        shared.extend(&functions[index].shared);
    }
    let function = &mut program.functions[kernel];
    function.static_stack_bytes = stack[kernel];
    function.static_shared_bytes =
        shared.iter().map(|&index: &usize| program.shared[index].1).sum();
    function.shared = shared.into_iter().collect();
}

fn check_kernel(kernel: &Function, version: u32) -> Result<(), String> {
    let max_parameter_bytes = if version < 81 { 4352 } else { 32764 };
    let limits = [
        ("parameters", kernel.parameter_bytes(), max_parameter_bytes),
        ("static shared memory", kernel.static_shared_bytes, MAX_STATIC_SHARED_BYTES),
    ];
    match limits.into_iter().find(|(_, bytes, limit)| bytes > limit) {
        Some((what, bytes, limit)) => Err(format!(
            "kernel `{}` has {bytes} bytes of {what}, and the limit is {limit}",
            kernel.name
        )),
        None => Ok(()),
    }
}
