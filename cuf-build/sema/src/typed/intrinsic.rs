//! The intrinsic operations that remain after folding.
//!
//! Each comment lists the arguments in order; one in brackets may be `None`, and is still there.
//! A `kind=` argument is gone, since the expression's type has it. A `dim=` is a constant, and part
//! of the operation, counted from 0. Arguments that the standard wants of one type have one type.

/// An intrinsic function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    /// Applied to each element.
    Elemental(Elemental),
    /// Applied to each element, by the function `NAME_r4`, `_r8`, `_c4` or `_c8` of the built-in
    /// math modules, as the first real or complex argument decides. Integer arguments have kind 4.
    Math(&'static str),
    /// Takes whole arrays.
    Array(ArrayOp),
    /// Works with the device or with other threads. Its arguments are scalars, unless it says otherwise.
    Device(DeviceOp),
    /// `(a)`: a `Var` that is an optional dummy.
    Present,
    /// Asks about an object without reading its elements.
    Inquiry(Inquiry),
    /// Works on text.
    Text(TextOp),
}

impl Intrinsic {
    /// Whether it reads no element of its arguments.
    pub fn is_inquiry(self) -> bool {
        use ArrayOp::*;
        matches!(
            self,
            Intrinsic::Present
                | Intrinsic::Inquiry(_)
                | Intrinsic::Array(Size(_) | Shape | LowerBound(_) | UpperBound(_) | IsContiguous)
        )
    }
}

/// An inquiry that is not constant. Those on bounds are `ArrayOp`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inquiry {
    /// `(string)`.
    Length,
    /// `(object)`: `allocated`, or `associated` with no target, of data or a procedure pointer.
    Allocated,
    /// `(pointer, target)`.
    Associated,
    /// `(a, b)`.
    SameType,
    /// `(a, mold)`.
    Extends,
    /// `(a)`: the bytes in one element.
    ElementBytes,
    /// `(x)`: the address of a variable's first element or of a procedure, as an integer of kind 8.
    Address,
    /// `(a)`, of assumed rank.
    Rank,
    /// `(a)`, of assumed rank: whether it stands for an assumed-size array.
    IsAssumedSize,
}

/// A function of text. Those that only read it and give a number are calls of the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextOp {
    /// `(string)`.
    Trim,
    /// `(string, ncopies)`.
    Repeat,
    /// `(string)`, elemental.
    AdjustLeft,
    /// `(string)`, elemental.
    AdjustRight,
    /// `(string)`, elemental.
    TrimmedLength,
    /// `(i)`, elemental: `char` and `achar`.
    Character,
    /// `(c)`, elemental: `ichar` and `iachar`.
    Code,
    /// `(string, length)`, elemental in `string`: cut or padded to a length that is not constant.
    Resize,
}

/// An elemental function that needs no library. Positions, counts and sizes may have any kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elemental {
    /// `(a)`, integer or real.
    Abs,
    /// `(a, b)`, integer or real.
    Sign,
    /// `(x, y)`, integer or real.
    Dim,
    /// `(a1, a2, ...)`, integer, real or text.
    Min,
    /// `(a1, a2, ...)`, integer, real or text.
    Max,
    /// `(a, p)`, integer.
    Mod,
    /// `(a, p)`, integer.
    Modulo,
    /// `(x)`, real.
    Sqrt,
    /// `(a, b, c)`, real: `a*b + c` with one rounding.
    Fma,
    /// `(a)`, real, to a whole number of the same kind.
    Whole(Rounding),
    /// `(a)`, real, to an integer.
    ToInteger(Rounding),
    /// `(x, y)`, both real of the result's kind.
    Complex,
    /// `(z)`.
    Conjugate,
    /// `(z)`.
    Imaginary,
    /// `(tsource, fsource, mask)`, of any type.
    Merge,
    /// `(i, j)`.
    And,
    /// `(i, j)`.
    Or,
    /// `(i, j)`.
    Xor,
    /// `(i)`.
    Not,
    /// `(i, shift)`: `ishft`.
    Shift,
    /// `(i, shift)`.
    ShiftLeft,
    /// `(i, shift)`, filling with zeros.
    ShiftRight,
    /// `(i, shift)`, filling with the sign.
    ShiftArithmetic,
    /// `(i, shift, [size])`: `ishftc`.
    Rotate,
    /// `(i, j, shift)`: `dshiftl`.
    DoubleShiftLeft,
    /// `(i, j, shift)`: `dshiftr`.
    DoubleShiftRight,
    /// `(i, pos)`.
    BitTest,
    /// `(i, pos)`.
    BitSet,
    /// `(i, pos)`.
    BitClear,
    /// `(i, pos, len)`: `ibits`.
    Bits,
    /// `(i, j, mask)`.
    MergeBits,
    /// `(i)`.
    MaskLeft,
    /// `(i)`.
    MaskRight,
    /// `(i, j)`, of any two kinds: `blt`, and with `Not` or swapped arguments its three kin.
    BitsLess,
    /// `(i)`.
    PopCount,
    /// `(i)`.
    PopParity,
    /// `(i)`.
    LeadingZeros,
    /// `(i)`.
    TrailingZeros,
    /// `(i)`: `__brev`.
    ReverseBits,
    /// `(i, j)`: the high half of the product, as `__mulhi` or, unsigned, `__umulhi`.
    MultiplyHigh {
        /// Whether the operands are signed.
        signed: bool,
    },
}

