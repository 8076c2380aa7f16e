//! The intrinsic procedures on allocatables, pointers, dynamic types and C's addresses.

use super::matching::is_handle;
use super::row::Matched;
use crate::check::assign::Change;
use crate::check::{Checked, Checker, error};
use crate::typed::{
    BinaryOp, ExprId, ExprKind, Inquiry, Intrinsic, Scalar, Shape, Stmt, StmtKind, Subroutine, Type,
};
use crate::types::{describe, describe_rank};

const ADDRESS: Type = Type::Integer(8);

impl Checker<'_> {
    pub(super) fn inquire(&mut self, op: Inquiry, args: &[ExprId], call: &Matched<'_>) -> ExprId {
        let args = args.iter().copied().map(Some).collect();
        let kind = ExprKind::Intrinsic { op: Intrinsic::Inquiry(op), args };
        self.leaf(kind, call.ty.clone(), Shape::new(), call.span)
    }

    /// What a `value` dummy that ignores its type gets. If it is a C address, that of an array or a procedure.
    pub fn as_address(&mut self, actual: ExprId, dummy: &Type) -> ExprId {
        let is_sequence =
            self.rank(actual) > 0 && self.is_variable(actual) && self.is_contiguous(actual);
        if !is_handle(dummy, "c_ptr c_funptr") || !(is_sequence || self.is_procedure(actual)) {
            return actual;
        }
        let op = Intrinsic::Inquiry(Inquiry::Address);
        let kind = ExprKind::Intrinsic { op, args: [Some(actual)].into_iter().collect() };
        let address = self.leaf(kind, ADDRESS, Shape::new(), self.span(actual));
        self.leaf(
            ExprKind::Structure(vec![address]),
            dummy.clone(),
            Shape::new(),
            self.span(actual),
        )
    }

    fn is_allocatable_object(&self, value: ExprId) -> bool {
        self.deferred(value).is_some_and(|it| !it.pointer) && self.is_variable(value)
    }

    fn require(&self, holds: bool, value: ExprId, call: &Matched<'_>, what: &str) -> Checked<()> {
        if holds {
            return Ok(());
        }
        let message = format!("`{}` needs {what}, and `{}` is not", call.name, self.text(value));
        error(self.span(value), message)
    }

    /// Whether the declared type of `value` is that of `other`, or extends it.
    fn descends(&self, value: ExprId, other: ExprId) -> bool {
        let types = self.declared_type(value).zip(self.declared_type(other));
        types.is_some_and(|(own, other)| self.types.lineage(own).any(|it| it == other))
    }
}

pub fn allocated(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let object = call.values[0];
    checker.require(checker.is_allocatable_object(object), object, call, "an allocatable")?;
    Ok(checker.inquire(Inquiry::Allocated, &[object], call))
}

pub fn associated(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let pointer = call.values[0];
    checker.require(checker.is_pointer(pointer), pointer, call, "a pointer")?;
    if call.values.iter().any(|value| matches!(checker.kind(*value), ExprKind::Null)) {
        return Ok(checker.scalar_node(call.ty.clone(), Scalar::Logical(false), call.span));
    }
    let Some(target) = call.args[1] else {
        return Ok(checker.inquire(Inquiry::Allocated, &[pointer], call));
    };
    if checker.is_procedure(pointer) {
        checker.require(checker.is_procedure(target), target, call, "a procedure")?;
    } else {
        let is_target = checker.is_target(target) && !checker.is_procedure(target);
        checker.require(is_target, target, call, "a pointer or a target")?;
        checker.check_ranked(target)?;
        let (rank, is_any) = (checker.rank(pointer), checker.is_assumed_rank(pointer));
        checker.require(
            is_any || checker.rank(target) == rank,
            target,
            call,
            &describe_rank(rank),
        )?;
    }
    Ok(checker.inquire(Inquiry::Associated, &call.values, call))
}

pub fn null(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (ty, rank) = match call.args[0] {
        Some(mold) => {
            let is_mold = checker.is_pointer(mold) || checker.deferred(mold).is_some();
            checker.require(is_mold, mold, call, "a pointer or an allocatable")?;
            (checker.ty(mold).clone(), checker.rank(mold))
        }
        None => (Type::Assumed, 0),
    };
    Ok(checker.leaf(ExprKind::Null, ty, vec![None; rank], call.span))
}

