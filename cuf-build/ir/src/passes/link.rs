//! Gathers what one file's kernels reach from every unit, and takes it through the passes that
//! need the whole call graph.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::calls::{self, Functions};
use super::limits::MAX_SMALL_PARAMS;
use super::{effects, guards, launch, poll, proof, stack, twins, unroll};
use crate::unit::file_number;
use crate::*;

/// Callees with more locals than this are too much for a caller's own stack on the CPU.
const MAX_SMALL_LOCALS: u64 = 32 << 10;

/// A fault of the program that shows only when its files are put together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkError {
    /// The source file.
    pub file: Arc<str>,
    /// Its line.
    pub line: u32,
    /// What is wrong.
    pub message: String,
    /// A way out.
    pub help: String,
}

/// Links the kernels of `root` against `library`, which includes it. Kernels that need more of a GPU
/// than the others get an image of their own.
pub fn link(root: &Unit, library: &Library<'_>) -> Result<Vec<Image>, Vec<LinkError>> {
    let mut linker = Linker::default();
    let mut kernels = linker.gather(root, library);
    if !linker.errors.is_empty() {
        return Err(linker.errors);
    }
    let mut functions = std::mem::take(&mut linker.functions);
    twins::drop_unfit(&mut kernels, &functions, |it| linker.globals[it].space == Space::Shared);
    if let Err(header) = calls::inline(&mut kernels, &mut functions) {
        let (Header { name, loc, .. }, most) = (*header, calls::MAX_INSTRUCTIONS);
        linker.error(
            loc,
            format!("inlining its calls would add more than {most} instructions to `{name}`"),
            "a procedure with a barrier, a warp operation or an atomic is always inlined: call it in a loop",
        );
        return Err(linker.errors);
    }
    for func in kernels.iter_mut().chain(functions.values_mut()) {
        let _working = Working::at(&linker.files, func.header.loc);
        *func = unroll::unroll(func, &linker.globals);
    }
    stack::charge_recursion(&mut functions);
    let sharing = effects::of_all(&functions);
    for func in functions.values_mut() {
        let _working = Working::at(&linker.files, func.header.loc);
        *func = stack::place_locals(func);
        poll::add_polls(func, &sharing);
        guards::clear_cells(func);
    }
    let effects = effects::of_all(&functions);

    let mut images = BTreeMap::<Needs, Image>::new();
    for func in kernels {
        let _working = Working::at(&linker.files, func.header.loc);
        let reached = calls::reached(&func, &functions);
        let mut kernel = finish(func, &effects, &linker.globals);
        let locals = reached.iter().map(|s| functions[s].slot_bytes()).fold(0, u64::saturating_add);
        kernel.effects.uses_stack |= locals > MAX_SMALL_LOCALS;
        linker.check_kernel(&kernel, locals);
        linker.check_grid_barrier(&kernel);
        linker.check_cluster(&kernel, reached.iter().map(|symbol| &functions[symbol]));
        let Effects { written_globals, escaped_globals, writes_unknown, .. } = &mut kernel.effects;
        let may_change = |symbol: &&Symbol| linker.globals[*symbol].space == Space::Device;
        if *writes_unknown {
            written_globals.extend(escaped_globals.iter().filter(may_change).cloned());
        }
        let needs = Needs {
            clusters: kernel.abi.cluster.is_some() || kernel.abi.launch_bounds.len() > 2,
            large_params: kernel.packed_params().1 > MAX_SMALL_PARAMS,
        };
        let image = images.entry(needs).or_insert_with(|| Image {
            files: linker.files.clone(),
            needs,
            ..Image::default()
        });
        for symbol in reached {
            linker.check_callee(&functions[&symbol]);
            image
                .functions
                .insert(symbol.clone(), (functions[&symbol].clone(), effects[&symbol].clone()));
        }
        image
            .globals
            .extend(kernel.effects.globals.iter().map(|s| (s.clone(), linker.globals[s].clone())));
        image.kernels.push(kernel);
    }
    images.values().for_each(|image| linker.check_constant_bank(image));
    if linker.errors.is_empty() { Ok(images.into_values().collect()) } else { Err(linker.errors) }
}

