//! Writes an image for NVPTX, and compiles it to PTX.

use std::collections::BTreeSet;
use std::fmt::Write;

use cuf_abi::CufHeader;
use cuf_ir::*;

use crate::llvm::Job;
use crate::text::{self, Body, Debug, Env, Machine, Module, Reg, Sites, Writer, line, mangle};
use crate::{Error, Llvm, Options, Ptx};

const TRIPLE: &str = "nvptx64-nvidia-cuda";

/// Each architecture, and the PTX version that we write for it, times ten: the lowest that has it,
/// but no lower than what every CUDA 12 driver reads.
pub(crate) const ISA: &[(u32, u32)] =
    &[(70, 80), (75, 80), (80, 80), (86, 80), (87, 80), (89, 80), (90, 80), (100, 86), (120, 87)];

/// A thread that spins reads the fault record, which is across the bus, once in this many passes.
const POLL_PERIOD: i64 = 64;

/// Every assumed-size and automatic shared array is in this one symbol: LLVM would take two
/// symbols not to overlap.
const DYNAMIC_SHARED: &str = "cuf$$shared";

pub(crate) fn entry_name(kernel: &Kernel, proved: bool) -> String {
    mangle(&kernel.header().symbol) + if proved { "$proved" } else { "" }
}

pub(crate) fn write(image: &Image, options: &Options, sites: &mut Sites) -> String {
    // `LineTablesOnly` would mark the PTX as a debug build, which ptxas refuses to optimize.
    let debug = Debug::with_lines("DebugDirectivesOnly", &image.files, None);
    let mut module = Module::new(image, TRIPLE, options.checked, debug, sites);
    module.renamed =
        image.variables().map(|(it, _)| (it, options.prefixes.variable_name(it))).collect();
    _ = writeln!(
        module.text,
        "@{DYNAMIC_SHARED} = external addrspace(3) global [0 x i8], align 16"
    );
    const SET_BY_HOST: &str = "addrspace(4) externally_initialized global";
    for (symbol, global) in &image.globals {
        match global.space {
            Space::Device => {
                _ = writeln!(
                    module.text,
                    "@{} = {SET_BY_HOST} ptr addrspace(1) null, align 8",
                    module.renamed[symbol]
                )
            }
            Space::Constant => module.global(symbol, global, SET_BY_HOST, "zeroinitializer"),
            Space::Shared => module.global(symbol, global, "internal addrspace(3) global", "undef"),
            Space::Table => module.table(symbol, global, 1),
            Space::Host | Space::Thread => {
                unreachable!("the verifier keeps host data out of kernels")
            }
        }
    }
    for (func, effects) in image.functions.values() {
        text::callee(&mut module, &Gpu::default(), func, effects);
    }
    let mut annotations = Vec::new();
    for kernel in image.kernels.iter().filter(|kernel| !kernel.abi.is_twin) {
        for proved in [None].into_iter().chain(kernel.proved.iter().map(Some)) {
            let name = entry_name(kernel, proved.is_some());
            write_kernel(&mut module, kernel, proved, &name);
            let bounds =
                ["maxntidx", "minctasm", "maxclusterrank"].iter().zip(&kernel.abi.launch_bounds);
            let cluster = ["cluster_dim_x", "cluster_dim_y", "cluster_dim_z"]
                .iter()
                .zip(kernel.abi.cluster.iter().flatten());
            // PTX takes a limit on a cluster's size only where its size is not given.
            for (key, value) in
                bounds.take(if kernel.abi.cluster.is_some() { 2 } else { 3 }).chain(cluster)
            {
                annotations.push(format!(
                    "!{}",
                    module.debug.node(format!("!{{ptr @{name}, !\"{key}\", i32 {value}}}"))
                ));
            }
        }
    }
    _ = writeln!(module.text, "\n!nvvm.annotations = !{{{}}}", annotations.join(", "));
    module.finish()
}

