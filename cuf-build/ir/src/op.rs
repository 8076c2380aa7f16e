//! What an instruction can do. In a checked build every operation is defined for all operands.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Abi, Alias, Site, Slot, Symbol};

/// The type of a value.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[allow(missing_docs, reason = "named by size")]
pub enum Ty {
    /// Of an instruction that has no result.
    #[default]
    Void,
    I1,
    I8,
    I16,
    I32,
    I64,
    /// Only moved and converted; arithmetic is done in `F32`.
    F16,
    F32,
    F64,
    /// An address.
    Ptr,
}

impl Ty {
    /// The integer type of this size in bytes.
    pub fn int(bytes: u64) -> Ty {
        match bytes {
            1 => Ty::I8,
            2 => Ty::I16,
            4 => Ty::I32,
            _ => Ty::I64,
        }
    }

    /// Its width.
    pub fn bits(self) -> u32 {
        match self {
            Ty::Void => 0,
            Ty::I1 => 1,
            Ty::I8 => 8,
            Ty::I16 | Ty::F16 => 16,
            Ty::I32 | Ty::F32 => 32,
            Ty::I64 | Ty::F64 | Ty::Ptr => 64,
        }
    }

    /// Its size and alignment in memory.
    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Ty::F16 | Ty::F32 | Ty::F64)
    }

    /// `value` wrapped to this width and sign-extended.
    pub fn wrap(self, value: i64) -> i64 {
        let unused = 64 - self.bits();
        value << unused >> unused
    }

    /// The low bits of `value`, read as unsigned.
    pub fn unsigned(self, value: i64) -> u64 {
        value as u64 & (u64::MAX >> (64 - self.bits()))
    }
}

/// An operation. Its comment lists its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// These bits, sign-extended.
    Const(i64),
    /// A parameter of the function.
    Param(u32),
    /// The address of a slot.
    Slot(Slot),
    /// The address of a global. In host code also of a function, and either may be another file's.
    Global(Symbol),
    /// Something that the launch gives every thread.
    Special(Special),
    /// A parameter of a block.
    BlockParam,
    /// `[a]`.
    Unary(Unary),
    /// `[a, b]`.
    Binary(Binary),
    /// `[a, b]`.
    Compare(Compare),
    /// `[a]`.
    Cast(Cast),
    /// `[condition, a, b]`.
    Select,
    /// `[a, b, c]`: `a*b + c` with one rounding. Nothing else is ever fused.
    Fma,
    /// `[address, bytes]`.
    Offset,
    /// `[address]`.
    Load(Access),
    /// `[address, value]`.
    Store(Access),
    /// `[to, from, bytes]`, with this alignment. The two may overlap.
    Copy(u32),
    /// `[address, bytes]`: fills with zeros, with this alignment.
    Clear(u32),
    /// `[stack, bytes]`: the address of that many bytes above `stack` bytes of the thread's budget.
    Alloca(Arc<Site>),
    /// `[stack, bytes]`: how much of the budget is used while that `Alloca` lives.
    StackTop,
    /// `[ok, values...]`: unless `ok`, records a fault and leaves every function.
    Check(Arc<Site>),
    /// `[arguments...]`.
    Call(Symbol),
    /// `[stack, cell]`: a call that is made only if a fault leaves this function. The cell is a slot that
    /// starts with an address, which is null from the start of the function until something is stored.
    Guard(Symbol),
    /// `[bytes]`: memory of the device's heap, or null.
    Allocate,
    /// `[address]`: gives that back.
    Free,
    /// `[operands...]`: arithmetic or a conversion, rounded once in this direction.
    Rounded(Rounded, Direction),
    /// `[callee, arguments...]`: a call in host code, of the function at an address.
    Invoke(Arc<Abi>),
    /// `[address]`: in host code, ends what each `Alias` says of that memory, which has a new owner.
    Disown,
    /// `[address, value]`, or `[address, expected, value]`. Gives the old value.
    Atomic(Atomic),
    /// `[]`.
    Fence(Scope),
    /// Waits for other threads.
    Sync(Sync),
    /// `[]`: leaves every function if any thread has recorded a fault.
    Poll,
    /// `[]`: a cycle counter.
    Clock,
    /// `[]`: nanoseconds, by a clock that the whole device shares.
    Timer,
    /// `[address, rank]`: where an address in shared memory lies in the cluster's block with this rank, from 0.
    /// Both addresses are `I64`, so that the object counts as having escaped.
    MapShared,
}

