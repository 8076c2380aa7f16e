//! Pointer assignment, `null()` and the initial targets of pointers.

use cuf_syntax::{Span, ast};

use super::assign::Change;
use super::{Checked, Checker, error, intrinsics, unsupported};
use crate::interface::Entity;
use crate::typed::{
    Bounds, Constant, Deferred, Dim, ExprId, ExprKind, Linkage, Pointee, Scalar, Shape, Stmt,
    StmtKind, Storage, Subscript, Type,
};
use crate::types::{describe, describe_rank, shape_of, trip_count};

impl<'a> Checker<'a> {
    /// Whether it is `null()` with no mold, which is `type(*)` until its context gives it a type.
    pub fn is_untyped_null(&self, value: ExprId) -> bool {
        matches!((self.kind(value), self.ty(value)), (ExprKind::Null, Type::Assumed))
    }

    /// `target` as what a pointer of this type may point at. With no rank, the pointer remaps it.
    pub fn pointer_target(
        &mut self,
        target: ExprId,
        ty: &Type,
        rank: Option<usize>,
    ) -> Checked<ExprId> {
        let span = self.span(target);
        if let ExprKind::Null = self.kind(target) {
            return Ok(self.leaf(ExprKind::Null, ty.clone(), vec![None; rank.unwrap_or(1)], span));
        }
        self.check_sized(target)?;
        let given = self.ty(target);
        // Such a type cannot be extended, so the target's dynamic type is taken on trust.
        let trusted = matches!((ty, given), (Type::Derived(name), Type::Class(None)) if self.types.get(name).structural);

        let mistake = match (rank, ty, given) {
            _ if !self.types.is_compatible(ty, given) && !trusted => {
                format!("must be {}, not {}", describe(ty), describe(given))
            }
            (_, Type::Procedure, _) => return Ok(target),
            (_, Type::Character(Some(wanted)), Type::Character(Some(found))) if wanted != found => {
                format!("must have {wanted} characters, not {found}")
            }
            (Some(rank), ..) if rank != self.rank(target) => {
                format!("must be {}, not {}", describe_rank(rank), describe_rank(self.rank(target)))
            }
            (None, ..) if self.rank(target) == 0 => "must be an array".to_owned(),
            _ if !self.is_target(target) && self.is_guarded(target) => {
                return unsupported(
                    span,
                    "pointing at the associate name of `select type` whose selector is no target",
                );
            }
            _ if !self.is_target(target) => {
                "must be a pointer, or have the `target` attribute".to_owned()
            }
            _ if self.parts(target).any(|part| self.has_vector_subscript(part)) => {
                "cannot have a vector subscript".to_owned()
            }
            _ => return Ok(target),
        };
        error(span, format!("the target of this pointer {mistake}"))
    }

    /// Whether it is an associate name for something polymorphic, which gfortran treats as a pointer.
    fn is_guarded(&self, value: ExprId) -> bool {
        self.whole_variable(value).is_some_and(|(variable, _)| variable.deferred.is_none() && matches!(variable.storage, Storage::Associate(selector) if matches!(self.ty(selector), Type::Class(_))))
    }

    /// A whole pointer, whose target may be changed.
    fn pointer_object(&mut self, source: ast::ExprId) -> Checked<ExprId> {
        let pointer = self.operand(source)?;
        let named = matches!(
            self.kind(pointer),
            ExprKind::Var(_) | ExprKind::Global(_) | ExprKind::Component { .. }
        );
        if self.is_guarded(pointer) && self.is_pointer(self.root(pointer)) {
            return unsupported(
                self.span(pointer),
                "pointer assignment to the associate name of `select type`",
            );
        }
        if !named || !self.is_pointer(pointer) {
            return error(self.span(pointer), format!("`{}` is not a pointer", self.text(pointer)));
        }
        self.check_ranked(pointer)?;
        self.check_definable(pointer, Change::Association)?;
        Ok(pointer)
    }

