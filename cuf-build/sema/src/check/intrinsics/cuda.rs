//! The intrinsic procedures of CUDA Fortran whose name or whose argument's type chooses the operation.

use super::objects;
use super::row::Matched;
use crate::check::assign::Change;
use crate::check::{Checked, Checker, error};
use crate::typed::{
    BinaryOp, Cache, DeviceOp, Elemental, ExprId, ExprKind, Intrinsic, Memory, Rounded, Rounding,
    Scalar, Shape, Stmt, StmtKind, Subroutine, Type,
};
use crate::types::{INTEGER, describe_rank};

impl Checker<'_> {
    fn device_function(
        &mut self,
        op: DeviceOp,
        args: &[ExprId],
        shape: Shape,
        call: &Matched<'_>,
    ) -> Checked<ExprId> {
        if self.is_host() {
            return self.device_only(call);
        }
        let kind = ExprKind::Intrinsic {
            op: Intrinsic::Device(op),
            args: args.iter().copied().map(Some).collect(),
        };
        Ok(self.leaf(kind, call.ty.clone(), shape, call.span))
    }

    fn device_subroutine(
        &mut self,
        op: Subroutine,
        args: Vec<ExprId>,
        call: &Matched<'_>,
    ) -> Checked<StmtKind> {
        if self.is_host() {
            let refusal = self.device_only(&Matched { ty: INTEGER, ..call.clone() })?;
            return self.discard(refusal);
        }
        Ok(StmtKind::Intrinsic { op, args })
    }
}

/// `syncthreads` of a group.
pub fn wait_for_group(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<StmtKind> {
    let (group, span) = (call.values[0], call.span);
    let name = match checker.ty(group) {
        Type::Derived(name) if name.module.as_deref() == Some("cooperative_groups") => &*name.name,
        _ => "",
    };
    let (op, args) = match name {
        "thread_group" => (Subroutine::SyncThreads, Vec::new()),
        "coalesced_group" => (Subroutine::SyncWarp, vec![checker.integer_node(&INTEGER, -1, span)]),
        "grid_group" => (Subroutine::SyncGrid, Vec::new()),
        "cluster_group" => (Subroutine::SyncCluster, Vec::new()),
        _ => {
            return error(
                checker.span(group),
                "`syncthreads` takes nothing, or a group of `cooperative_groups`",
            );
        }
    };
    checker.scoped(None, |checker| {
        checker.once(group);
        Ok(vec![Stmt { kind: checker.device_subroutine(op, args, call)?, span }])
    })
}

/// `cluster_map_shared_rank`. A dummy with no attribute may stand for shared memory.
pub fn map_shared(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let object = call.values[0];
    let may_be_shared = checker.memory(object).is_none_or(|memory| memory == Memory::Shared);
    if !checker.is_variable(object) || !may_be_shared {
        return error(checker.span(object), "`cluster_map_shared_rank` takes a `shared` variable");
    }
    let address = objects::address(checker, call)?;
    checker.device_function(DeviceOp::MapShared, &[address, call.values[1]], Shape::new(), call)
}

/// An operation or a conversion whose name ends in its rounding.
pub fn rounded(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let ((stem, suffix), mut args) = (call.name.split_at(call.name.len() - 3), call.values.clone());
    let rounding = match suffix {
        "_rz" => Rounding::TowardZero,
        "_ru" => Rounding::Up,
        "_rd" => Rounding::Down,
        _ => Rounding::HalfEven,
    };
    let op = match &stem[3..] {
        "add" => Rounded::Add,
        "mul" => Rounded::Multiply,
        "div" => Rounded::Divide,
        "rcp" => {
            args.insert(0, checker.scalar_node(call.ty.clone(), Scalar::Real(1.0), call.span));
            Rounded::Divide
        }
        "sqrt" => Rounded::Sqrt,
        "ma" | "maf" => Rounded::Fma,
        _ => Rounded::Convert { signed: !stem.contains("uint") && !stem.contains("ull") },
    };
    checker.device_function(DeviceOp::Rounded(op, rounding), &args, Shape::new(), call)
}

fn cache(call: &Matched<'_>) -> Cache {
    match &call.name[4..] {
        "ca" => Cache::All,
        "cg" => Cache::Global,
        "cs" => Cache::Streaming,
        "lu" => Cache::LastUse,
        "cv" => Cache::Volatile,
        "wb" => Cache::WriteBack,
        _ => Cache::WriteThrough,
    }
}

pub fn hinted_load(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let from = call.values[0];
    checker.expect(from, checker.is_variable(from), "a variable")?;
    if checker.is_host() {
        return checker.parenthesize(from, call.span);
    }
    checker.device_function(DeviceOp::Load(cache(call)), &[from], checker.shape(from).clone(), call)
}

pub fn hinted_store(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<StmtKind> {
    let (to, value) = (call.values[0], call.values[1]);
    checker.check_definable(to, Change::Argument("y"))?;
    checker.expect(
        value,
        checker.rank(value) == checker.rank(to),
        &describe_rank(checker.rank(to)),
    )?;
    checker.common_shape(&call.values)?;
    if checker.is_host() {
        return checker.assign(to, value);
    }
    checker.device_subroutine(Subroutine::Store(cache(call)), call.values.clone(), call)
}

/// `__mul24` and `__umul24`: the low 32 bits of the product of the low 24.
pub fn short_product(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let back =
        if call.name == "__mul24" { Elemental::ShiftArithmetic } else { Elemental::ShiftRight };
    let [left, right] = [0, 1].map(|index| {
        let unused = checker.integer_node(&INTEGER, 8, call.span);
        let raised = checker.elemental(
            Elemental::ShiftLeft,
            &[call.values[index], unused],
            &INTEGER,
            call.span,
        )?;
        checker.elemental(back, &[raised, unused], &INTEGER, call.span)
    });
    checker.binary(BinaryOp::Multiply, left?, right?, call.span)
}

/// `__sad` and `__usad`: `|i - j| + k`, wrapped.
pub fn distance(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (long, span) = (Type::Integer(8), call.span);
    let [i, j, k] = [0, 1, 2].map(|index| {
        let wide = checker.convert(call.values[index], &long)?;
        let kept = checker.integer_node(
            &long,
            if call.name == "__sad" { -1 } else { u32::MAX.into() },
            span,
        );
        checker.elemental(Elemental::And, &[wide, kept], &long, span)
    });
    let difference = checker.binary(BinaryOp::Subtract, i?, j?, span)?;
    let size = checker.elemental(Elemental::Abs, &[difference], &long, span)?;
    let sum = checker.binary(BinaryOp::Add, size, k?, span)?;
    let half = checker.integer_node(&INTEGER, 32, span);
    let raised = checker.elemental(Elemental::ShiftLeft, &[sum, half], &long, span)?;
    let wrapped = checker.elemental(Elemental::ShiftArithmetic, &[raised, half], &long, span)?;
    checker.convert(wrapped, &call.ty)
}

/// `saturate`. A NaN loses to the 0.
pub fn saturate(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let [zero, one] =
        [0.0, 1.0].map(|it| checker.scalar_node(call.ty.clone(), Scalar::Real(it), call.span));
    let raised = checker.elemental(Elemental::Max, &[call.values[0], zero], &call.ty, call.span)?;
    checker.elemental(Elemental::Min, &[raised, one], &call.ty, call.span)
}
