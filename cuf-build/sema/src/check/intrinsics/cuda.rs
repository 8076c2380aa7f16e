//! The intrinsic procedures of CUDA Fortran that need code of their own, beyond a row.

use super::objects;
use super::row::Matched;
use crate::check::assign::Change;
use crate::check::{Checked, Checker, error};
use crate::typed::{
    ArrayOp, BinaryOp, Cache, DeviceOp, Elemental, ExprId, ExprKind, Intrinsic, Memory, Rounded,
    Rounding, Scalar, Shape, Stmt, StmtKind, Subroutine, Type,
};
use crate::types::{INTEGER, describe_rank, kind_of};

const LONG: Type = Type::Integer(8);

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
    let span = call.span;
    let [i, j, k] = [0, 1, 2].map(|index| {
        let wide = checker.convert(call.values[index], &LONG)?;
        let kept = checker.integer_node(
            &LONG,
            if call.name == "__sad" { -1 } else { u32::MAX.into() },
            span,
        );
        checker.elemental(Elemental::And, &[wide, kept], &LONG, span)
    });
    let difference = checker.binary(BinaryOp::Subtract, i?, j?, span)?;
    let size = checker.elemental(Elemental::Abs, &[difference], &LONG, span)?;
    let sum = checker.binary(BinaryOp::Add, size, k?, span)?;
    let half = checker.integer_node(&INTEGER, 32, span);
    let raised = checker.elemental(Elemental::ShiftLeft, &[sum, half], &LONG, span)?;
    let wrapped = checker.elemental(Elemental::ShiftArithmetic, &[raised, half], &LONG, span)?;
    checker.convert(wrapped, &call.ty)
}

/// `saturate`. A NaN loses to the 0.
pub fn saturate(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let [zero, one] =
        [0.0, 1.0].map(|it| checker.scalar_node(call.ty.clone(), Scalar::Real(it), call.span));
    let raised = checker.elemental(Elemental::Max, &[call.values[0], zero], &call.ty, call.span)?;
    checker.elemental(Elemental::Min, &[raised, one], &call.ty, call.span)
}

/// `__ffs`: one more than the trailing zeros, or 0 where those are all the bits.
pub fn first_set(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let width = 8 * i64::from(kind_of(checker.ty(call.values[0])));
    let zeros = checker.elemental(Elemental::TrailingZeros, &call.values, &INTEGER, call.span)?;
    let [one, wrap] = [1, width + 1].map(|value| checker.integer_node(&INTEGER, value, call.span));
    let position = checker.binary(BinaryOp::Add, zeros, one, call.span)?;
    checker.elemental(Elemental::Mod, &[position, wrap], &INTEGER, call.span)
}

fn bits_as(
    checker: &mut Checker<'_>,
    value: ExprId,
    ty: Type,
    call: &Matched<'_>,
) -> Checked<ExprId> {
    let kind = ExprKind::Intrinsic {
        op: Intrinsic::Array(ArrayOp::Transfer),
        args: vec![Some(value), None],
    };
    checker.node(kind, ty, Shape::new(), call.span)
}

fn shift_by_half(
    checker: &mut Checker<'_>,
    op: Elemental,
    value: ExprId,
    call: &Matched<'_>,
) -> Checked<ExprId> {
    let half = checker.integer_node(&INTEGER, 32, call.span);
    checker.elemental(op, &[value, half], &LONG, call.span)
}

pub fn reinterpret(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    bits_as(checker, call.values[0], call.ty.clone(), call)
}

pub fn half_of_double(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let mut bits = bits_as(checker, call.values[0], LONG, call)?;
    if call.name == "__double2loint" {
        bits = shift_by_half(checker, Elemental::ShiftLeft, bits, call)?;
    }
    let half = shift_by_half(checker, Elemental::ShiftArithmetic, bits, call)?;
    checker.convert(half, &call.ty)
}

pub fn double_of_halves(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (high, low) =
        (checker.convert(call.values[0], &LONG)?, checker.convert(call.values[1], &LONG)?);
    let high = shift_by_half(checker, Elemental::ShiftLeft, high, call)?;
    let low_bits = checker.integer_node(&LONG, u32::MAX.into(), call.span);
    let bits = checker.elemental(Elemental::MergeBits, &[low, high, low_bits], &LONG, call.span)?;
    bits_as(checker, bits, call.ty.clone(), call)
}

/// The rounded and the fast forms of an operator. Parentheses keep each from being fused.
pub fn operation(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<ExprId> {
    let (ty, span) = (&call.ty, call.span);
    let first = checker.parenthesize(call.values[0], span)?;
    let second =
        call.values.get(1).map(|second| checker.parenthesize(*second, span)).transpose()?;
    let mut number = |value: f32| checker.scalar_node(ty.clone(), Scalar::Real(value.into()), span);
    let (op, left, right) = match (call.name, second) {
        ("__fadd_rn" | "__dadd_rn", Some(second)) => (BinaryOp::Add, first, second),
        ("__fmul_rn" | "__dmul_rn", Some(second)) => (BinaryOp::Multiply, first, second),
        ("__powf", Some(second)) => (BinaryOp::Power, first, second),
        (_, Some(second)) => (BinaryOp::Divide, first, second),
        ("__exp10f", None) => (BinaryOp::Power, number(10.0), first),
        ("__log2f", None) => {
            let base = number(std::f32::consts::LN_2);
            (BinaryOp::Divide, checker.math("log", &[first], ty, span)?, base)
        }
        (_, None) => (BinaryOp::Divide, number(1.0), first),
    };
    let result = checker.binary(op, left, right, span)?;
    checker.parenthesize(result, span)
}

pub fn sine_and_cosine(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<StmtKind> {
    let names = if call.name == "sincospi" { ["sinpi", "cospi"] } else { ["sin", "cos"] };
    checker.scoped(None, |checker| {
        let angle = checker.snapshot(call.values[0])?;
        let assign = |((name, keyword), target): ((&'static str, &str), &ExprId)| {
            checker.check_definable(*target, Change::Argument(keyword))?;
            let value = checker.math(name, &[angle], &checker.ty(angle).clone(), call.span)?;
            Ok(Stmt { kind: checker.assign(*target, value)?, span: call.span })
        };
        names.into_iter().zip(["s", "c"]).zip(&call.values[1..]).map(assign).collect()
    })
}
