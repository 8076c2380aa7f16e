//! Launches: packs a kernel's parameters on the host's stack, as `CufHeader` lists them.
//!
//! No kernel gets a descriptor that it cannot read, or that dies before it runs. An assumed-shape argument
//! has none: its address, extents and strides go by value, and the driver copies them. What must have an
//! address is a `CufLoan`, which the runtime copies into memory from the descriptor allocator.

use std::mem::offset_of;

use cuf_abi::*;
use cuf_ir::{Binary, Cast, FaultKind, Layout, Ty, Value};
use cuf_sema::typed::{Dummy, ExprId, Intent, Launch, Passing, Type, descriptor_bytes};

use crate::Lowerer;
use crate::call::Actual;
use crate::place::Place;
use crate::procedure::Part;

/// The functions that give and take back the memory of loans, unless the options name others.
const DESCRIPTOR_ALLOCATOR: [&str; 2] =
    ["cuf_cuda_descriptor_allocate", "cuf_cuda_descriptor_free"];

/// What stands between the chevrons, as `I64`s.
pub(crate) struct Chevrons {
    /// Nothing for `*`.
    pub grid: Option<[Value; 3]>,
    pub block: [Value; 3],
    pub shared_bytes: Value,
    pub stream: Value,
    /// Whether a failure is a fault, and not the last error.
    pub must_start: bool,
    /// For a kernel with a twin, the most parts that its work is worth dividing into.
    pub parts: Value,
}

/// One argument of a kernel.
pub(crate) struct Argument {
    /// Its parameters. A complex number or a structure that goes by value is its address here.
    pub params: Vec<Value>,
    /// The bytes at the first parameter that must be lent, and as what.
    pub loan: Option<(Value, CufLoanKind)>,
}

impl<'a> Lowerer<'a> {
    pub fn launch_statement(&mut self, launch: &'a Launch) {
        let Launch { call, grid, block, shared_bytes, stream } = launch;
        let chevrons = Chevrons {
            grid: grid.map(|grid| self.dim3(grid)),
            block: self.dim3(*block),
            shared_bytes: match shared_bytes {
                Some(bytes) => self.long(*bytes),
                None => self.b.long(0),
            },
            stream: self.stream(*stream),
            must_start: false,
            parts: self.b.long(0),
        };
        let pairs = call.args.iter().zip(&call.callee.dummies);
        let arguments: Vec<_> =
            pairs.map(|(&arg, dummy)| self.kernel_argument(arg, dummy)).collect();
        let kernel = match self.dispatch(call, &[]) {
            Some((kernel, _)) => kernel,
            None => self.procedure_address(&call.callee).one(),
        };
        self.launch(kernel, &self.types.header(&call.callee, Part::Body), &chevrons, &arguments);
    }

    /// Launches the kernel whose `CufKernel` is at an address.
    pub fn launch(
        &mut self,
        kernel: Value,
        header: &cuf_ir::Header,
        chevrons: &Chevrons,
        arguments: &[Argument],
    ) {
        let abi = header.kernel.as_ref().expect("only a kernel is launched");
        let (offsets, bytes) = abi.pack(&header.params);
        let packed = self.b.slot(Layout { size: bytes.next_multiple_of(16), align: 16 });
        let params: Vec<_> =
            arguments.iter().flat_map(|argument| &argument.params).copied().collect();
        for ((&param, &offset), copy) in params.iter().zip(&offsets[1..]).zip(&abi.by_value) {
            match copy {
                Some(layout) => {
                    let (to, size) =
                        (self.b.field(packed, offset), self.b.long(layout.size as i64));
                    self.copy_bytes(to, param, size, layout.align);
                }
                None => self.put(packed, offset, param),
            }
        }
        let mut flags = if chevrons.grid.is_none() { CUF_LAUNCH_RESIDENT } else { 0 };
        flags |= if chevrons.must_start { CUF_LAUNCH_MUST_START } else { 0 };
        let unit_strides = abi.has_unit_strides(&mut self.b, &params);
        let choices =
            [flags | CUF_LAUNCH_UNIT_STRIDES, flags].map(|flags| self.b.long(flags.into()));
        let flags = self.b.select(unit_strides, choices[0], choices[1]);

        let launch = self.b.slot(Layout { size: size_of::<CufLaunch>() as u64, align: 8 });
        let grid = chevrons.grid.unwrap_or(chevrons.block);
        for (offset, extents) in
            [(offset_of!(CufLaunch, grid), grid), (offset_of!(CufLaunch, block), chevrons.block)]
        {
            (0..)
                .zip(extents)
                .for_each(|(axis, extent)| self.put(launch, offset as u64 + 8 * axis, extent));
        }
        let bytes = self.b.long(bytes as i64);
        self.put_all(
            launch,
            [
                (offset_of!(CufLaunch, shared_bytes), chevrons.shared_bytes),
                (offset_of!(CufLaunch, stream), chevrons.stream),
                (offset_of!(CufLaunch, flags), flags),
                (offset_of!(CufLaunch, parts), chevrons.parts),
                (offset_of!(CufLaunch, params), packed),
                (offset_of!(CufLaunch, param_bytes), bytes),
            ],
        );
        let firsts = abi.arguments.iter().map(|&first| offsets[first as usize + 1]);
        let loans =
            firsts.zip(arguments).filter_map(|(offset, argument)| Some((offset, argument.loan?)));
        self.lend(launch, &loans.collect::<Vec<_>>());
        self.fallible("cuf_cuda_launch", &[kernel, launch], Ty::Void);
    }

