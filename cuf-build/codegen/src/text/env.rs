//! What a function knows of its launch, and how it records a fault.

use std::mem::offset_of;

use cuf_abi::{CUF_FAULT_VALUES, CufHeader, CufRecord};
use cuf_ir::{Kernel, Ty};

use super::writer::Var;
use super::{Reg, Writer, line};

/// The values that every call passes on. LLVM drops those that a callee does not use.
#[derive(Clone)]
pub(crate) struct Env {
    pub record: Reg,
    pub origin: Reg,
    pub log: Reg,
    pub grid_barrier: Reg,
    pub shared_bytes: Reg,
    pub stack_bytes: Reg,
    pub stack_base: Reg,
    /// What only one kind of device needs.
    pub extra: Vec<Reg>,
}

impl Env {
    /// That of a kernel, from its `CufHeader`.
    pub fn from_header(w: &mut Writer<'_, '_>, header: &Reg) -> Env {
        Env {
            record: w.field(header, offset_of!(CufHeader, record), Ty::Ptr),
            origin: w.field(header, offset_of!(CufHeader, origin), Ty::I64),
            log: w.field(header, offset_of!(CufHeader, log), Ty::Ptr),
            grid_barrier: w.field(header, offset_of!(CufHeader, grid_barrier), Ty::Ptr),
            shared_bytes: w.field(header, offset_of!(CufHeader, shared_bytes), Ty::I32),
            stack_bytes: w.field(header, offset_of!(CufHeader, stack_bytes), Ty::I32),
            stack_base: Reg::constant(Ty::Ptr, 0),
            extra: Vec::new(),
        }
    }

    /// That of a callee, as its parameters.
    pub fn params(extra: &[Ty]) -> Env {
        Env {
            record: Reg::named(Ty::Ptr, "%record"),
            origin: Reg::named(Ty::I64, "%origin"),
            log: Reg::named(Ty::Ptr, "%log"),
            grid_barrier: Reg::constant(Ty::Ptr, 0),
            shared_bytes: Reg::named(Ty::I32, "%shared_bytes"),
            stack_bytes: Reg::named(Ty::I32, "%stack_bytes"),
            stack_base: Reg::named(Ty::Ptr, "%stack_base"),
            extra: extra
                .iter()
                .enumerate()
                .map(|(i, &ty)| Reg::named(ty, format!("%extra{i}")))
                .collect(),
        }
    }

    pub fn regs(&self) -> impl Iterator<Item = &Reg> {
        // Only kernels wait for other threads.
        let Env {
            record,
            origin,
            log,
            grid_barrier: _,
            shared_bytes,
            stack_bytes,
            stack_base,
            extra,
        } = self;
        [record, origin, log, shared_bytes, stack_bytes, stack_base].into_iter().chain(extra)
    }

    /// A kernel's parameters, from where the runtime packed them.
    pub fn unpack(w: &mut Writer<'_, '_>, kernel: &Kernel, packed: &Reg) -> Vec<Reg> {
        let places = kernel.packed_params().0.into_iter().skip(1).zip(&kernel.abi.by_value);
        let unpack = |(&ty, (offset, copy)): (&Ty, (u64, &Option<_>))| match copy {
            Some(_) => w.at(packed, offset as usize),
            None => w.field(packed, offset as usize, ty),
        };
        kernel.header().params.iter().zip(places).map(unpack).collect()
    }

    /// Leaves for the label `abandon` if any thread has recorded a fault.
    pub fn poll(&self, w: &mut Writer<'_, '_>) {
        let state = w.at(&self.record, offset_of!(CufRecord, state));
        let state = w.def(Ty::I32, 1, format_args!("load volatile i32, {state}, align 4"));
        let clear = w.compare("icmp eq", &state, &state.filled(0));
        w.unless(&clear, |w, _| w.goto("abandon"));
    }
}

/// The one block of a function that records a fault, so that a check costs only a branch.
pub(crate) struct Fault {
    site: Var,
    values: Vec<Var>,
}

impl Fault {
    pub fn new(w: &mut Writer<'_, '_>) -> Fault {
        Fault {
            site: w.var(Ty::I32, 1),
            values: (0..CUF_FAULT_VALUES).map(|_| w.var(Ty::I64, 1)).collect(),
        }
    }

    /// Ends the current block by faulting.
    pub fn raise(&self, w: &mut Writer<'_, '_>, site: usize, values: &[Reg]) {
        // A GPU's moves for a block with nothing in it would be made before the branch, by every thread.
        let number = match w.module.gpu {
            true => w.ptx(&format!("mov.u32 $0, {site};"), &[], Ty::I32, true),
            false => Reg::constant(Ty::I32, site as i64),
        };
        w.set(&self.site, &number);
        let zero = Reg::constant(Ty::I64, 0);
        for (index, var) in self.values.iter().enumerate() {
            w.set(var, values.get(index).unwrap_or(&zero));
        }
        w.goto("fault");
    }

    /// Writes that block, and starts the block `abandon` that follows it. `place` gives `threadIdx`
    /// and then `blockIdx`, from 0.
    pub fn finish(
        &self,
        w: &mut Writer<'_, '_>,
        env: &Env,
        place: impl FnOnce(&mut Writer<'_, '_>) -> Vec<Reg>,
    ) {
        w.label("fault");
        let state = w.at(&env.record, offset_of!(CufRecord, state));
        let scope = w.atomic_scope();
        line!(w, "%claimed = atomicrmw xchg {state}, i32 1 {scope}, align 4");
        let first =
            w.compare("icmp eq", &Reg::named(Ty::I32, "%claimed"), &Reg::constant(Ty::I32, 0));
        w.branch(&first, "fault.record", "abandon");
        w.label("fault.record");
        let site = w.get(&self.site);
        w.set_field(&env.record, offset_of!(CufRecord, site), &site);
        w.set_field(&env.record, offset_of!(CufRecord, origin), &env.origin);
        for (index, var) in self.values.iter().enumerate() {
            let value = w.get(var);
            w.set_field(&env.record, offset_of!(CufRecord, values) + 8 * index, &value);
        }
        let offsets = [offset_of!(CufRecord, thread), offset_of!(CufRecord, block)]
            .map(|at| [at, at + 4, at + 8]);
        for (index, offset) in place(w).iter().zip(offsets.into_iter().flatten()) {
            let index = w.binary("add", index, &index.filled(1));
            w.set_field(&env.record, offset, &index);
        }
        w.goto("abandon");
        w.label("abandon");
    }
}
