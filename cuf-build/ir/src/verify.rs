//! Checks an image, or a file's host code, once, so that back ends may index and match freely.
//!
//! The rules:
//! - a value's definition dominates its uses, and nothing jumps to the entry block
//! - an edge brings a value of the right type for each parameter of its target
//! - operands and results have the types that their operation needs
//!
//! In an image:
//! - calls and globals name something in the image, and only kernels wait for other threads
//! - no `Alloca` or `StackTop` is left
//!
//! In host code:
//! - each function has the types of its `Abi`, and each symbol is defined once
//! - there is no `Call`, `Check`, `Special` or operation with other threads

use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;

use cuf_abi::CUF_FAULT_VALUES;

use crate::*;

/// An image that passed [`verify`], or host code that passed [`verify_host`]. Nothing else can make
/// one, and back ends take nothing else.
pub struct Verified<'a, T = Image>(&'a T);

impl<T> Deref for Verified<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0
    }
}

/// A broken rule: a fault of the compiler, not of the program.
#[derive(Debug)]
pub struct VerifyError {
    /// The source that the faulty instruction comes from.
    pub loc: Loc,
    message: String,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Checks every function of an image.
pub fn verify(image: &Image) -> Result<Verified<'_>, VerifyError> {
    let kernels =
        image.kernels.iter().flat_map(|k| [&k.general, &k.check].into_iter().chain(&k.unit_stride));
    let proved =
        image.kernels.iter().flat_map(|k| &k.proved).flat_map(|it| [&it.kernel, &it.proof]);
    for func in image.functions.values().map(|(func, _)| func).chain(kernels).chain(proved) {
        verify_function(Some(image), func)?;
    }
    Ok(Verified(image))
}

/// Checks the host code of a file, after [`adopt_library`].
pub fn verify_host(unit: &Unit) -> Result<Verified<'_, Unit>, VerifyError> {
    let mut symbols: HashSet<_> = unit.globals.keys().collect();
    for func in &unit.functions {
        let Header { symbol, loc, params, result, host, .. } = &func.header;
        let fail = |what| Err(VerifyError { loc: *loc, message: format!("`{symbol}` {what}") });
        if host.as_ref().is_none_or(|host| host.abi.in_ir() != (params.clone(), *result)) {
            return fail("does not have the types of its calling convention");
        } else if !symbols.insert(symbol) {
            return fail("is defined twice");
        }
        verify_function(None, func)?;
    }
    let is_sound = |global: &Global| {
        let mut ends = global.links.iter().map(|link| link.0 + 8);
        let starts = global.links.iter().skip(1).map(|link| link.0).chain([global.layout.size]);
        matches!(global.space, Space::Table | Space::Host | Space::Thread)
            && global.initial.len() as u64 <= global.layout.size
            && starts.into_iter().all(|start| ends.next().is_none_or(|end| end <= start))
    };
    match unit.globals.iter().find(|(_, global)| !is_sound(global)) {
        Some((symbol, _)) => {
            Err(VerifyError { loc: Loc::NONE, message: format!("`{symbol}` is not well formed") })
        }
        None => Ok(Verified(unit)),
    }
}

/// Host code has no image.
fn verify_function(image: Option<&Image>, func: &Function) -> Result<(), VerifyError> {
    let cfg = Cfg::new(func);
    let homes = func.homes();
    let mut defined = vec![false; func.insts.len()];
    let fail = |loc, what: String| {
        Err(VerifyError { loc, message: format!("in `{}`: {what}", func.header.name) })
    };
    for &block in &cfg.order {
        let available = |defined: &[bool], value: Value| match &func[value].op {
            Op::Global(symbol) => image.is_none_or(|image| {
                let global = image.globals.get(symbol);
                global.is_some_and(|global| !matches!(global.space, Space::Host | Space::Thread))
            }),
            Op::Special(_) => image.is_some(),
            op if op.is_floating() => true,
            _ => {
                defined[value.index()]
                    && homes[value.index()].is_some_and(|home| cfg.dominates(home, block))
            }
        };
        let data = &func[block];
        data.params.iter().for_each(|param| defined[param.index()] = true);
        for &value in &data.insts {
            let inst = &func[value];
            if !inst.args.iter().all(|&arg| available(&defined, arg)) {
                return fail(
                    inst.loc,
                    format!("an operand of `{}` is not defined there", func.describe(value)),
                );
            }
            if !well_typed(image, func, inst) {
                let (text, types) = (func.describe(value), types(func, &inst.args));
                return fail(inst.loc, format!("`{text}` is not well formed, with {types:?}"));
            }
            defined[value.index()] = true;
        }
        if matches!(data.exit, Exit::Return(_)) && func.ends_process(block) {
            continue;
        }
        let edge_fits = |edge: &Edge| {
            edge.to != Block::ENTRY && types(func, &edge.args) == types(func, &func[edge.to].params)
        };
        let operand = match data.exit {
            Exit::Jump(_) => Ty::Void,
            Exit::Branch(..) => Ty::I1,
            Exit::Return(_) => func.header.result,
        };
        if !data.exit.uses().all(|value| available(&defined, value))
            || !data.exit.edges().iter().all(edge_fits)
            || data.exit.operand().map_or(Ty::Void, |value| func[value].ty) != operand
        {
            return fail(data.loc, format!("the exit of b{} is not well formed", block.index()));
        }
    }
    Ok(())
}