    /// Lists the loans in a `CufLaunch`, each with the offset of its parameter.
    fn lend(&mut self, launch: Value, loans: &[(u64, (Value, CufLoanKind))]) {
        let each = size_of::<CufLoan>() as u64;
        let mut values = [self.b.int(Ty::Ptr, 0); 3];
        if !loans.is_empty() {
            let [allocate, free] =
                self.file.options.descriptor_allocator.unwrap_or(DESCRIPTOR_ALLOCATOR);
            let list = self.b.slot(Layout { size: each * loans.len() as u64, align: 8 });
            values = [list, self.foreign(allocate), self.foreign(free)];
        }
        for (index, &(offset, (bytes, kind))) in (0..).zip(loans) {
            let loan = self.b.field(values[0], each * index);
            let [offset, kind] = [offset as i64, kind.into()].map(|value| self.b.long(value));
            self.put_all(
                loan,
                [
                    (offset_of!(CufLoan, offset), offset),
                    (offset_of!(CufLoan, bytes), bytes),
                    (offset_of!(CufLoan, kind), kind),
                ],
            );
        }
        let count = self.b.long(loans.len() as i64);
        self.put_all(
            launch,
            [
                (offset_of!(CufLaunch, loans), values[0]),
                (offset_of!(CufLaunch, loan_count), count),
                (offset_of!(CufLaunch, allocate), values[1]),
                (offset_of!(CufLaunch, free), values[2]),
            ],
        );
    }

    fn put_all(&mut self, address: Value, fields: impl IntoIterator<Item = (usize, Value)>) {
        fields.into_iter().for_each(|(offset, value)| self.put(address, offset as u64, value));
    }

    /// The extents that an integer or a `dim3` gives.
    fn dim3(&mut self, id: ExprId) -> [Value; 3] {
        if let Type::Integer(_) = self.body.exprs[id].ty {
            return [self.long(id), self.b.long(1), self.b.long(1)];
        }
        let whole = self.place(id);
        [0, 1, 2].map(|axis| {
            let part = self.component(whole.clone(), axis);
            let extent = self.load(&part).one();
            self.b.cast(Cast::Signed, extent, Ty::I64)
        })
    }

    pub fn kernel_argument(&mut self, arg: Option<ExprId>, dummy: &Dummy) -> Argument {
        let plain = |params| Argument { params, loan: None };
        if let (Some(id), Passing::Deferred(deferred)) = (arg, dummy.passing) {
            let bytes = self.b.long(descriptor_bytes(&dummy.ty, deferred.rank.into()) as i64);
            let Actual::Described(address, present) =
                self.whole_actual(Some(id), dummy, &mut Vec::new())
            else {
                unreachable!("such a dummy takes a descriptor")
            };
            return Argument {
                params: vec![self.or_null(address, present)],
                loan: Some((bytes, CUF_LOAN_DESCRIPTOR)),
            };
        }
        let (id, place, present, left) = match (arg, dummy.passing) {
            (Some(id), Passing::Sequence { .. }) if self.body.exprs[id].shape.is_empty() => {
                let (first, bytes) = self.start_of_sequence(id);
                (id, first, None, Some(bytes))
            }
            _ => match (arg, self.actual(arg, dummy)) {
                (Some(id), Actual::Place(place, present)) if dummy.passing != Passing::Value => {
                    (id, place, present, None)
                }
                // A copy for the call would take the components with it when it ended.
                (_, Actual::Place(place, None)) if self.types.owns(&dummy.ty) => {
                    let present = dummy.optional.then(|| self.b.int(Ty::I8, 1));
                    return plain([place.address].into_iter().chain(present).collect());
                }
                (_, actual) => return plain(self.pass_scalar(actual, dummy)),
            },
        };
        // A dummy may stand for a host variable whatever its attribute, so the runtime decides.
        let lent = self.types.has_device_parts(&dummy.ty);
        if lent || !matches!(dummy.passing, Passing::AssumedShape { contiguous: false, .. }) {
            self.require_contiguous(&place, present, id, dummy);
        }
        let count = self.size(&place);
        let bytes = left.unwrap_or_else(|| self.bytes(&place, count));
        let mut params = vec![self.or_null(place.address, present)];
        match dummy.passing {
            Passing::AssumedShape { .. } => {
                params.extend(place.dims.iter().flat_map(|dim| [dim.extent, dim.stride]))
            }
            // With `ignore_tkr` the actual's elements may have another size.
            Passing::Sequence { .. } => {
                let each = self.types.layout(&dummy.ty).size.max(1);
                params.push(self.b.binary_const(Binary::Div, bytes, each as i64));
            }
            _ => {}
        }
        let kind = if dummy.intent == Some(Intent::In) { CUF_LOAN_READ } else { CUF_LOAN_WRITTEN };
        Argument { params, loan: lent.then_some((bytes, kind)) }
    }

    /// A copy would have to outlive the statement, and be copied back after it.
    fn require_contiguous(
        &mut self,
        place: &Place<'a>,
        present: Option<Value>,
        id: ExprId,
        dummy: &Dummy,
    ) {
        let (mut ok, name) = (self.is_contiguous(place), self.name_of(id));
        if let Some(present) = present {
            let absent = self.b.not(present);
            ok = self.b.binary(Binary::Or, ok, absent);
        }
        let message = format!(
            "`{name}` is not contiguous, but is passed to the kernel's `{}`, which must be",
            dummy.name
        );
        self.require(ok, FaultKind::NotContiguous, &name, &message, &[]);
    }
}
