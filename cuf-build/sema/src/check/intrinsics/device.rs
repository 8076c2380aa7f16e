//! The rows of CUDA Fortran's intrinsic procedures.

use super::rewrite;
use super::row::Op::{
    Convert, Device, Elemental as Each, Function, Maskless, Math, Statement, Subroutine,
};
use super::row::*;
use crate::typed::DeviceOp::{self as D, Atomic, Shuffle};
use crate::typed::{Atomic as A, Elemental as E, Shuffle as S, Subroutine as Sub};

const PRED: Arg = arg("pred", LOGICAL | INTEGER).scalar().role(Role::Predicate);
const MASK: Arg = lane("mask");
const WORD: Arg = arg("value", ORDERED).kinds(12).scalar();
const WIDTH: Arg = lane("width").optional();
const MEM: Arg = arg("mem", ORDERED).kinds(12).scalar().role(Role::Changed);
const STORED: Arg = arg("value", ORDERED).scalar().role(Role::Stored);
const UPDATE: &[Arg] = &[MEM, STORED];
const BITWISE: &[Arg] = &[Arg { sorts: INTEGER, ..MEM }, Arg { sorts: INTEGER, ..STORED }];
const WRAPPING: &[Arg] =
    &[Arg { sorts: INTEGER, ..MEM.kinds(4) }, Arg { keyword: "imax", sorts: INTEGER, ..STORED }];
const BITS: &[Arg] = &[arg("i", INTEGER).kinds(12)];
const WORDS: &[Arg] = &[arg("i", INTEGER).kinds(4), arg("j", INTEGER).kinds(4)];
const LONGS: &[Arg] = &[arg("i", INTEGER).kinds(8), arg("j", INTEGER).kinds(8)];
const FLOATS: [Arg; 3] =
    [arg("x", REAL).kinds(4), arg("y", REAL).kinds(4), arg("z", REAL).kinds(4)];
const DOUBLES: [Arg; 3] =
    [arg("x", REAL).kinds(8), arg("y", REAL).kinds(8), arg("z", REAL).kinds(8)];
const FLOAT: Arg = FLOATS[0];
const DOUBLE: Arg = DOUBLES[0];
const BOTH: &[Arg] =
    &[arg("x", REAL), arg("s", REAL).role(Role::Same(0)), arg("c", REAL).role(Role::Same(0))];