fn write_kernel(module: &mut Module<'_>, kernel: &Kernel, proved: Option<&Proved>, name: &str) {
    let (func, effects) =
        (proved.map_or(&kernel.general, |proved| &proved.kernel), &kernel.effects);
    let by_value =
        |layout: Layout| format!("ptr byval([{} x i8]) align {}", layout.size.max(1), layout.align);
    let header =
        Layout { size: size_of::<CufHeader>() as u64, align: align_of::<CufHeader>() as u64 };
    let mut declared = format!("{} %header", by_value(header));
    let mut params = Vec::new();
    for (index, &ty) in (0..).zip(&func.header.params) {
        let copy = kernel.abi.by_value.get(index as usize).unwrap_or(&None);
        let may_overlap = kernel.abi.overlapping.contains(&index)
            || index as usize >= kernel.header().params.len();
        let param = Reg::named(ty, format!("%p{index}"));
        // The borrow rules and Fortran's keep arguments apart. But `noalias` also says that no other thread
        // writes, so that LLVM would drop a reload after a barrier.
        let ty = match copy {
            Some(layout) => by_value(*layout),
            None if ty != Ty::Ptr || may_overlap => param.llvm_type(),
            None if !effects.written_params.contains(&index) => "ptr noalias readonly".to_owned(),
            None if !effects.shares => "ptr noalias".to_owned(),
            None => param.llvm_type(),
        };
        let align = proved.and_then(|proved| proved.aligned.get(&index));
        let align = align.map(|bytes| format!(" align {bytes}")).unwrap_or_default();
        _ = write!(declared, ", {ty}{align} {}", param.name);
        params.push(param);
    }
    let mut w = Writer::new(module, name, &func.header);
    let mut env = Env::from_header(&mut w, &Reg::named(Ty::Ptr, "%header"));
    let uses_scratch = |inst: &Inst| match &inst.op {
        Op::Call(symbol) => w.module.image.functions[symbol].1.uses_scratch,
        op => *op == Op::Special(Special::StackBase),
    };
    if func.insts.iter().any(uses_scratch) {
        env.stack_base =
            w.def(Ty::Ptr, 1, format_args!("alloca i8, {}, align 16", env.stack_bytes));
    }
    let machine = Gpu { whole_warp: lanes::whole_warp_ops(func) };
    Body { machine: &machine, env: &env, params: &params, faults: effects.faults }.write(
        &mut w,
        func,
        |w, _, _| line!(w, "ret void"),
    );
    w.finish("ptx_kernel void", &declared, machine.callees().1);
}

pub(crate) fn compile(
    llvm: &Llvm,
    text: &str,
    needs: cuf_ir::Needs,
    has_cluster: bool,
    archs: &[u32],
) -> Result<Vec<Ptx>, Error> {
    // For an older target LLVM drops `cluster_dims` without a word.
    let oldest = if needs.clusters { 90 } else { 70 };
    let targets =
        ISA.iter().filter(|&&(arch, _)| arch == oldest || (arch > oldest && archs.contains(&arch)));
    let compile = |&(arch, isa): &(u32, u32)| {
        let isa = isa.max(if needs.large_params { 81 } else { 0 });
        let [version, ..] = llvm.version();
        // LLVM learnt of `cluster_dims` and of the architectures after sm_90 in version 20.
        if version < 20 && (arch > 90 || has_cluster) {
            let what = if arch > 90 { format!("sm_{arch}") } else { "`cluster_dims`".to_owned() };
            return Err(Error::Toolchain(format!(
                "{what} needs LLVM 20 or later, and this Rust has LLVM {version}"
            )));
        }
        let (cpu, features) = (&format!("sm_{arch}"), &format!("+ptx{isa}"));
        let bytes = llvm.compile(&Job {
            text,
            triple: TRIPLE,
            cpu,
            features,
            passes: Some(c"default<O3>"),
            pack_scalars: false,
            object: false,
        })?;
        // PTX 8.7 came with CUDA 12.8, and 8.6 with a 12.7 that had only a driver.
        let driver = 12000 + 10 * if isa >= 86 { isa - 79 } else { isa - 80 };
        Ok(Ptx { arch, driver, text: String::from_utf8_lossy(&bytes).into_owned() })
    };
    targets.map(compile).collect()
}

