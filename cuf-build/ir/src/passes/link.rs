//! Gathers what one file's kernels reach from every unit, and takes it through the passes that
//! need the whole call graph.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::calls::{self, Functions};
use super::{effects, guards, launch, poll, proof, stack, twins, unroll};
use crate::*;

/// Limits of every GPU, in bytes. The CPU keeps to them too, so that what runs on one runs on both.
const MAX_STATIC_SHARED: u64 = 48 << 10;
const MAX_CONSTANT: u64 = 64 << 10;
const MAX_LOCALS: u64 = 512 << 10;
const MAX_PARAMS: u64 = 32764;
pub(super) const MAX_SMALL_PARAMS: u64 = 4096;
/// In blocks.
const MAX_CLUSTER: u64 = 8;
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

/// Links the kernels of `root` against `units`, which include it. Kernels that need more of a GPU
/// than the others get an image of their own.
pub fn link(root: &Unit, units: &[&Unit]) -> Result<Vec<Image>, Vec<LinkError>> {
    let mut linker = Linker::default();
    let mut kernels = linker.gather(root, units);
    if !linker.errors.is_empty() {
        return Err(linker.errors);
    }
    let mut functions = std::mem::take(&mut linker.functions);
    twins::drop_unfit(&mut kernels, &functions, |it| linker.globals[it].space == Space::Shared);
    calls::inline(&mut kernels, &mut functions);
    for func in kernels.iter_mut().chain(functions.values_mut()) {
        *func = unroll::unroll(func, &linker.globals);
    }
    stack::charge_recursion(&mut functions);
    let sharing = effects::of_all(&functions);
    for func in functions.values_mut() {
        *func = stack::place_locals(func);
        poll::add_polls(func, &sharing);
        guards::clear_cells(func);
    }
    let effects = effects::of_all(&functions);

    let mut images = BTreeMap::<Needs, Image>::new();
    for func in kernels {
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
    let for_gpu = Some(unit_stride.as_ref().unwrap_or(&func)).filter(|_| !abi.is_twin);
    let proved = for_gpu.and_then(|func| proof::prove(func, &abi, globals));
    let proved = proved.map(|proved| Proved { kernel: complete(&proved.kernel), ..proved });
    let unit_stride = unit_stride.as_ref().map(complete);
    Kernel { effects: effects::of(&general, callees), general, unit_stride, proved, check, abi }
}

#[derive(Default)]
struct Linker {
    files: Vec<Arc<str>>,
    globals: BTreeMap<Symbol, Global>,
    functions: Functions,
    errors: Vec<LinkError>,
}

impl Linker {
    /// The kernels of `root`, having collected every function that they reach.
    fn gather(&mut self, root: &Unit, units: &[&Unit]) -> Vec<Function> {
        let defined: BTreeMap<_, _> = units
            .iter()
            .flat_map(|&unit| unit.functions.iter().map(move |f| (&f.header.symbol, (unit, f))))
            .collect();
        let mut work: Vec<_> = root
            .functions
            .iter()
            .filter(|f| f.header.kernel.is_some())
            .map(|f| (root, f))
            .collect();
        let kernels = work.iter().map(|(unit, func)| self.adopt(unit, func)).collect();
        while let Some((unit, caller)) = work.pop() {
            for import in unit.imports.iter().filter(|import| import.from == caller.header.symbol) {
                let Import { symbol, name, prototype, .. } = import;
                let loc = self.relocate(unit, import.loc);
                match defined.get(symbol) {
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
        let name = &unit.files[loc.file as usize];
        let file = self.files.iter().position(|file| file == name).unwrap_or_else(|| {
            self.files.push(name.clone());
            self.files.len() - 1
        });
        Loc { file: file as u32, line: loc.line }
    }

    fn check_kernel(&mut self, kernel: &Kernel, callee_locals: u64) {
        let Header { name, loc, .. } = kernel.header();
        let locals = kernel.general.slot_bytes().saturating_add(callee_locals);
        for (bytes, limit, what, help) in [
            (
                if kernel.abi.is_twin { 0 } else { kernel.static_shared(&self.globals) },
                MAX_STATIC_SHARED,
                "static shared memory",
                "declare the largest array with `(*)`, and give its size at the launch",
            ),
            (
                locals,
                MAX_LOCALS,
                "local variables in each thread",
                "pass the largest as a device array",
            ),
            (
                kernel.packed_params().1,
                MAX_PARAMS,
                "parameters",
                "pass the largest `value` argument by reference",
            ),
        ] {
            if bytes > limit {
                self.error(
                    *loc,
                    format!(
                        "kernel `{name}` has {bytes} bytes of {what}, but a GPU allows {limit}"
                    ),
                    help,
                );
            }
        }
        for (param, argument) in &kernel.abi.descriptors {
            if kernel.effects.written_params.contains(param) {
                self.error(
                    *loc,
                    format!("not supported yet: kernel `{name}` may change the allocation or target of its argument `{argument}`"),
                    "where it is passed on, make the dummy an assumed-shape array, or assign to it as a section",
                );
            }
        }
        for symbol in &kernel.effects.written_globals {
            let global = &self.globals[symbol];
            if matches!(global.space, Space::Constant | Space::Table) {
                self.error(
                    *loc,
                    format!("kernel `{name}` passes the constant `{}` to a procedure that writes it", global.name),
                    "pass a copy; declaring that procedure's argument `intent(in)` will show the write. \
                     In a kernel, where a module's allocatable or pointer lies is constant too",
                );
            }
        }
    }

    fn check_grid_barrier(&mut self, kernel: &Kernel) {
        let func = &kernel.general;
        let is_barrier = |&arg: &Value| func[arg].op == Op::Special(Special::GridBarrier);
        let wait = func.code().find(|inst| inst.args.iter().any(is_barrier));
        if let Some(wait) = wait.filter(|_| !kernel.abi.cooperative) {
            let name = &func.header.name;
            self.error(
                wait.loc,
                format!("kernel `{name}` waits for its whole grid, whose blocks may not all have started"),
                &format!("give `{name}` `attributes(grid_global)`"),
            );
        }
    }

    fn check_cluster<'f>(
        &mut self,
        kernel: &'f Kernel,
        callees: impl Iterator<Item = &'f Function>,
    ) {
        let Header { name, loc, .. } = kernel.header();
        let needs_cluster = |func: &Function| {
            let used = func.block_ids().flat_map(|block| func.uses(block));
            let mut ops = used.map(|value| &func[value].op).chain(func.code().map(|inst| &inst.op));
            ops.any(|op| {
                matches!(
                    op,
                    Op::Special(Special::ClusterDim(_)) | Op::Sync(Sync::Cluster) | Op::MapShared
                )
            })
        };
        let blocks =
            |extents: [u32; 3]| extents.map(u64::from).into_iter().fold(1, u64::saturating_mul);
        match kernel.abi.cluster.map(blocks) {
            Some(blocks) if blocks > MAX_CLUSTER => self.error(
                *loc,
                format!("kernel `{name}` has {blocks} blocks in a cluster, but a GPU allows {MAX_CLUSTER}"),
                "make `cluster_dims` smaller",
            ),
            None if callees.chain([&kernel.general]).any(needs_cluster) => self.error(
                *loc,
                format!("not supported yet: kernel `{name}` uses its cluster, but has no `cluster_dims`"),
                &format!("give `{name}` `cluster_dims(1, 1, 1)`, or a larger cluster"),
            ),
            _ => {}
        }
    }

    fn check_callee(&mut self, func: &Function) {
        if let Some(inst) = func.code().find(|inst| matches!(inst.op, Op::Sync(_))) {
            self.error(
                inst.loc,
                format!(
                    "not supported yet: a barrier or warp operation inside the recursion of `{}`",
                    func.header.name
                ),
                "write the recursion as a loop",
            );
        }
    }

    fn check_constant_bank(&mut self, image: &Image) {
        let mut bytes = 0;
        for (_, global) in image.variables() {
            (if global.space == Space::Constant { global.layout } else { Layout::of(Ty::Ptr) })
                .place(&mut bytes);
        }
        if bytes > MAX_CONSTANT {
            self.error(
                image.kernels[0].header().loc,
                format!("the kernels of this file use {bytes} bytes of constant memory, but a GPU allows {MAX_CONSTANT}"),
                "give the largest array the `device` attribute instead",
            );
        }
    }

    fn error(&mut self, loc: Loc, message: String, help: &str) {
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