const fn lane(keyword: &'static str) -> Arg {
    arg(keyword, INTEGER).scalar().role(Role::Integer4)
}

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    row("syncthreads", &[], NOTHING, Subroutine(Sub::SyncThreads)),
    row("syncwarp", &[MASK], NOTHING, Subroutine(Sub::SyncWarp)),
    row("threadfence_block", &[], NOTHING, Subroutine(Sub::FenceBlock)),
    row("threadfence", &[], NOTHING, Subroutine(Sub::FenceDevice)),
    row("threadfence_system", &[], NOTHING, Subroutine(Sub::FenceSystem)),
    row("syncthreads_and", &[PRED], INTEGER4, Device(D::BarrierAnd)),
    row("syncthreads_or", &[PRED], INTEGER4, Device(D::BarrierOr)),
    row("syncthreads_count", &[PRED], INTEGER4, Device(D::BarrierCount)),

    row("atomicadd", UPDATE, SAME, Device(Atomic(A::Add))),
    row("atomicsub", UPDATE, SAME, Device(Atomic(A::Sub))),
    row("atomicmax", UPDATE, SAME, Device(Atomic(A::Max))),
    row("atomicmin", UPDATE, SAME, Device(Atomic(A::Min))),
    row("atomicexch", UPDATE, SAME, Device(Atomic(A::Exch))),
    row("atomicand", BITWISE, SAME, Device(Atomic(A::And))),
    row("atomicor", BITWISE, SAME, Device(Atomic(A::Or))),
    row("atomicxor", BITWISE, SAME, Device(Atomic(A::Xor))),
    row("atomicinc", WRAPPING, SAME, Device(Atomic(A::Inc))),
    row("atomicdec", WRAPPING, SAME, Device(Atomic(A::Dec))),
    row("atomiccas", &[MEM, Arg { keyword: "comp", ..STORED }, Arg { keyword: "val", ..STORED }], SAME, Device(D::CompareAndSwap)),

    row("allthreads", &[PRED], LOGICAL4, Maskless(D::All)),
    row("anythread", &[PRED], LOGICAL4, Maskless(D::Any)),
    row("ballot", &[PRED], INTEGER4, Maskless(D::Ballot)),
    row("all_sync", &[MASK, PRED], INTEGER4, Device(D::All)),
    row("any_sync", &[MASK, PRED], INTEGER4, Device(D::Any)),
    row("ballot_sync", &[MASK, PRED], INTEGER4, Device(D::Ballot)),
    row("activemask", &[], INTEGER4, Device(D::ActiveMask)),
    row("match_any_sync", &[MASK, WORD], INTEGER4, Device(D::MatchAny)),
    row("match_all_sync", &[MASK, WORD, arg("pred", INTEGER).kinds(4).scalar().role(Role::Changed)], INTEGER4, Device(D::MatchAll)),
    row("__shfl", &[WORD, lane("srclane"), WIDTH], SAME, Maskless(Shuffle(S::Index))),
    row("__shfl_up", &[WORD, lane("delta"), WIDTH], SAME, Maskless(Shuffle(S::Up))),
    row("__shfl_down", &[WORD, lane("delta"), WIDTH], SAME, Maskless(Shuffle(S::Down))),
    row("__shfl_xor", &[WORD, lane("lanemask"), WIDTH], SAME, Maskless(Shuffle(S::Xor))),
    row("__shfl_sync", &[MASK, WORD, lane("srclane"), WIDTH], Returns::Like(1), Device(Shuffle(S::Index))),
    row("__shfl_up_sync", &[MASK, WORD, lane("delta"), WIDTH], Returns::Like(1), Device(Shuffle(S::Up))),
    row("__shfl_down_sync", &[MASK, WORD, lane("delta"), WIDTH], Returns::Like(1), Device(Shuffle(S::Down))),
    row("__shfl_xor_sync", &[MASK, WORD, lane("lanemask"), WIDTH], Returns::Like(1), Device(Shuffle(S::Xor))),
    row("clock", &[], INTEGER4, Device(D::Clock)),
    row("clock64", &[], INTEGER8, Device(D::Clock)),

    row("__popc __popcll", BITS, INTEGER4, Each(E::PopCount)),
    row("__clz __clzll", BITS, INTEGER4, Each(E::LeadingZeros)),
    row("__ffs __ffsll", BITS, INTEGER4, Function(rewrite::first_set)),
    row("__brev __brevll", BITS, SAME, Each(E::ReverseBits)),
    row("__mulhi mulhi", WORDS, SAME, Each(E::MultiplyHigh { signed: true })),
    row("__umulhi umulhi", WORDS, SAME, Each(E::MultiplyHigh { signed: false })),
    row("__mul64hi mul64hi", LONGS, SAME, Each(E::MultiplyHigh { signed: true })),
    row("__umul64hi umul64hi", LONGS, SAME, Each(E::MultiplyHigh { signed: false })),

    row("__int_as_float int_as_float", &[lane("i").kinds(4)], REAL4, Function(rewrite::reinterpret)),
    row("__float_as_int float_as_int", &[FLOAT.scalar()], INTEGER4, Function(rewrite::reinterpret)),
    row("__longlong_as_double longlong_as_double", &[arg("i", INTEGER).kinds(8).scalar()], REAL8, Function(rewrite::reinterpret)),
    row("__double_as_longlong double_as_longlong", &[DOUBLE.scalar()], INTEGER8, Function(rewrite::reinterpret)),
    row("__double2hiint __double2loint", &[DOUBLE.scalar()], INTEGER4, Function(rewrite::half_of_double)),
    row("__hiloint2double", &[lane("i").kinds(4), lane("j").kinds(4)], REAL8, Function(rewrite::double_of_halves)),
    row("__int2float_rn __ll2float_rn", BITS, REAL4, Convert),
    row("__int2double_rn __ll2double_rn", BITS, REAL8, Convert),
    row("__double2float_rn", &[DOUBLE], REAL4, Convert),

    row("__fmaf_rn", &FLOATS, SAME, Each(E::Fma)),
    row("__fma_rn", &DOUBLES, SAME, Each(E::Fma)),
    row("__fsqrt_rn", &[FLOAT], SAME, Each(E::Sqrt)),
    row("__dsqrt_rn", &[DOUBLE], SAME, Each(E::Sqrt)),
    row("__fadd_rn __fmul_rn __fdiv_rn __fdividef __powf", &[FLOAT, FLOATS[1]], SAME, Function(rewrite::operation)),
    row("__dadd_rn __dmul_rn __ddiv_rn", &[DOUBLE, DOUBLES[1]], SAME, Function(rewrite::operation)),
    row("__frcp_rn __exp10f __log2f", &[FLOAT], SAME, Function(rewrite::operation)),
    row("__drcp_rn", &[DOUBLE], SAME, Function(rewrite::operation)),
    row("__sinf __cosf __tanf __expf __logf __log10f", &[FLOAT], SAME, Math),
    row("rsqrt", &[arg("x", REAL)], SAME, Math),
    row("signbit", &[arg("x", REAL)], INTEGER4, Function(rewrite::sign_bit)),
    row("sincos sincospi __sincosf", BOTH, NOTHING, Statement(rewrite::sine_and_cosine)),
];

/// The intrinsic procedures that have no row yet.
pub static PENDING: &str = "__float2half_rn __half2float __ldca __ldcg __ldcs __ldcv __ldlu __mul24 __sad __saturatef __stcg __stcs \
    __stwb __stwt __uint2double_rn __umul24 __usad atomicaddvector cluster_block_index cluster_dim_blocks \
    cluster_map_shared_rank globaltimer saturate this_cluster this_grid this_thread_block this_warp";

/// Whether this is one of the many conversions and operations that are named for their rounding.
pub fn is_rounded(name: &str) -> bool {
    let stems = "dadd ddiv dmul double2float double2int double2ll double2uint double2ull drcp dsqrt fadd fdiv float2int \
                 float2ll float2uint fma fmaf fmul frcp fsqrt int2float ll2double ll2float uint2float ull2double ull2float";
    let parts = name.strip_prefix("__").and_then(|name| name.split_once('_'));
    parts.is_some_and(|(stem, mode)| {
        matches!(mode, "rn" | "rz" | "ru" | "rd") && stems.split(' ').any(|it| it == stem)
    })
}