    pub fn pointer_assignment(
        &mut self,
        pointer: ast::ExprId,
        target: ast::ExprId,
    ) -> Checked<StmtKind> {
        let (pointer, args) = match &self.file[pointer].kind {
            ast::ExprKind::Apply { base, args } => (self.pointer_object(*base)?, &args[..]),
            _ => (self.pointer_object(pointer)?, &[][..]),
        };
        let mut bounds = Vec::new();
        for arg in args {
            let ast::ArgValue::Range(ast::Range { lower: Some(lower), upper, stride: None }) =
                arg.value
            else {
                return error(arg.span, "expected `lower:` or `lower:upper`");
            };
            bounds.push(Bounds {
                lower: Some(self.scalar_integer(lower)?),
                upper: upper.map(|it| self.scalar_integer(it)).transpose()?,
            });
        }
        let (remapped, rank) = (bounds.iter().any(|it| it.upper.is_some()), self.rank(pointer));
        if !bounds.is_empty()
            && (bounds.len() != rank || remapped && bounds.iter().any(|it| it.upper.is_none()))
        {
            return error(
                self.span(pointer),
                format!(
                    "`{}` needs bounds of one form for each of its {rank} dimensions",
                    self.text(pointer)
                ),
            );
        }
        let target = match &self.file[target].kind {
            // Other compilers let the `intrinsic` statement be left out here.
            ast::ExprKind::Name(name)
                if self.is_procedure(pointer)
                    && intrinsics::is_global(name.as_str())
                    && self.lookup(name)?.is_none() =>
            {
                self.procedure_value(name, &Entity::Intrinsic(name.text.clone()))?
            }
            _ => self.operand(target)?,
        };
        let protocols = &self.frame().protocols;
        if protocols
            .get(&pointer)
            .zip(protocols.get(&target))
            .is_some_and(|(wanted, given)| !self.gives_alike(wanted, given))
        {
            return error(
                self.span(target),
                "the target of this pointer must be a procedure with another result",
            );
        }
        if matches!(self.kind(target), ExprKind::Null) {
            bounds.clear();
        }
        let rank = (!remapped || bounds.is_empty()).then_some(rank);
        Ok(StmtKind::Point {
            pointer,
            bounds,
            target: self.pointer_target(target, &self.ty(pointer).clone(), rank)?,
        })
    }

    pub fn nullify(&mut self, objects: &[ast::ExprId], span: Span) -> Checked<Vec<Stmt>> {
        let nullified = |object: &ast::ExprId| {
            let pointer = self.pointer_object(*object)?;
            let target = self.leaf(
                ExprKind::Null,
                self.ty(pointer).clone(),
                self.shape(pointer).clone(),
                span,
            );
            Ok(Stmt { kind: StmtKind::Point { pointer, bounds: Vec::new(), target }, span })
        };
        objects.iter().map(nullified).collect()
    }

    /// What `=> target` in a declaration gives a pointer.
    pub fn initial_target(
        &mut self,
        target: ast::ExprId,
        ty: &Type,
        deferred: Option<Deferred>,
    ) -> Checked<Constant> {
        let target = self.operand(target)?;
        self.target_constant(target, ty, deferred)
    }

    pub fn target_constant(
        &mut self,
        target: ExprId,
        ty: &Type,
        deferred: Option<Deferred>,
    ) -> Checked<Constant> {
        let target =
            self.pointer_target(target, ty, Some(deferred.map_or(0, |it| it.rank.into())))?;
        let span = self.span(target);
        let value = match self.kind(target) {
            ExprKind::Null => Scalar::Null,
            ExprKind::Procedure(signature) if signature.linkage == Linkage::Internal => {
                return unsupported(span, "pointer initialization to an internal procedure");
            }
            ExprKind::Procedure(signature) => Scalar::Procedure(signature.clone()),
            _ => Scalar::Target(self.pointee(target)?.into()),
        };
        Ok(Constant::scalar(ty.clone(), value))
    }