fn finish(
    mut func: Function,
    callees: &BTreeMap<Symbol, Effects>,
    globals: &BTreeMap<Symbol, Global>,
) -> Kernel {
    let abi = func.header.kernel.clone().unwrap_or_default();
    let own = effects::of(&func, callees);
    let check = launch::hoist_checks(&mut func, &abi, &own);
    let func = launch::copy_written_values(&func, &abi, &own);
    let complete = |func: &Function| {
        let mut func = stack::place_locals(func);
        poll::add_polls(&mut func, callees);
        guards::clear_cells(&mut func);
        func
    };
    let general = complete(&func);
    let unit_stride = launch::with_unit_strides(&func, &abi);
    let for_gpu =
        Some(unit_stride.as_ref().unwrap_or(&func)).filter(|_| !abi.is_twin && !abi.has_one_block);
    let proved = for_gpu.and_then(|func| proof::prove(func, &abi, globals));
    let proved = proved.map(|proved| Proved { kernel: complete(&proved.kernel), ..proved });
    let unit_stride = unit_stride.as_ref().map(complete);
    Kernel { effects: effects::of(&general, callees), general, unit_stride, proved, check, abi }
}

#[derive(Default)]
pub(super) struct Linker {
    files: Vec<Arc<str>>,
    pub globals: BTreeMap<Symbol, Global>,
    functions: Functions,
    errors: Vec<LinkError>,
}

impl Linker {
    /// The kernels of `root`, having collected every function that they reach.
    fn gather(&mut self, root: &Unit, library: &Library<'_>) -> Vec<Function> {
        let mut work: Vec<_> = root
            .functions
            .iter()
            .filter(|f| f.header.kernel.is_some())
            .map(|f| (root, f))
            .collect();
        let kernels = work.iter().map(|(unit, func)| self.adopt(unit, func)).collect();
        while let Some((unit, caller)) = work.pop() {
            for import in library.imports(caller) {
                let Import { symbol, name, prototype, .. } = import;
                let loc = self.relocate(unit, import.loc);
                match library.get(symbol) {
                    None => self.error(
                        loc,
                        format!(
                            "device procedure `{name}` is not defined in any file of this build"
                        ),
                        "add the file that defines it, with `attributes(device)`",
                    ),
                    Some((_, func)) if func.header.prototype != *prototype => self.error(
                        loc,
                        format!("the interface of `{name}` does not match its definition"),
                        &format!(
                            "the interface says `{prototype}`, and the definition `{}`",
                            func.header.prototype
                        ),
                    ),
                    Some(_) if self.functions.contains_key(symbol) => {}
                    Some(&(unit, func)) => {
                        let adopted = self.adopt(unit, func);
                        self.functions.insert(symbol.clone(), adopted);
                        work.push((unit, func));
                    }
                }
            }
        }
        kernels
    }

    /// A copy of a unit's function that refers to our tables.
    fn adopt(&mut self, unit: &Unit, func: &Function) -> Function {
        let mut func = func.clone();
        for inst in &func.insts {
            if let Op::Global(symbol) = &inst.op {
                self.globals.entry(symbol.clone()).or_insert_with(|| unit.globals[symbol].clone());
            }
        }
        let locs = func
            .insts
            .iter_mut()
            .map(|inst| &mut inst.loc)
            .chain(func.blocks.iter_mut().map(|b| &mut b.loc));
        for loc in locs.chain([&mut func.header.loc]) {
            *loc = self.relocate(unit, *loc);
        }
        func
    }

    fn relocate(&mut self, unit: &Unit, loc: Loc) -> Loc {
        if loc == Loc::NONE {
            return loc;
        }
        Loc { file: file_number(&mut self.files, &unit.files[loc.file as usize]), line: loc.line }
    }

    pub fn error(&mut self, loc: Loc, message: String, help: &str) {
        let error = LinkError {
            file: self.files[loc.file as usize].clone(),
            line: loc.line,
            message,
            help: help.to_owned(),
        };
        if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }
}