impl Op {
    /// Whether it belongs to no block, and can be used anywhere in its function.
    pub fn is_floating(&self) -> bool {
        matches!(self, Op::Const(_) | Op::Param(_) | Op::Slot(_) | Op::Global(_) | Op::Special(_))
    }

    /// Whether it is `threadIdx` or one of its kin.
    pub fn tells_thread(&self) -> bool {
        use Special::*;
        matches!(self, Op::Special(ThreadIdx(_) | BlockIdx(_) | BlockDim(_) | GridDim(_)))
    }

    /// Whether its result depends on its operands alone.
    pub fn is_pure(&self) -> bool {
        matches!(
            self,
            Op::Unary(_)
                | Op::Binary(_)
                | Op::Compare(_)
                | Op::Cast(_)
                | Op::Select
                | Op::Fma
                | Op::Offset
                | Op::StackTop
        )
    }

    /// Whether it must run even if nothing uses its result.
    pub fn has_effect(&self) -> bool {
        !self.is_pure()
            && !matches!(self, Op::Load(Access::Plain | Access::Known(_)) | Op::Alloca(_))
    }
}

/// How a load or store is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Access {
    /// As the optimizer sees fit.
    Plain,
    /// Plain, in host code, of memory that some other accesses cannot touch.
    Known(Alias),
    /// Other threads may be watching.
    Volatile,
    /// Of an integer, with a hint for a GPU's caches. On the CPU it is plain.
    Hinted(Hint),
}

/// PTX's cache operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in PTX")]
pub enum Hint {
    Ca,
    Cg,
    Cs,
    Lu,
    Wb,
    Wt,
}

/// What `Op::Rounded` computes. Its operands have the result's type, except in a conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "self-describing")]
pub enum Rounded {
    Add,
    Mul,
    Div,
    Sqrt,
    Fma,
    /// `F64` to `F32`.
    Narrow,
    /// Of an `I64`.
    FromSigned,
    /// Of an `I64`.
    FromUnsigned,
}

/// A direction of rounding, numbered as C's `FLT_ROUNDS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "self-describing")]
pub enum Direction {
    Zero,
    Nearest,
    Up,
    Down,
}

/// What the launch gives every thread. Indices count from 0, and an axis is 0, 1 or 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in CUDA or in `CufHeader`")]
pub enum Special {
    ThreadIdx(u8),
    BlockIdx(u8),
    BlockDim(u8),
    GridDim(u8),
    /// In blocks.
    ClusterDim(u8),
    SharedBytes,
    StackBytes,
    Log,
    GridBarrier,
    /// Where the dynamic shared memory starts.
    DynamicShared,
    /// Where the thread's `StackBytes` of scratch memory start.
    StackBase,
}

impl Special {
    /// Its type.
    pub fn ty(self) -> Ty {
        match self {
            Special::Log | Special::GridBarrier | Special::DynamicShared | Special::StackBase => {
                Ty::Ptr
            }
            _ => Ty::I32,
        }
    }
}

/// An operation on one value. The counts of zeros give the width for 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "self-describing")]
pub enum Unary {
    FNeg,
    FAbs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    PopCount,
    LeadingZeros,
    TrailingZeros,
    ReverseBits,
}

