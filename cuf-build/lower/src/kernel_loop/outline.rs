//! Writes a kernel in the middle of a host function, whose values become parameters as they are needed.

use cuf_ir::{Builder, Cast, Compare, Header, KernelAbi, Layout, Op, Ty, Value};

use crate::host::{Argument, Chevrons};
use crate::place::Place;
use crate::{File, Lowerer};

/// The host's side of the kernel that is being written.
pub(super) struct Launcher {
    pub host: Builder,
    /// The host's value for each parameter.
    args: Vec<Value>,
}

impl<'a> Lowerer<'a> {
    /// Launches the kernel that `write` writes. That may use the host's values only through `take`.
    pub(super) fn outline(&mut self, chevrons: &Chevrons, write: impl FnOnce(&mut Self)) {
        let (mut unit, options) = self.loops.device.take().expect("only host code launches");
        let (owner, mut loc) = (&self.procedure.signature.name, self.b.loc);
        if let Some(file) = self.unit.files.get(loc.file as usize) {
            loc.file = unit.file_number(file);
        }
        let header = Header {
            symbol: format!("{}.loop.{}", crate::symbol(owner), unit.functions.len()).into(),
            name: format!("{}_{}", cuf_sema::short_name(owner), loc.line),
            loc,
            kernel: Some(KernelAbi::default()),
            ..Header::default()
        };
        let mut kernel = Lowerer::new(File { options, ..self.file }, self.procedure, false);
        kernel.unit = unit;
        kernel.start(header);
        let host = std::mem::replace(&mut self.b, Builder::new(Header::default()));
        kernel.loops.launcher = Some(Box::new(Launcher { host, args: Vec::new() }));
        let end = kernel.b.block(&[]);
        kernel.end = Some(kernel.target(end));
        kernel.scoped(write);
        kernel.fall_into(end);
        let header = kernel.b.func().header.clone();
        kernel.finish(None);
        kernel.define_helpers();

        let Launcher { host, args } = *kernel.loops.launcher.take().expect("it was set above");
        (self.b, self.loops.device) = (host, Some((kernel.unit, options)));
        let table = self.b.emit(Op::Global(cuf_ir::kernel_table(&header.symbol)), &[], Ty::Ptr);
        self.launch(table, &header, chevrons, &[Argument { params: args, loan: None }]);
    }

    pub(super) fn launcher(&mut self) -> &mut Launcher {
        self.loops.launcher.as_mut().expect("a kernel is being written")
    }

    /// A value of the host's, as the kernel has it.
    pub(super) fn take(&mut self, value: Value) -> Value {
        let Launcher { host, args } = self.launcher();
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
        let converted = self.launcher().host.cast(cast, value, ty);
        self.take(converted)
    }

    /// The address of a copy of the bytes at an address of the host's.
    pub(super) fn take_bytes(&mut self, address: Value, layout: Layout) -> Value {
        self.add_param(address, Ty::Ptr, Some(layout))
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
        if let Some(address) = param(self, taken.address).filter(|_| overlaps) {
            self.abi().overlapping.push(address);
        }
        taken
    }
}
