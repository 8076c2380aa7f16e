//! A device procedure's parameters, prologue and result.
//!
//! Arguments become the parameters that `CufHeader` lists, in kernels and callees alike. A callee
//! has its stack use before them. After them it has the address of a result that is complex or of
//! derived type, the address and length of an array result, or the address of the descriptor of a result
//! that is allocatable or a pointer.

use cuf_ir::{Header, KernelAbi, Symbol, Ty, Value};
use cuf_sema::typed::{Deferred, Dummy, Passing, Procedure, Scope, Signature, Target, Type};

use crate::Lowerer;
use crate::data::{self, Types};

/// Which of a procedure's functions is meant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Body,
    /// Takes the same arguments and then an address, where it stores the extents of the result.
    Shape,
}

/// Whether a caller must ask a function how large its result will be.
pub(crate) fn has_variable_shape(signature: &Signature) -> bool {
    signature.deferred_result.is_none()
        && signature.result.as_ref().is_some_and(|(_, shape)| shape.contains(&None))
}

/// The parameters that an argument becomes.
pub(crate) fn params(dummy: &Dummy) -> Vec<Ty> {
    match dummy.passing {
        Passing::Value => {
            let value =
                if data::is_aggregate(&dummy.ty) { Ty::Ptr } else { data::stored(&dummy.ty) };
            [value].into_iter().chain(dummy.optional.then_some(Ty::I8)).collect()
        }
        Passing::Reference | Passing::Deferred(_) => vec![Ty::Ptr],
        Passing::Sequence { .. } => vec![Ty::Ptr, Ty::I64],
        Passing::AssumedShape { rank, .. } => {
            [Ty::Ptr].into_iter().chain([Ty::I64].repeat(2 * usize::from(rank))).collect()
        }
        _ => unreachable!("only host code has this"),
    }
}

impl Types<'_> {
    /// A function's header, without what only its definition knows.
    pub fn header(self, signature: &Signature, part: Part) -> Header {
        let mut kernel = (signature.target == Target::Global).then(KernelAbi::default);
        let mut all = if kernel.is_some() { Vec::new() } else { vec![Ty::I64] };
        for dummy in &signature.dummies {
            let first = all.len();
            all.extend(params(dummy));
            let Some(abi) = &mut kernel else { continue };
            let layout = self.layout(&dummy.ty);
            abi.arguments.push(first as u32);
            abi.by_value.resize(all.len(), None);
            abi.overlapping.extend(dummy.target.then_some(first as u32));
            match dummy.passing {
                Passing::Value if data::is_aggregate(&dummy.ty) => {
                    abi.by_value[first] = Some(layout)
                }
                Passing::Deferred(_) => abi.descriptors.push((first as u32, dummy.name.clone())),
                Passing::AssumedShape { contiguous: false, .. } => {
                    abi.unit_strides.push((first as u32 + 2, layout.size as i64));
                    let optional = dummy.optional.then_some((first as u32 + 2, first as u32));
                    abi.optional_strides.extend(optional);
                }
                _ => {}
            }
        }
        let mut result = Ty::Void;
        match &signature.result {
            _ if part == Part::Shape || signature.deferred_result.is_some() => all.push(Ty::Ptr),
            Some((_, shape)) if !shape.is_empty() => all.extend([Ty::Ptr, Ty::I64]),
            Some((ty, _)) if data::is_aggregate(ty) => all.push(Ty::Ptr),
            Some((ty, _)) => result = data::stored(ty),
            None => {}
        }
        let symbol = crate::symbol(&signature.name);
        Header {
            symbol: if part == Part::Shape {
                Symbol::from(format!("{symbol}.shape."))
            } else {
                symbol
            },
            name: cuf_sema::short_name(&signature.name).to_owned(),
            loc: cuf_ir::Loc::NONE,
            params: all,
            result,
            prototype: self.prototype(signature),
            no_inline: false,
            kernel,
            host: None,
        }
    }

    /// All of an interface that a call depends on.
    fn prototype(self, signature: &Signature) -> String {
        let name = |ty: &Type| match ty {
            Type::Derived(name) | Type::Class(Some(name)) => {
                format!("type({}) of {} bytes", cuf_sema::short_name(name), self.layout(ty).size)
            }
            _ => format!("{ty:?}").to_lowercase(),
        };
        let holder = |Deferred { pointer, rank, .. }| {
            format!(" {} of rank {rank}", if pointer { "pointer" } else { "allocatable" })
        };
        let dummy = |dummy: &Dummy| {
            let passing = match dummy.passing {
                Passing::Value => " value".to_owned(),
                Passing::Reference => String::new(),
                Passing::Sequence { .. } => " (*)".to_owned(),
                Passing::AssumedShape { rank, contiguous } => {
                    format!(
                        "{} ({})",
                        if contiguous { " contiguous" } else { "" },
                        vec![":"; rank.into()].join(",")
                    )
                }
                Passing::Deferred(deferred) => holder(deferred),
                _ => unreachable!("only host code has this"),
            };
            format!("{}{passing}{}", name(&dummy.ty), if dummy.optional { " optional" } else { "" })
        };
        let dummies = signature.dummies.iter().map(dummy).collect::<Vec<_>>().join(", ");
        match &signature.result {
            None if signature.target == Target::Global => format!("kernel({dummies})"),
            None => format!("subroutine({dummies})"),
            Some((ty, shape)) => {
                let extents: String = shape
                    .iter()
                    .map(|extent| extent.map_or("[:]".to_owned(), |n| format!("[{n}]")))
                    .collect();
                let held = signature.deferred_result.map(holder).unwrap_or_default();
                format!("{}{extents}{held} function({dummies})", name(ty))
            }
        }
    }
}