/// An operation on two values of one type. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "self-describing")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Signed. Gives some value for a zero divisor.
    Div,
    /// Signed. Gives some value for a zero divisor.
    Rem,
    Min,
    Max,
    And,
    Or,
    Xor,
    /// Shifts take their count modulo the width.
    Shl,
    LShr,
    AShr,
    MulHigh,
    UMulHigh,
    /// Of two `I64`s that fit in 32 bits, which a GPU multiplies in one instruction.
    MulWide,
    /// A sum that is known not to wrap.
    AddExact,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// As the GPU has it: a NaN loses to a number, and -0 is less than +0. Host code may give
    /// either zero.
    FMin,
    FMax,
    /// `FMin` and `FMax` in host code, where neither operand is a NaN.
    FLesser,
    FGreater,
    CopySign,
    /// `[x, exact]`: a GPU's own approximation of a function of `x`, and on the CPU `exact`.
    Estimate(Estimate),
}

/// A function that a GPU approximates in hardware. Only `Rsqrt` may be of `F64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in Fortran")]
pub enum Estimate {
    Rsqrt,
    Exp,
    Log,
    Log10,
    Sin,
    Cos,
}

/// A comparison. Of floats, only `Ne` holds for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "self-describing")]
pub enum Compare {
    Eq,
    Ne,
    Lt,
    Le,
    /// Unsigned less than.
    Below,
    /// Unsigned less than or equal.
    BelowEq,
}

/// A change of type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cast {
    /// Integer to integer, keeping the sign.
    Signed,
    /// Integer to integer, filling with zeros.
    Unsigned,
    /// `Signed`, of a subscript. Where neighbouring threads have evenly spaced operands their
    /// results may be evenly spaced too, even if an operand has wrapped.
    Index,
    /// Float to float.
    Float,
    /// Signed integer to float.
    ToFloat,
    /// Float to signed integer: toward zero, saturating, and 0 for a NaN. Host code gives any value
    /// for what is out of range.
    ToInt,
    /// The same bits, also between `Ptr` and `I64`.
    Bits,
}

/// An atomic update, among the threads of the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in CUDA")]
pub enum Atomic {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Exchange,
    Inc,
    Dec,
    /// Of integers only.
    CompareAndSwap,
}

/// Which threads a fence orders memory for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in CUDA")]
pub enum Scope {
    Block,
    Device,
    System,
}

/// A barrier or warp operation, as `CufWait` defines it. A `mask` that is the constant 0 means the
/// lanes that are here together. Results are `I32`, except a shuffle's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sync {
    /// `[]`: lets other threads run, or with `[mask]`, of every lane, those of its warp. Only plans for the CPU have it.
    Yield,
    /// `[]`.
    Barrier,
    /// `[predicate]`.
    BarrierAnd,
    /// `[predicate]`.
    BarrierOr,
    /// `[predicate]`.
    BarrierCount,
    /// `[]`: a barrier of the whole cluster.
    Cluster,
    /// `[mask]`: `syncwarp`.
    Warp,
    /// `[mask]`, which is 0.
    ActiveMask,
    /// `[mask, predicate]`.
    All,
    /// `[mask, predicate]`.
    Any,
    /// `[mask, predicate]`.
    Ballot,
    /// `[mask, value]`, `I32` or `I64`.
    MatchAny,
    /// `[mask, value]`, `I32` or `I64`.
    MatchAll,
    /// `[mask, value, lane, clamp]`, with a value that is `I32` or `I64`.
    Shuffle(Shuffle),
}

impl Sync {
    /// Whether it works within a warp, and so has a mask.
    pub fn is_warp(self) -> bool {
        !matches!(
            self,
            Sync::Yield
                | Sync::Barrier
                | Sync::BarrierAnd
                | Sync::BarrierOr
                | Sync::BarrierCount
                | Sync::Cluster
        )
    }
}

/// The modes of PTX's `shfl.sync`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "named as in CUDA")]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}