#[derive(Default)]
struct Gpu {
    whole_warp: BTreeSet<Value>,
}

impl Machine for Gpu {
    fn extra(&self) -> &'static [Ty] {
        &[]
    }

    fn callees(&self) -> (&str, &str) {
        // Without `convergent`, LLVM may copy a barrier onto paths that different threads take.
        ("", "convergent")
    }

    fn special(&self, w: &mut Writer<'_, '_>, _: &Env, special: Special) -> Reg {
        let (name, axis) = match special {
            Special::ThreadIdx(axis) => ("tid", axis),
            Special::BlockIdx(axis) => ("ctaid", axis),
            Special::BlockDim(axis) => ("ntid", axis),
            Special::ClusterDim(axis) => ("cluster.nctaid", axis),
            Special::GridDim(axis) => ("nctaid", axis),
            _ => return generic(w, 3, &format!("@{DYNAMIC_SHARED}")),
        };
        w.intrinsic(
            &format!("nvvm.read.ptx.sreg.{name}.{}", ["x", "y", "z"][usize::from(axis)]),
            &[],
            Ty::I32,
            1,
        )
    }

    fn global(&self, w: &mut Writer<'_, '_>, _: &Env, symbol: &Symbol) -> Reg {
        let name = format!("@{}", w.module.name(symbol));
        match w.module.image.globals[symbol].space {
            Space::Device => {
                let address = w.def(
                    Ty::Ptr,
                    1,
                    format_args!("load ptr addrspace(1), ptr addrspace(4) {name}, align 8"),
                );
                generic(w, 1, &address.name)
            }
            Space::Table => generic(w, 1, &name),
            Space::Shared => generic(w, 3, &name),
            Space::Constant => generic(w, 4, &name),
            Space::Host | Space::Thread => {
                unreachable!("the verifier keeps host data out of kernels")
            }
        }
    }

    fn device_op(
        &self,
        w: &mut Writer<'_, '_>,
        env: &Env,
        value: Value,
        inst: &Inst,
        args: &[Reg],
    ) -> Reg {
        match inst.op {
            Op::Sync(sync) if sync.is_warp() => {
                let mask = match args[0].name.as_str() {
                    "0" if self.whole_warp.contains(&value) => Reg::constant(Ty::I32, -1),
                    "0" => nvvm(w, "activemask", &[], Ty::I32),
                    _ => args[0].clone(),
                };
                warp_op(w, sync, &mask, &args[1..])
            }
            // These release and acquire, and do not ask that a warp arrive in step.
            Op::Sync(Sync::Cluster) => {
                nvvm(w, "barrier.cluster.arrive", &[], Ty::Void);
                nvvm(w, "barrier.cluster.wait", &[], Ty::Void)
            }
            // As an integer, the result may be the address of anything that has escaped.
            Op::MapShared => w.ptx("mapa.u64 $0, $1, $2;", &[&args[0], &args[1]], Ty::I64, false),
            Op::Sync(Sync::Barrier) => nvvm(w, "barrier0", &[], Ty::Void),
            Op::Sync(sync) => {
                let name = match sync {
                    Sync::BarrierAnd => "barrier0.and",
                    Sync::BarrierOr => "barrier0.or",
                    _ => "barrier0.popc",
                };
                let predicate = w.convert("zext", &args[0], Ty::I32);
                nvvm(w, name, &[&predicate], Ty::I32)
            }
            Op::Fence(Scope::Block) => nvvm(w, "membar.cta", &[], Ty::Void),
            Op::Fence(Scope::Device) => nvvm(w, "membar.gl", &[], Ty::Void),
            Op::Fence(Scope::System) => nvvm(w, "membar.sys", &[], Ty::Void),
            Op::Timer => w.ptx("mov.u64 $0, %globaltimer;", &[], Ty::I64, true),
            Op::Clock => nvvm(w, "read.ptx.sreg.clock64", &[], Ty::I64),
            _ => {
                let counter = w.counter();
                let passes = w.get(&counter);
                let passes = w.binary("add", &passes, &passes.filled(1));
                w.set(&counter, &passes);
                let phase = w.binary("and", &passes, &passes.filled(POLL_PERIOD - 1));
                let skip = w.compare("icmp ne", &phase, &phase.filled(0));
                w.unless(&skip, |w, after| {
                    env.poll(w);
                    w.goto(after);
                });
                passes
            }
        }
    }
}