/// `same_type_as` and `extends_type_of`.
pub fn compare_types(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (value, other, is_same) = (call.values[0], call.values[1], call.name == "same_type_as");
    for arg in [value, other] {
        let is_extensible = matches!(checker.ty(arg), Type::Derived(_) | Type::Class(_));
        checker.require(is_extensible, arg, call, "a derived type")?;
    }
    let known = match (checker.ty(value), checker.ty(other)) {
        (Type::Derived(own), Type::Derived(other)) if is_same => own == other,
        (Type::Derived(_), Type::Derived(_)) => checker.descends(value, other),
        _ => {
            let op = if is_same { Inquiry::SameType } else { Inquiry::Extends };
            return Ok(checker.inquire(op, &call.values, call));
        }
    };
    Ok(checker.scalar_node(call.ty.clone(), Scalar::Logical(known), call.span))
}

pub fn move_allocation(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<StmtKind> {
    let (from, to, span) = (call.values[0], call.values[1], call.span);
    for object in [from, to] {
        checker.require(checker.is_allocatable_object(object), object, call, "an allocatable")?;
    }
    let rank = checker.rank(from);
    checker.require(checker.rank(to) == rank, to, call, &describe_rank(rank))?;
    let fits = match (checker.ty(from), checker.ty(to)) {
        (_, Type::Class(None)) => true,
        (_, Type::Class(_)) => checker.descends(from, to),
        (Type::Character(from), Type::Character(to)) => to.zip(*from).is_none_or(|(a, b)| a == b),
        (from, to) => from == to,
    };
    if !fits {
        let (from, to) = (describe(checker.ty(from)), describe(checker.ty(to)));
        return error(span, format!("`move_alloc` cannot move {from} to {to}"));
    }
    let moved = StmtKind::Intrinsic { op: Subroutine::MoveAlloc, args: vec![from, to] };
    let Some(stat) = call.args[2] else { return Ok(moved) };
    let zero = checker.integer_node(&ADDRESS, 0, span);
    let kinds = [moved, checker.assign(stat, zero)?];
    checker.scoped(None, |_| Ok(kinds.map(|kind| Stmt { kind, span }).into()))
}

/// `loc`, `c_loc`, `c_devloc` and `c_funloc`. As with nvfortran, the variable need not be a target.
pub fn address(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (object, is_procedure) = (call.values[0], checker.is_procedure(call.values[0]));
    let is_variable = checker.is_variable(object);
    let (holds, what) = match call.name {
        "c_funloc" => (is_procedure, "a procedure"),
        "c_loc" | "c_devloc" => (is_variable && !is_procedure, "a variable"),
        _ => (is_variable || is_procedure, "a variable or a procedure"),
    };
    checker.require(holds, object, call, what)?;
    Ok(checker.inquire(Inquiry::Address, &[object], call))
}

pub fn c_associated(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let zero = checker.integer_node(&ADDRESS, 0, call.span);
    let Some(other) = call.args[1] else {
        return checker.binary(BinaryOp::Ne, call.values[0], zero, call.span);
    };
    checker.reuse(call.values[0], |checker, address| {
        let is_set = checker.binary(BinaryOp::Ne, address, zero, call.span)?;
        let is_same = checker.binary(BinaryOp::Eq, address, other, call.span)?;
        checker.binary(BinaryOp::And, is_set, is_same, call.span)
    })
}

/// `c_f_pointer` and `c_f_procpointer`.
pub fn point_at(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<StmtKind> {
    let (pointer, wants_procedure) = (call.values[1], call.name == "c_f_procpointer");
    let is_pointer = checker.is_pointer(pointer)
        && checker.is_procedure(pointer) == wants_procedure
        && !matches!(checker.kind(pointer), ExprKind::Null | ExprKind::Call(_));
    let what = if wants_procedure { "a procedure pointer" } else { "a data pointer" };
    // CUDA Fortran had no device pointers at first, so it also takes an allocatable.
    let shares = !wants_procedure
        && checker.is_host()
        && checker.is_allocatable_object(pointer)
        && checker.host_memory(pointer).is_device();
    checker.require(is_pointer || shares, pointer, call, what)?;
    checker.check_definable(pointer, Change::Argument("fptr"))?;
    let rank = checker.rank(pointer) as u64;
    match call.values.get(2).map(|shape| checker.shape(*shape)[0]) {
        None if rank > 0 => error(call.span, "`c_f_pointer` needs a `shape` for an array"),
        Some(size) if rank == 0 || size.is_some_and(|size| size != rank) => {
            error(call.span, format!("`shape` needs one extent for each of {rank} dimensions"))
        }
        _ => Ok(StmtKind::Intrinsic { op: Subroutine::PointAt, args: call.values.clone() }),
    }
}
