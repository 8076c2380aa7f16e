//! Writes an image for the CPU device, and compiles it to an object.
//!
//! Each kernel gets a launch check, the proof for its GPU version, an entry with one lane that runs anywhere, and a vector entry.

mod cohort;
mod frame;
mod scattered;
mod vector;

use std::fmt::Write;
use std::mem::offset_of;

use cuf_abi::CufBlock;
use cuf_ir::lanes::Plan;
use cuf_ir::*;

use crate::text::{self, Body, Debug, Env, Machine, Module, Reg, Sites, Writer, line, mangle};
use crate::{CpuEntries, Error, Host, Llvm, Options};

pub(crate) const ATTRIBUTES: &str = "uwtable \"probe-stack\"=\"inline-asm\"";

/// x86-64-v3, which the runtime tests for. A gather as one instruction is far less code than a
/// branch for each lane.
const WIDE_X86: &str =
    "\"target-features\"=\"+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+popcnt,+fast-gather\"";

pub(crate) fn write(
    image: &Image,
    options: &Options,
    sites: &mut Sites,
) -> (String, Vec<CpuEntries>) {
    let host = &options.host;
    let debug = if host.debug {
        Debug::with_lines("LineTablesOnly", &image.files, None)
    } else {
        Debug::default()
    };
    let mut module = Module::new(image, &host.triple, options.checked, debug, sites);
    for (symbol, global) in image.globals.iter().filter(|(_, global)| global.space == Space::Table)
    {
        module.table(symbol, global, 0);
    }
    let x86 = host.is_x86();
    let narrow = Cpu { suffix: "$$narrow", attributes: ATTRIBUTES.to_owned(), x86 };
    let mut wide = Cpu { suffix: "$$wide", attributes: ATTRIBUTES.to_owned(), x86 };
    if x86 {
        let tuning = if host.cpu.is_none() { "\"tune-cpu\"=\"x86-64-v3\"" } else { "" };
        wide.attributes = format!("{ATTRIBUTES} {WIDE_X86} {tuning}");
    }
    for (func, effects) in image.functions.values() {
        text::callee(&mut module, &narrow, func, effects);
        text::callee(&mut module, &wide, func, effects);
    }
    let write_kernel = |kernel: &Kernel| {
        let _working = Working::at(&image.files, kernel.header().loc);
        let name = options.prefixes.link_name(&kernel.header().symbol);
        let layout = shared_layout(&mut module, kernel, &name);
        let check = format!("{name}$check");
        write_before_launch(&mut module, &narrow, kernel, &kernel.check, &check);
        let proof = kernel.proved.as_ref().map(|proved| {
            let symbol = format!("{name}$proof");
            write_before_launch(&mut module, &narrow, kernel, &proved.proof, &symbol);
            symbol
        });
        let mut entry = |cpu, plan: &Plan, suffix: &str| {
            cohort::write(
                &mut module,
                &cohort::Entry { cpu, kernel, plan, layout: &layout },
                format!("{name}${suffix}"),
            )
        };
        if image.twin(kernel).is_some() {
            // The table needs an entry, though this one is never run.
            let empty = Builder::new(kernel.header().clone()).finish();
            let narrow = entry(&narrow, &Plan::narrow(&empty, &image.globals), "narrow");
            return CpuEntries { check, proof, narrow, wide: None };
        }
        let narrow = entry(&narrow, &Plan::narrow(&kernel.general, &image.globals), "narrow");
        let plan =
            Plan::wide(kernel.unit_stride.as_ref().unwrap_or(&kernel.general), &image.globals);
        CpuEntries { check, proof, narrow, wide: plan.map(|plan| entry(&wide, &plan, "wide")) }
    };
    let entries = image.kernels.iter().map(write_kernel).collect();
    (module.finish(), entries)
}

pub(crate) fn compile(llvm: &Llvm, text: &str, host: &Host) -> Result<Vec<u8>, Error> {
    host.compile(llvm, text, Some(c"default<O2>"), false)
}

fn shared_globals(image: &Image) -> impl Iterator<Item = &Symbol> {
    image
        .globals
        .iter()
        .filter(|(_, global)| global.space == Space::Shared)
        .map(|(symbol, _)| symbol)
}

/// A table of where a kernel keeps each shared variable, and last its dynamic shared memory. A
/// callee serves several kernels, so it cannot know.
fn shared_layout(module: &mut Module<'_>, kernel: &Kernel, name: &str) -> Reg {
    let image = module.image;
    let (offsets, _) = kernel.shared_offsets(&image.globals);
    let fixed = shared_globals(image).map(|symbol| offsets.get(symbol).copied().unwrap_or(0));
    let entries: Vec<_> = fixed
        .chain([kernel.dynamic_shared_offset(&image.globals)])
        .map(|at| format!("i64 {at}"))
        .collect();
    _ = writeln!(
        module.text,
        "\n@{name}$shared = private constant [{} x i64] [{}], align 8",
        entries.len(),
        entries.join(", ")
    );
    Reg::named(Ty::Ptr, format!("@{name}$shared"))
}