fn warp_op(w: &mut Writer<'_, '_>, sync: Sync, mask: &Reg, args: &[Reg]) -> Reg {
    match (sync, args) {
        (Sync::ActiveMask, _) => {
            nvvm(w, "vote.ballot.sync", &[mask, &Reg::constant(Ty::I1, 1)], Ty::I32)
        }
        (Sync::Ballot, [predicate]) => nvvm(w, "vote.ballot.sync", &[mask, predicate], Ty::I32),
        (Sync::All | Sync::Any, [predicate]) => {
            let vote = nvvm(
                w,
                if sync == Sync::All { "vote.all.sync" } else { "vote.any.sync" },
                &[mask, predicate],
                Ty::I1,
            );
            w.convert("zext", &vote, Ty::I32)
        }
        (Sync::MatchAny, [value]) => {
            nvvm(w, &format!("match.any.sync.{}", value.ty), &[mask, value], Ty::I32)
        }
        (Sync::MatchAll, [value]) => {
            let name = format!("@llvm.nvvm.match.all.sync.{}p", value.ty);
            w.declare(format!("declare {{ i32, i1 }} {name}(i32, {})", value.ty));
            let pair =
                w.def(Ty::I32, 1, format_args!("call {{ i32, i1 }} {name}({mask}, {value})"));
            w.def(Ty::I32, 1, format_args!("extractvalue {{ i32, i1 }} {}, 0", pair.name))
        }
        (Sync::Shuffle(mode), [value, lane, clamp]) => {
            let mode = match mode {
                Shuffle::Index => "idx",
                Shuffle::Up => "up",
                Shuffle::Down => "down",
                Shuffle::Xor => "bfly",
            };
            let shuffle = |w: &mut Writer<'_, '_>, half: &Reg| {
                let half = w.resize("zext", half, Ty::I32);
                let moved =
                    nvvm(w, &format!("shfl.sync.{mode}.i32"), &[mask, &half, lane, clamp], Ty::I32);
                w.resize("zext", &moved, value.ty)
            };
            let low = shuffle(w, value);
            if value.ty == Ty::I32 {
                return low;
            }
            let high = w.binary("lshr", value, &value.filled(32));
            let high = shuffle(w, &high);
            let high = w.binary("shl", &high, &value.filled(32));
            w.binary("or", &high, &low)
        }
        _ => nvvm(w, "bar.warp.sync", &[mask], Ty::Void),
    }
}

fn nvvm(w: &mut Writer<'_, '_>, name: &str, args: &[&Reg], ty: Ty) -> Reg {
    w.intrinsic(&format!("nvvm.{name}"), args, ty, 1)
}

/// An address in one space as a generic one. LLVM infers the space again wherever it can.
fn generic(w: &mut Writer<'_, '_>, space: u32, address: &str) -> Reg {
    w.def(Ty::Ptr, 1, format_args!("addrspacecast ptr addrspace({space}) {address} to ptr"))
}
