//! Writes a kernel in the middle of a host function, whose values become parameters as they are needed.

use std::collections::HashMap;

use cuf_ir::{Builder, Cast, Compare, Header, KernelAbi, Layout, Op, Ty, Value};

use super::fold::{Fold, State};
use super::plan::Plan;
use super::twin::Survey;
use super::walk::Body;
use crate::host::Argument;
use crate::place::Place;
use crate::{File, Lowerer};

/// The host's side of the kernel that is being written.
pub(super) struct Launcher {
    pub host: Builder,
    /// What is known of an iteration, once one has been written.
    pub body: Survey,
    /// Whether the arrays taken so far, and the innermost loop, are known to start at 1.
    pub counts_from_one: bool,
    /// The host's value for each parameter.
    args: Vec<Value>,
    /// What the host has computed for the kernel, so that a body written twice adds no parameter.
    computed: HashMap<(Op, Value, Ty), Value>,
}

/// What a kernel does. Its closures may use the host's values only through `take`.
pub(super) struct Work<'w, 'a> {
    pub plan: &'w Plan,
    pub body: Body<'w, 'a>,
    pub folds: &'w [Fold],
    /// What one thread does with the number and the states of a whole block.
    pub sink: &'w dyn Fn(&mut Lowerer<'a>, Value, &[State<'a>]),
}

impl<'a> Lowerer<'a> {
    /// Writes a kernel and its twin for the CPU, and launches them.
    pub(super) fn outline(&mut self, work: &Work<'_, 'a>, stream: Value) {
        let (mut unit, options) = self.loops.device.take().expect("only host code launches");
        let (owner, mut loc) = (&self.procedure.signature.name, self.b.loc);
        if let Some(file) = self.unit.files.get(loc.file as usize) {
            loc.file = unit.file_number(file);
        }
        let number = unit.functions.len();
        let header = Header {
            symbol: format!("{}.loop.{number}", crate::symbol(owner)).into(),
            name: format!("{}_{}", cuf_sema::short_name(owner), loc.line),
            loc,
            kernel: Some(KernelAbi {
                has_one_block: work.plan.has_one_block,
                ..KernelAbi::default()
            }),
            ..Header::default()
        };
        let mut kernel = Lowerer::new(File { options, ..self.file }, self.procedure, false);
        kernel.unit = unit;
        kernel.loops.launcher = Some(Box::new(Launcher {
            host: std::mem::replace(&mut self.b, Builder::new(Header::default())),
            body: Survey::default(),
            counts_from_one: true,
            args: Vec::new(),
            computed: HashMap::new(),
        }));
        let mut header = kernel.write_kernel(header, |l| l.run_block(work));
        if !kernel.launcher().body.knows_thread {
            let mut twin = Header { symbol: cuf_ir::twin_of(&header.symbol), ..header.clone() };
            twin.kernel.get_or_insert_default().is_twin = true;
            twin = kernel.write_kernel(twin, |l| l.run_part(work));
            // The two take the same parameters.
            let abi = twin.kernel.map(|abi| KernelAbi { is_twin: false, ..abi });
            header = Header { params: twin.params, kernel: abi, ..header };
            kernel.unit.functions[number].header = header.clone();
        }
        kernel.define_helpers();

        let Launcher { host, body, args, .. } =
            *kernel.loops.launcher.take().expect("it was set above");
        (self.b, self.loops.device) = (host, Some((kernel.unit, options)));
        let parts = self.useful_parts(work, &body);
        let chevrons = self.chevrons(work.plan, stream, parts);
        let table = self.b.emit(Op::Global(cuf_ir::kernel_table(&header.symbol)), &[], Ty::Ptr);
        self.launch(table, &header, &chevrons, &[Argument { params: args, loan: None }]);
    }

    /// Gives the header again, with the parameters that `write` has added.
    fn write_kernel(&mut self, header: Header, write: impl FnOnce(&mut Self)) -> Header {
        self.start(header);
        let end = self.b.block(&[]);
        self.end = Some(self.target(end));
        self.scoped(write);
        self.fall_into(end);
        let header = self.b.func().header.clone();
        self.finish(None);
        header
    }

    pub(super) fn launcher(&mut self) -> &mut Launcher {
        self.loops.launcher.as_mut().expect("a kernel is being written")
    }

    /// A value of the host's, as the kernel has it.
    pub(super) fn take(&mut self, value: Value) -> Value {
        let Launcher { host, args, .. } = self.launcher();
        let (ty, taken) = (host.ty(value), args.iter().position(|&arg| arg == value));
        match (host.known(value), taken) {
            (Some(bits), _) => self.b.int(ty, bits),
            (None, Some(index)) => self.b.param(index as u32),
            (None, None) if ty == Ty::I1 => {
                let byte = self.take_as(Cast::Unsigned, value, Ty::I8);
                self.b.compare_const(Compare::Ne, byte, 0)
            }
            (None, None) => self.add_param(value, ty, None),
        }
    }

    /// The same, of an integer that the host first converts.
    pub(super) fn take_as(&mut self, cast: Cast, value: Value, ty: Ty) -> Value {
        self.take_result(Op::Cast(cast), value, ty)
    }

    /// The same, of what the host first computes from it.
    pub(super) fn take_result(&mut self, op: Op, value: Value, ty: Ty) -> Value {
        let Launcher { host, computed, .. } = self.launcher();
        let entry = computed.entry((op.clone(), value, ty));
        let result = *entry.or_insert_with(|| host.emit(op, &[value], ty));
        self.take(result)
    }

    /// The address of a copy of the bytes at an address of the host's.
    pub(super) fn take_bytes(&mut self, address: Value, layout: Layout) -> Value {
        match self.launcher().args.iter().position(|&arg| arg == address) {
            Some(index) => self.b.param(index as u32),
            None => self.add_param(address, Ty::Ptr, Some(layout)),
        }
    }

    fn add_param(&mut self, value: Value, ty: Ty, copy: Option<Layout>) -> Value {
        self.launcher().args.push(value);
        self.abi().by_value.push(copy);
        let params = &mut self.b.header_mut().params;
        params.push(ty);
        let index = params.len() as u32 - 1;
        self.b.param(index)
    }

    fn abi(&mut self) -> &mut KernelAbi {
        self.b.header_mut().kernel.as_mut().expect("a kernel is being written")
    }

    /// Memory that the device can reach. `overlaps` says that the kernel may also reach it another way.
    pub(super) fn take_place(&mut self, place: &Place<'a>, overlaps: bool) -> Place<'a> {
        let taken = place.map(&mut |value| self.take(value));
        let from_one = taken.dims.first().is_none_or(|dim| self.b.known(dim.lower) == Some(1));
        self.launcher().counts_from_one &= from_one;
        let param = |l: &Self, value: Value| match l.b.func()[value].op {
            Op::Param(index) => Some(index),
            _ => None,
        };
        if let Some(stride) = taken.dims.first().and_then(|dim| param(self, dim.stride))
            && self.abi().unit_strides.iter().all(|&(other, _)| other != stride)
        {
            let unit = self.types.layout(&place.ty).size as i64;
            self.abi().unit_strides.push((stride, unit));
        }
        if let Some(address) = param(self, taken.address).filter(|_| overlaps)
            && !self.abi().overlapping.contains(&address)
        {
            self.abi().overlapping.push(address);
        }
        taken
    }
}