/// A `CufLaunchCheck` or a `CufProof`. Both write only through their last parameter.
fn write_before_launch(
    module: &mut Module<'_>,
    cpu: &Cpu,
    kernel: &Kernel,
    func: &Function,
    symbol: &str,
) {
    let mut w = Writer::new(module, symbol, kernel.header());
    let [packed, block, out] = ["%params", "%block", "%out"].map(|name| Reg::named(Ty::Ptr, name));
    let zero = Reg::constant(Ty::I32, 0);
    let extra = Cpu::env(&block, &Reg::constant(Ty::Ptr, 0), [zero.clone(), zero.clone(), zero]);
    let env = Env { record: out.clone(), extra, ..Env::from_header(&mut w, &packed) };
    let mut params = Env::unpack(&mut w, kernel, &packed);
    params.push(out);
    let body =
        Body { machine: cpu, env: &env, params: &params, faults: func.header.result == Ty::Void };
    body.write(&mut w, func, |w, result, faulted| {
        line!(w, "ret {}", result.unwrap_or(Reg::constant(Ty::I32, faulted.into())));
    });
    w.finish("i32", "ptr %params, ptr %block, ptr noalias %out", &cpu.attributes);
}

/// One level of the instruction set.
struct Cpu {
    suffix: &'static str,
    attributes: String,
    x86: bool,
}

impl Cpu {
    /// `Env::extra`: the `CufBlock`, the `shared_layout`, and `threadIdx`.
    fn env(block: &Reg, layout: &Reg, thread: [Reg; 3]) -> Vec<Reg> {
        [block.clone(), layout.clone()].into_iter().chain(thread).collect()
    }

    fn shared(w: &mut Writer<'_, '_>, env: &Env, entry: usize) -> Reg {
        let base = w.field(&env.extra[0], offset_of!(CufBlock, shared), Ty::Ptr);
        let offset = w.field(&env.extra[1], 8 * entry, Ty::I64);
        w.offset(&base, &offset)
    }
}

impl Machine for Cpu {
    fn extra(&self) -> &'static [Ty] {
        &[Ty::Ptr, Ty::Ptr, Ty::I32, Ty::I32, Ty::I32]
    }

    fn callees(&self) -> (&str, &str) {
        (self.suffix, &self.attributes)
    }

    fn special(&self, w: &mut Writer<'_, '_>, env: &Env, special: Special) -> Reg {
        let (offset, axis) = match special {
            Special::ThreadIdx(axis) => return env.extra[2 + usize::from(axis)].clone(),
            Special::BlockIdx(axis) => (offset_of!(CufBlock, index), axis),
            Special::BlockDim(axis) => (offset_of!(CufBlock, block_dim), axis),
            Special::ClusterDim(axis) => (offset_of!(CufBlock, cluster_dim), axis),
            Special::GridDim(axis) => (offset_of!(CufBlock, grid_dim), axis),
            _ => return Cpu::shared(w, env, shared_globals(w.module.image).count()),
        };
        w.field(&env.extra[0], offset + 4 * usize::from(axis), Ty::I32)
    }

    fn global(&self, w: &mut Writer<'_, '_>, env: &Env, symbol: &Symbol) -> Reg {
        let image = w.module.image;
        match image.globals[symbol].space {
            Space::Table => Reg::named(Ty::Ptr, format!("@{}", mangle(symbol))),
            Space::Shared => Cpu::shared(
                w,
                env,
                shared_globals(image).take_while(|&other| other != symbol).count(),
            ),
            Space::Host | Space::Thread => {
                unreachable!("the verifier keeps host data out of kernels")
            }
            Space::Device | Space::Constant => {
                let index = image.variables().take_while(|&(other, _)| other != symbol).count();
                let table = w.field(&env.extra[0], offset_of!(CufBlock, variables), Ty::Ptr);
                w.field(&table, 8 * index, Ty::Ptr)
            }
        }
    }

    fn device_op(
        &self,
        w: &mut Writer<'_, '_>,
        env: &Env,
        _: Value,
        inst: &Inst,
        args: &[Reg],
    ) -> Reg {
        match inst.op {
            // The threads of a block share one thread of the host.
            Op::Fence(Scope::Block) => line!(w, "fence syncscope(\"singlethread\") seq_cst"),
            Op::Fence(_) => line!(w, "fence seq_cst"),
            Op::Poll => env.poll(w),
            Op::MapShared => return map_shared(w, &env.extra[0], &args[0], &args[1]),
            Op::Timer => return nanoseconds(w),
            Op::Clock => {
                return w.intrinsic(
                    if self.x86 { "readcyclecounter" } else { "readsteadycounter" },
                    &[],
                    Ty::I64,
                    1,
                );
            }
            _ => unreachable!("the verifier keeps `Sync` out of callees"),
        }
        Reg::named(Ty::Void, "")
    }
}

/// The address may be in any block of the cluster.
fn map_shared(w: &mut Writer<'_, '_>, block: &Reg, address: &Reg, rank: &Reg) -> Reg {
    let first = w.field(block, offset_of!(CufBlock, cluster_shared), Ty::Ptr);
    let first = w.convert("ptrtoint", &first, Ty::I64);
    let stride = w.field(block, offset_of!(CufBlock, cluster_stride), Ty::I64);
    let distance = w.binary("sub", address, &first);
    let within = w.binary("urem", &distance, &stride);
    let rank = w.convert("zext", rank, Ty::I64);
    let skipped = w.binary("mul", &rank, &stride);
    let start = w.binary("add", &first, &skipped);
    w.binary("add", &start, &within)
}

/// The time of day, which is what a GPU's timer gives.
fn nanoseconds(w: &mut Writer<'_, '_>) -> Reg {
    w.declare("declare i32 @clock_gettime(i32, ptr)".to_owned());
    let time = w.alloca("[2 x i64]", 8);
    w.def(Ty::I32, 1, format_args!("call i32 @clock_gettime(i32 0, {time})"));
    let [seconds, part] = [0, 8].map(|offset| w.field(&time, offset, Ty::I64));
    let whole = w.binary("mul", &seconds, &seconds.filled(1_000_000_000));
    w.binary("add", &whole, &part)
}
