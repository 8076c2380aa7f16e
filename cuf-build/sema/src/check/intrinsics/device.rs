//! The rows of CUDA Fortran's intrinsic procedures.

use super::row::Op::{
    Convert, Device, Elemental as Each, Function, Inquiry, Maskless, Math, Statement, Subroutine,
};
use super::row::*;
use super::{cuda, rewrite};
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

const WORD4: Arg = WORDS[0].scalar();
const THREE_WORDS: &[Arg] = &[WORD4, Arg { keyword: "j", ..WORD4 }, Arg { keyword: "k", ..WORD4 }];
const LONG: Arg = LONGS[0].scalar();
const CACHED: Arg = arg("x", NUMERIC).kinds(14);
const TARGET: Arg = arg("y", NUMERIC).kinds(14).changed();
const ROUNDED: super::row::Op = Function(cuda::rounded);

/// The names of these operations with each rounding, or with `directed` each but the nearest.
macro_rules! rounded {
    (directed $first:literal $($rest:literal)*) => {
        concat!($first, "_rz ", $first, "_ru ", $first, "_rd" $(, " ", rounded!(directed $rest))*)
    };
    ($first:literal $($rest:literal)*) => {
        concat!($first, "_rn ", rounded!(directed $first) $(, " ", rounded!($rest))*)
    };
}