impl<'a> Lowerer<'a> {
    pub fn device_procedure(&mut self, procedure: &'a Procedure) {
        self.procedure = procedure;
        let (signature, loc) =
            (&procedure.signature, self.file.loc(procedure.span, &mut self.unit));
        if has_variable_shape(signature) {
            self.start(Header { loc, ..self.types.header(signature, Part::Shape) });
            self.shape_function();
        }
        let mut header = Header {
            loc,
            no_inline: procedure.no_inline,
            ..self.types.header(signature, Part::Body)
        };
        if let Some(abi) = &mut header.kernel {
            abi.launch_bounds = procedure.launch_bounds.clone();
            abi.cluster = procedure.cluster_dims;
            abi.cooperative = procedure.cooperative;
        }
        self.start(header);
        self.scoped(|l| {
            l.declare(&procedure.scope.vars);
            l.place_automatic_shared(&procedure.scope.vars);
            l.run(&procedure.scope);
        });
        let result = self.result_value();
        self.finish(result);
    }

    pub fn is_kernel(&self) -> bool {
        self.procedure.signature.target == Target::Global
    }

    /// The number of the first parameter of a dummy, or with one past the last, of the result.
    pub fn first_param(&self, position: usize) -> u32 {
        let before: usize = self.procedure.signature.dummies[..position]
            .iter()
            .map(|dummy| params(dummy).len())
            .sum();
        before as u32 + u32::from(!self.is_kernel())
    }

    /// Runs a procedure's outermost scope, whose variables are declared.
    pub fn run(&mut self, scope: &'a Scope) {
        self.initialize(&scope.vars);
        let end = self.b.block(&[]);
        self.end = Some(self.target(end));
        self.statements(&scope.stmts);
        self.fall_into(end);
        if self.on_host {
            self.locate(self.procedure.end);
        }
    }

    /// What a function returns by value.
    pub fn result_value(&mut self) -> Option<Value> {
        let returned = self.b.func().header.result;
        let var = self.procedure.result.filter(|_| returned != Ty::Void)?;
        Some(self.b.load(self.places[&var].address, returned))
    }

    fn shape_function(&mut self) {
        let vars = &self.procedure.scope.vars;
        let Some(position) = vars.iter().position(|&var| Some(var) == self.procedure.result) else {
            return;
        };
        self.declare(&vars[..position]);
        let out = self.b.param(self.first_param(self.procedure.dummies.len()));
        for (index, (_, extent)) in (0..).zip(self.bounds(vars[position])) {
            let address = self.b.field(out, 8 * index);
            self.b.store(address, extent);
        }
        self.finish(None);
    }
}