    /// Where a designator with constant subscripts lies in a saved variable.
    fn pointee(&self, id: ExprId) -> Checked<Pointee> {
        let integer = |given: Option<ExprId>, default| {
            given.map_or(Ok(default), |it| self.constant(it).map(|it| it.at(0).integer()))
        };
        let packed = |ty: &Type, dims: &[Dim]| -> Vec<_> {
            let stride = |at| self.types.bytes(ty, &dims[..at]) as i64;
            dims.iter().enumerate().map(|(at, dim)| (*dim, stride(at))).collect()
        };
        let (ty, span) = (self.ty(id).clone(), self.span(id));
        let unsaved = || {
            error(
                span,
                "a pointer's initial target must be saved, and neither allocatable nor a pointer",
            )
        };
        let outside = || error(span, format!("`{}` is out of bounds", self.text(id)));
        let mut part = match self.kind(id) {
            _ if self.deferred(id).is_some() || self.is_procedure(id) => return unsaved(),
            ExprKind::Global(name) => {
                let dims = packed(&ty, &self.declarations.globals[name].dims);
                return Ok(Pointee { variable: name.clone(), whole: true, ty, offset: 0, dims });
            }
            ExprKind::Component { base, .. }
            | ExprKind::ComplexPart { base, .. }
            | ExprKind::Substring { base, .. }
            | ExprKind::Index { base, .. } => self.pointee(*base)?,
            _ => return unsaved(),
        };
        // The subscripts that follow a component are those of its own dimensions, which come last.
        let mut own = Vec::new();
        match (self.kind(id), self.named_component(id)) {
            (_, Some(component)) => {
                part.offset += component.offset;
                own = packed(&ty, &component.dims);
            }
            (ExprKind::ComplexPart { imaginary: true, .. }, _) => {
                part.offset += self.types.size_of(&ty)
            }
            (ExprKind::Substring { first, last, .. }, _) => {
                let length = self.types.size_of(&part.ty) as i64;
                let (first, last) = (integer(*first, 1)?, integer(*last, length)?);
                if first <= last && (first < 1 || last > length) {
                    return outside();
                }
                part.offset += if first <= last { first as u64 - 1 } else { 0 };
            }
            (ExprKind::Index { subscripts, .. }, _) => {
                let dims = part.dims.split_off(part.dims.len() - subscripts.len());
                for (subscript, (dim, stride)) in subscripts.iter().zip(dims) {
                    let [first, last, step] = match *subscript {
                        Subscript::Range(first, last, step) => [first, last, step],
                        Subscript::Element(at) | Subscript::Vector(at) => {
                            [Some(at), Some(at), None]
                        }
                    };
                    let (first, step) = (integer(first, dim.lower)?, integer(step, 1)?);
                    let extent = trip_count(first, integer(last, dim.upper())?, step).unwrap_or(0);
                    let last = first.saturating_add(step.saturating_mul(extent as i64 - 1));
                    if extent > 0 {
                        if ![first, last].iter().all(|at| (dim.lower..=dim.upper()).contains(at)) {
                            return outside();
                        }
                        part.offset += (first - dim.lower) as u64 * stride as u64;
                    }
                    if let Subscript::Range(..) = subscript {
                        part.dims.push((Dim { lower: 1, extent }, stride.wrapping_mul(step)));
                    }
                }
            }
            _ => {}
        }
        part.dims.iter_mut().for_each(|(dim, _)| dim.lower = 1);
        part.dims.extend(own);
        Ok(Pointee { whole: false, ty, ..part })
    }

    /// An initial target as an expression, for a pointer of this shape.
    pub fn target_node(&mut self, initial: &Constant, shape: Shape, span: Span) -> Checked<ExprId> {
        let (kind, ty, shape) = match initial.at(0) {
            Scalar::Target(target) if !target.whole => {
                return unsupported(
                    span,
                    "leaving out a pointer component whose initial target is part of a variable",
                );
            }
            Scalar::Target(target) => {
                let global = &self.declarations.globals[&target.variable];
                (
                    ExprKind::Global(target.variable.clone()),
                    global.ty.clone(),
                    shape_of(&global.dims),
                )
            }
            Scalar::Procedure(signature) => {
                (ExprKind::Procedure(signature.clone()), Type::Procedure, shape)
            }
            _ => (ExprKind::Null, initial.ty.clone(), shape),
        };
        Ok(self.leaf(kind, ty, shape, span))
    }
}