const fn lane(keyword: &'static str) -> Arg {
    arg(keyword, INTEGER).scalar().role(Role::Integer4)
}

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    row("syncthreads", &[], NOTHING, Subroutine(Sub::SyncThreads)),
    row("syncthreads", &[arg("group", ANY).scalar()], NOTHING, Statement(cuda::wait_for_group)),
    row("syncwarp", &[MASK], NOTHING, Subroutine(Sub::SyncWarp)),
    row("threadfence_block", &[], NOTHING, Subroutine(Sub::FenceBlock)),
    row("threadfence", &[], NOTHING, Subroutine(Sub::FenceDevice)),
    row("threadfence_system", &[], NOTHING, Subroutine(Sub::FenceSystem)),
    row("syncthreads_and", &[PRED], INTEGER4, Device(D::BarrierAnd)),
    row("syncthreads_or", &[PRED], INTEGER4, Device(D::BarrierOr)),
    row("syncthreads_count", &[PRED], INTEGER4, Device(D::BarrierCount)),
    row("__cluster_dim_x", &[], INTEGER4, Device(D::ClusterDim(0))),
    row("__cluster_dim_y", &[], INTEGER4, Device(D::ClusterDim(1))),
    row("__cluster_dim_z", &[], INTEGER4, Device(D::ClusterDim(2))),
    row("cluster_map_shared_rank", &[arg("x", ANY), lane("rank")], INTEGER8, Inquiry(cuda::map_shared)),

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
    row("globaltimer", &[], INTEGER8, Device(D::Timer)),
    row("__ldca __ldcg __ldcs __ldlu __ldcv", &[CACHED], SAME, Function(cuda::hinted_load)),
    row("__stwb __stcg __stcs __stwt", &[TARGET, CACHED.role(Role::Stored)], NOTHING, Statement(cuda::hinted_store)),

    row("__mul24 __umul24", WORDS, SAME, Function(cuda::short_product)),
    row("__sad __usad", THREE_WORDS, SAME, Function(cuda::distance)),
    row("__popc __popcll", BITS, INTEGER4, Each(E::PopCount)),
    row("__clz __clzll", BITS, INTEGER4, Each(E::LeadingZeros)),
    row("__ffs __ffsll", BITS, INTEGER4, Function(cuda::first_set)),
    row("__brev __brevll", BITS, SAME, Each(E::ReverseBits)),
    row("__mulhi mulhi", WORDS, SAME, Each(E::MultiplyHigh { signed: true })),
    row("__umulhi umulhi", WORDS, SAME, Each(E::MultiplyHigh { signed: false })),
    row("__mul64hi mul64hi", LONGS, SAME, Each(E::MultiplyHigh { signed: true })),
    row("__umul64hi umul64hi", LONGS, SAME, Each(E::MultiplyHigh { signed: false })),

    row("__int_as_float int_as_float", &[lane("i").kinds(4)], REAL4, Function(cuda::reinterpret)),
    row("__float_as_int float_as_int", &[FLOAT.scalar()], INTEGER4, Function(cuda::reinterpret)),
    row("__longlong_as_double longlong_as_double", &[arg("i", INTEGER).kinds(8).scalar()], REAL8, Function(cuda::reinterpret)),
    row("__double_as_longlong double_as_longlong", &[DOUBLE.scalar()], INTEGER8, Function(cuda::reinterpret)),
    row("__double2hiint __double2loint", &[DOUBLE.scalar()], INTEGER4, Function(cuda::half_of_double)),
    row("__hiloint2double", &[lane("i").kinds(4), lane("j").kinds(4)], REAL8, Function(cuda::double_of_halves)),
    row("__int2float_rn __ll2float_rn", BITS, REAL4, Convert),
    row("__int2double_rn __ll2double_rn", BITS, REAL8, Convert),
    row("__double2float_rn", &[DOUBLE], REAL4, Convert),
    row("__float2half_rn", &[FLOAT], Returns::Of(REAL, 2), Convert),
    row("__half2float", &[arg("x", REAL).kinds(2)], REAL4, Convert),
    row(rounded!("__float2int" "__float2uint"), &[FLOAT.scalar()], INTEGER4, ROUNDED),
    row(rounded!("__float2ll" "__float2ull"), &[FLOAT.scalar()], INTEGER8, ROUNDED),
    row(rounded!("__double2int" "__double2uint"), &[DOUBLE.scalar()], INTEGER4, ROUNDED),
    row(rounded!("__double2ll" "__double2ull"), &[DOUBLE.scalar()], INTEGER8, ROUNDED),
    row(rounded!(directed "__double2float"), &[DOUBLE.scalar()], REAL4, ROUNDED),
    row(concat!(rounded!(directed "__int2float"), " ", rounded!("__uint2float")), &[WORD4], REAL4, ROUNDED),
    row(concat!(rounded!(directed "__ll2float"), " ", rounded!("__ull2float")), &[LONG], REAL4, ROUNDED),
    row(concat!(rounded!(directed "__ll2double"), " ", rounded!("__ull2double")), &[LONG], REAL8, ROUNDED),
    row("__uint2double_rn", &[WORD4], REAL8, ROUNDED),

    row(rounded!(directed "__frcp" "__fsqrt"), &[FLOAT.scalar()], SAME, ROUNDED),
    row(rounded!(directed "__drcp" "__dsqrt"), &[DOUBLE.scalar()], SAME, ROUNDED),
    row(rounded!(directed "__fadd" "__fmul" "__fdiv"), &[FLOAT.scalar(), FLOATS[1].scalar()], SAME, ROUNDED),
    row(rounded!(directed "__dadd" "__dmul" "__ddiv"), &[DOUBLE.scalar(), DOUBLES[1].scalar()], SAME, ROUNDED),
    row(rounded!(directed "__fmaf"), &[FLOAT.scalar(), FLOATS[1].scalar(), FLOATS[2].scalar()], SAME, ROUNDED),
    row(rounded!(directed "__fma"), &[DOUBLE.scalar(), DOUBLES[1].scalar(), DOUBLES[2].scalar()], SAME, ROUNDED),
    row("saturate __saturatef", &[FLOAT], SAME, Function(cuda::saturate)),

    row("__fmaf_rn", &FLOATS, SAME, Each(E::Fma)),
    row("__fma_rn", &DOUBLES, SAME, Each(E::Fma)),
    row("__fsqrt_rn", &[FLOAT], SAME, Each(E::Sqrt)),
    row("__dsqrt_rn", &[DOUBLE], SAME, Each(E::Sqrt)),
    row("__fadd_rn __fmul_rn __fdiv_rn __fdividef __powf", &[FLOAT, FLOATS[1]], SAME, Function(cuda::operation)),
    row("__dadd_rn __dmul_rn __ddiv_rn", &[DOUBLE, DOUBLES[1]], SAME, Function(cuda::operation)),
    row("__frcp_rn __exp10f __log2f", &[FLOAT], SAME, Function(cuda::operation)),
    row("__drcp_rn", &[DOUBLE], SAME, Function(cuda::operation)),
    row("__sinf __cosf __tanf __expf __logf __log10f", &[FLOAT], SAME, Math),
    row("rsqrt", &[arg("x", REAL)], SAME, Math),
    row("signbit", &[arg("x", REAL)], INTEGER4, Function(rewrite::sign_bit)),
    row("sincos sincospi __sincosf", BOTH, NOTHING, Statement(cuda::sine_and_cosine)),
];

/// The intrinsic procedures that have no row yet.
pub static PENDING: &str = "atomicaddvector";