/// How a real becomes whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// `aint`, `int`.
    TowardZero,
    /// `floor`.
    Down,
    /// `ceiling`.
    Up,
    /// `anint`, `nint`.
    HalfAway,
    /// `ieee_rint`.
    HalfEven,
}

/// An inquiry on bounds that is not constant, or a transformational function. The inquiries also take
/// an assumed rank, without a dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArrayOp {
    /// `(array)`.
    Size(Option<usize>),
    /// `(source)`.
    Shape,
    /// `(array)`.
    LowerBound(Option<usize>),
    /// `(array)`.
    UpperBound(Option<usize>),
    /// `(array)`.
    IsContiguous,
    /// `(array, [mask])`.
    Reduce(Reduction, Option<usize>),
    /// `(array, [mask], [back])`.
    MaxLocation(Option<usize>),
    /// `(array, [mask], [back])`.
    MinLocation(Option<usize>),
    /// `(array, [mask], [back], value)`.
    FindLocation(Option<usize>),
    /// `(a, b)`, both of the result's type.
    DotProduct,
    /// `(a, b)`, both of the result's type.
    MatMul,
    /// `(matrix)`.
    Transpose,
    /// `(source, shape, [pad], [order])`.
    Reshape,
    /// `(source, ncopies)`.
    Spread(usize),
    /// `(array, shift)`.
    CircularShift(usize),
    /// `(array, shift, [boundary])`.
    EndOffShift(usize),
    /// `(array, mask, [vector])`.
    Pack,
    /// `(vector, mask, field)`.
    Unpack,
    /// `(source, [size])`. The expression's type and rank are the mold's. A mold that is text of no
    /// constant length follows as a third argument, for its length alone.
    Transfer,
}

/// How a reduction combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in Fortran")]
pub enum Reduction {
    Sum,
    Product,
    MaxVal,
    MinVal,
    Count,
    All,
    Any,
    Parity,
    IAll,
    IAny,
    IParity,
    Norm2,
}

/// A function of CUDA Fortran. A `pred` is a logical, and a `mask`, lane or width has kind 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceOp {
    /// `(mem, value)`: `mem` is a variable and `value` has its type.
    Atomic(Atomic),
    /// `(mem, compare, value)`.
    CompareAndSwap,
    /// `(pred)`.
    BarrierAnd,
    /// `(pred)`.
    BarrierOr,
    /// `(pred)`.
    BarrierCount,
    /// `([mask], pred)`, with an integer or a logical result.
    All,
    /// `([mask], pred)`, with an integer or a logical result.
    Any,
    /// `([mask], pred)`.
    Ballot,
    /// `()`.
    ActiveMask,
    /// `(mask, value)`.
    MatchAny,
    /// `(mask, value, result)`: `result` is an integer variable of kind 4.
    MatchAll,
    /// `([mask], value, lane, [width])`. `value` is integer or real, of kind 4 or 8.
    Shuffle(Shuffle),
    /// `()`: `clock`, `clock64`.
    Clock,
    /// `()`: `globaltimer`.
    Timer,
    /// `()`: the blocks of a cluster along this axis, which counts from 0.
    ClusterDim(u8),
    /// `(address, rank)`, of kinds 8 and 4: `cluster_map_shared_rank`.
    MapShared,
    /// `(operands...)`, with one rounding, which is not `HalfAway`.
    Rounded(Rounded, Rounding),
    /// `(x)`: the value of a variable, which may be an array, of numbers of more than one byte.
    Load(Cache),
}

/// An operation that is named for its rounding. Arithmetic is on reals of the result's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "self-describing")]
pub enum Rounded {
    Add,
    Multiply,
    Divide,
    Sqrt,
    Fma,
    /// Between a real and an integer that may be read as unsigned, or to a narrower real.
    Convert {
        signed: bool,
    },
}

/// What a load or a store asks of the caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "what CUDA's `ca`, `cg`, `cs`, `lu`, `cv`, `wb` and `wt` stand for")]
pub enum Cache {
    All,
    Global,
    Streaming,
    LastUse,
    Volatile,
    WriteBack,
    WriteThrough,
}

/// An atomic update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in CUDA Fortran")]
pub enum Atomic {
    Add,
    Sub,
    Max,
    Min,
    Exch,
    And,
    Or,
    Xor,
    Inc,
    Dec,
}

/// Which lane a shuffle reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    /// The lane with this number, counted from 1.
    Index,
    /// The lane this far below.
    Up,
    /// The lane this far above.
    Down,
    /// The lane whose number differs in these bits.
    Xor,
}

/// An intrinsic subroutine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subroutine {
    /// `()`.
    SyncThreads,
    /// `()`: `syncthreads` of a `grid_group`.
    SyncGrid,
    /// `()`: `syncthreads` of a `cluster_group`.
    SyncCluster,
    /// `(variable, value)`, of one type and rank, as for `DeviceOp::Load`.
    Store(Cache),
    /// `(mask)`, of kind 4.
    SyncWarp,
    /// `()`.
    FenceBlock,
    /// `()`.
    FenceDevice,
    /// `()`.
    FenceSystem,
    /// `(from, to)`.
    MoveAlloc,
    /// `(address, pointer)` or `(address, pointer, shape)`: `c_f_pointer` and `c_f_procpointer`. The
    /// address is an integer of kind 8.
    PointAt,
}

/// The function that a fast one such as `__expf` stands for. Any other name stays as it is.
pub fn exact_form(name: &'static str) -> &'static str {
    name.strip_prefix("__").and_then(|name| name.strip_suffix('f')).unwrap_or(name)
}