fn types(func: &Function, values: &[Value]) -> Vec<Ty> {
    values.iter().map(|&value| func[value].ty).collect()
}

fn well_typed(image: Option<&Image>, func: &Function, inst: &Inst) -> bool {
    use Ty::*;
    let ty = inst.ty;
    let int = |ty| matches!(ty, I1 | I8 | I16 | I32 | I64);
    let real = |ty| matches!(ty, F32 | F64);
    let stored = |ty| ty != Void;
    match (&inst.op, &types(func, &inst.args)[..]) {
        (Op::Unary(op), &[a]) => {
            let counts = matches!(
                op,
                Unary::PopCount | Unary::LeadingZeros | Unary::TrailingZeros | Unary::ReverseBits
            );
            a == ty && if counts { int(ty) } else { real(ty) }
        }
        (Op::Binary(op), &[a, b]) => {
            use Binary::*;
            let float = matches!(op, FAdd | FSub | FMul | FDiv | CopySign | Estimate(_))
                || matches!(op, FMin | FMax | FLesser | FGreater);
            a == ty && b == ty && if float { real(ty) } else { int(ty) }
        }
        (Op::Compare(_), &[a, b]) => a == b && a != F16 && ty == I1,
        (Op::Cast(Cast::Signed | Cast::Unsigned | Cast::Index), &[a]) => int(a) && int(ty),
        (Op::Cast(Cast::Float), &[a]) => a.is_float() && ty.is_float(),
        (Op::Cast(Cast::ToFloat), &[a]) => int(a) && real(ty),
        (Op::Cast(Cast::ToInt), &[a]) => real(a) && int(ty),
        (Op::Cast(Cast::Bits), &[a]) => {
            stored(a)
                && stored(ty)
                && a.bits() == ty.bits()
                && !matches!((a, ty), (Ptr, F64) | (F64, Ptr))
        }
        (Op::Select, &[I1, a, b]) => a == ty && b == ty,
        (Op::Fma, &[a, b, c]) => real(ty) && [a, b, c] == [ty; 3],
        (Op::Offset, &[Ptr, I64]) => ty == Ptr,
        (Op::Load(Access::Hinted(_)), &[Ptr]) => matches!(ty, I16 | I32 | I64),
        (Op::Store(Access::Hinted(_)), &[Ptr, value]) => matches!(value, I16 | I32 | I64),
        (Op::Load(_), &[Ptr]) => stored(ty),
        (Op::Store(_), &[Ptr, value]) => stored(value),
        (Op::Copy(_), &[Ptr, Ptr, I64]) | (Op::Clear(_), &[Ptr, I64]) => true,
        (Op::Disown, &[Ptr]) => image.is_none(),
        (Op::Invoke(abi), [Ptr, args @ ..]) => {
            image.is_none() && abi.in_ir() == (args.to_vec(), ty)
        }
        _ => image.is_some_and(|image| well_typed_on_device(image, func, inst)),
    }
}

fn well_typed_on_device(image: &Image, func: &Function, inst: &Inst) -> bool {
    use Ty::*;
    let ty = inst.ty;
    let int = |ty| matches!(ty, I1 | I8 | I16 | I32 | I64);
    match (&inst.op, &types(func, &inst.args)[..]) {
        (Op::Check(_), [I1, values @ ..]) => {
            values.len() <= CUF_FAULT_VALUES as usize && values.iter().all(|&v| v == I64)
        }
        (Op::Call(symbol) | Op::Guard(symbol), args) => image
            .functions
            .get(symbol)
            .is_some_and(|(callee, _)| callee.header.params == args && callee.header.result == ty),
        (Op::Atomic(Atomic::CompareAndSwap), &[Ptr, a, b]) => int(ty) && a == ty && b == ty,
        (Op::Atomic(op), &[Ptr, a]) => a == ty && (int(ty) || *op == Atomic::Add),
        (Op::Fence(_) | Op::Poll | Op::Clock | Op::Timer, []) | (Op::Free, [Ptr]) => true,
        (Op::MapShared, [I64, I32]) => ty == I64,
        (Op::Allocate, [I64]) => ty == Ptr,
        (Op::Rounded(op, _), args) => {
            ty.is_float()
                && match op {
                    Rounded::Add | Rounded::Mul | Rounded::Div => args == [ty; 2],
                    Rounded::Sqrt => args == [ty],
                    Rounded::Fma => args == [ty; 3],
                    Rounded::Narrow => (args, ty) == (&[F64], F32),
                    Rounded::FromSigned | Rounded::FromUnsigned => args == [I64],
                }
        }
        (Op::Sync(sync), args) => {
            func.header.kernel.is_some()
                && match (sync, args) {
                    (Sync::Barrier | Sync::Cluster, [])
                    | (Sync::Warp | Sync::ActiveMask, [I32]) => true,
                    (Sync::BarrierAnd | Sync::BarrierOr | Sync::BarrierCount, [I1])
                    | (Sync::All | Sync::Any | Sync::Ballot, [I32, I1])
                    | (Sync::MatchAny | Sync::MatchAll, [I32, I32 | I64]) => ty == I32,
                    (Sync::Shuffle(_), &[I32, value @ (I32 | I64), I32, I32]) => ty == value,
                    _ => false,
                }
        }
        _ => false,
    }
}
