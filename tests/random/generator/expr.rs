//! Expressions, filled in from patterns.
//!
//! In a pattern `#` is the result's kind, `@` its bits, and a letter in braces is an operand:
//!
//! | Operand | Type |
//! | --- | --- |
//! | `x` | the result's |
//! | `i`, `l` | default integer, default logical |
//! | `n`, `r` | an integer and a real, each of one random kind throughout the pattern |
//! | `p` | the real of the result's kind |
//! | `u`, `e`, `s` | a scalar default integer that is uniform, evenly spaced, or anything |
//! | `c` | a literal of the result's type |
//!
//! The first operand is never a literal, since a constant expression may not overflow.

use super::array::Length;
use super::variables::{INTEGER, LOGICAL, Spread, Ty};
use super::{INPUTS, Procedure};

const INTEGER_PATTERNS: &[&str] = &[
    "({x} + {x})",
    "({x} + {x})",
    "({x} - {x})",
    "({x} - {x})",
    "({x}*{x})",
    "({x}*{c})",
    "(-{x})",
    "({x}/ior(iand({x}, 30_#), 1_#))",
    "({x}/(-2_# - iand({x}, 7_#)))",
    "({x}/4_#)",
    "({x}**2_#)",
    "({x}**iand({x}, 3_#))",
    "mod({x}, 1_# + iand({x}, 15_#))",
    "modulo({x}, 7_#)",
    "modulo({x}, -2_# - iand({x}, 7_#))",
    "abs({x})",
    "sign({x}/2_#, {x})",
    "dim({x}/2_#, {x}/2_#)",
    "min({x}, {x})",
    "max({x}, {x}, {x})",
    "merge({x}, {x}, {l})",
    "merge({x}, {x}, {l})",
    "iand({x}, {x})",
    "ior({x}, {x})",
    "ieor({x}, {x})",
    "not({x})",
    "ishft({x}, modulo({i}, 2*@ + 1) - @)",
    "shiftl({x}, modulo({i}, @ + 1))",
    "shiftr({x}, modulo({i}, @ + 1))",
    "shifta({x}, modulo({i}, @))",
    "ishftc({x}, mod({i}, @))",
    "ishftc({x}, mod({i}, 5), 5 + iand({i}, 3))",
    "dshiftl({x}, {x}, modulo({i}, @ + 1))",
    "dshiftr({x}, {x}, modulo({i}, @ + 1))",
    "ibits({x}, modulo({i}, @/2), modulo({i}, @/2 + 1))",
    "ibset({x}, modulo({i}, @))",
    "ibclr({x}, modulo({i}, @))",
    "merge_bits({x}, {x}, {x})",
    "maskl(modulo({i}, @ + 1), #)",
    "maskr(modulo({i}, @ + 1), #)",
    "int(popcnt({n}) + poppar({n}), #)",
    "int(leadz({n}), #)",
    "int(trailz({n}), #)",
    "int({n}, #)",
    "int({n}*{i}, #)",
    "int(int(tame({r})*1048576, 8), #)",
    "nint(tame({r}), #)",
    "floor(tame({r}), #)",
    "ceiling(tame({r}), #)",
];

/// These keep a value evenly spaced, unless it wraps in a narrower kind.
const LINEAR_PATTERNS: &[&str] = &[
    "({x} + {x})",
    "({x} - {x})",
    "({x} + {c})",
    "({x}*{c})",
    "(-{x})",
    "int({n}, #)",
    "merge({x}, {x}, btest({u}, 0))",
];

/// Adding zero hides which zero `min` and `max` chose.
const REAL_PATTERNS: &[&str] = &[
    "({x} + {x})",
    "({x} - {x})",
    "({x}*{x})",
    "({x}/{x})",
    "({x}*{x} + {x})",
    "({x} - {x}*{x})",
    "({x}*{n})",
    "({x}**2)",
    "(-{x})",
    "abs({x})",
    "sqrt(abs({x}))",
    "sign({x}, tame({x}))",
    "(min(tame({x}), tame({x})) + 0)",
    "(max(tame({x}), tame({x})) + 0)",
    "(dim(tame({x}), tame({x})) + 0)",
    "(mod(tame({x}), abs(tame({x})) + 0.25_#) + 0)",
    "(aint(tame({x})) + 0)",
    "(anint(tame({x})) + 0)",
    "merge({x}, {x}, {l})",
    "real({n}, #)",
    "real({r}, #)",
];

const COMPLEX_PATTERNS: &[&str] = &[
    "({x} + {x})",
    "({x} - {x})",
    "({x}*{x})",
    "conjg({x})",
    "cmplx({p}, {p}, #)",
    "merge({x}, {x}, {l})",
];

const LOGICAL_PATTERNS: &[&str] = &[
    "btest({i}, 0)",
    "btest({i}, 1)",
    "btest({n}, modulo({i}, 8))",
    "(modulo({i}, 3) == 0)",
    "(modulo({i}, 5) /= 1)",
    "({i} < {i})",
    "({i} > 11)",
    "({n} <= {n})",
    "({n} >= {i})",
    "({n} == {n})",
    "({r} < {r})",
    "({r} >= {n})",
    "({r} /= {r})",
    "bge({n}, {n})",
    "blt({n}, {n})",
    "({l} .and. {l})",
    "({l} .or. {l})",
    "({l} .eqv. {l})",
    "({l} .neqv. {l})",
    "(.not. {l})",
];

/// With at most 200 threads, all these subscripts are from 1 to 512.
const UNIFORM_INPUTS: &[&str] =
    &["u", "blockIdx%x", "blockDim%x", "threadIdx%y", "xs(blockIdx%x + 300)", "xs(iand(u, 7) + 1)"];
const LINEAR_INPUTS: &[&str] = &["t", "threadIdx%x", "(threadIdx%x - 1)", "(t + 2147483640)"];
const SUBSCRIPTS: &[&str] =
    &["t", "t + 7", "2*t + iand(u, 3)", "400 - t", "threadIdx%x", "iand(t*t, 511) + 1"];

/// What an expression should be like.
#[derive(Clone, Copy)]
pub struct Want {
    pub spread: Spread,
    pub depth: u32,
    /// Nothing for a scalar.
    pub length: Option<Length>,
}

impl Want {
    pub fn scalar(spread: Spread, depth: u32) -> Want {
        Want { spread, depth, length: None }
    }
}

impl Procedure {
    /// An expression that is not constant.
    pub(super) fn expr(&mut self, ty: Ty, want: Want) -> String {
        if want.depth == 0 {
            return self.leaf(ty, want);
        }
        let inner = Want { depth: want.depth - 1, ..want };
        let function = self.callees.iter().rfind(|callee| callee.result.is_some()).cloned();
        if want.spread == Spread::Varying && want.length.is_none() {
            if let Some(callee) = function.filter(|_| self.chance(12)) {
                let call = self.fill(&format!("{}({INPUTS}, {{s}})", callee.name), ty, inner);
                return ty.convert(&call, callee.result.unwrap_or(ty));
            }
            if self.has_array_statements() && self.chance(12) {
                return self.reduction(ty, inner);
            }
        }
        if let Some(length) = want.length.filter(|_| self.chance(30)) {
            return self.transformation(ty, length, inner);
        }
        let patterns = match ty {
            Ty::Integer(_) if want.spread == Spread::Linear => LINEAR_PATTERNS,
            Ty::Integer(_) => INTEGER_PATTERNS,
            Ty::Real(_) => REAL_PATTERNS,
            Ty::Complex(_) => COMPLEX_PATTERNS,
            LOGICAL => LOGICAL_PATTERNS,
            Ty::Logical(_) => return ty.convert(&self.expr(LOGICAL, want), LOGICAL),
        };
        let pattern = self.pick(patterns);
        self.fill(pattern, ty, inner)
    }

    /// Replaces the operands of a pattern. The first is as `want` says, and the others may be less.
    pub(super) fn fill(&mut self, pattern: &str, ty: Ty, want: Want) -> String {
        let kind = ty.kind();
        let pattern = pattern.replace('#', &kind.to_string()).replace('@', &(8 * kind).to_string());
        let (integer, real) = (self.same_class(INTEGER), self.same_class(Ty::Real(4)));
        let mut parts = pattern.split('{');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for (position, part) in parts.enumerate() {
            let (letter, rest) = part.split_once('}').expect("the pattern closes its braces");
            let scalar = |spread| Want::scalar(spread, want.depth);
            text += &match letter {
                "x" => self.operand(ty, want, position),
                "i" => self.operand(INTEGER, want, position),
                "l" => self.expr(LOGICAL, Want { depth: want.depth.max(1), ..want }),
                "n" => self.operand(integer, want, position),
                "r" => self.operand(real, want, position),
                "p" => self.operand(Ty::Real(kind), want, position),
                "u" => self.expr(INTEGER, scalar(Spread::Uniform)),
                "e" => self.expr(INTEGER, scalar(Spread::Linear)),
                "s" => {
                    let spread = self.spread();
                    self.expr(INTEGER, scalar(spread))
                }
                "c" => self.literal(ty),
                _ => panic!("`{letter}` is not an operand, in `{pattern}`"),
            };
            text += rest;
        }
        text
    }

    fn operand(&mut self, ty: Ty, want: Want, position: usize) -> String {
        match self.rng.u8(..10) {
            _ if position == 0 => self.expr(ty, want),
            0..2 => self.literal(ty),
            // An element must be read before the statement stores to its array.
            choice if choice < 5 && want.length.is_some() && !self.arrays.is_empty() => {
                let array = self.pick(&self.arrays.clone());
                ty.convert(&self.element(array), array.ty)
            }
            2..4 => self.expr(ty, Want::scalar(Spread::Uniform, 0)),
            4..6 => self.expr(ty, Want { depth: 0, ..want }),
            _ => self.expr(ty, want),
        }
    }

    pub(super) fn spread(&mut self) -> Spread {
        self.pick(&[Spread::Uniform, Spread::Linear, Spread::Varying])
    }

    fn leaf(&mut self, ty: Ty, want: Want) -> String {
        if let Some(length) = want.length {
            return self.array_leaf(ty, length);
        }
        let spread = if want.spread == Spread::Varying && self.chance(25) {
            self.spread()
        } else {
            want.spread
        };
        let mut scalars = self.scalars.clone();
        scalars.retain(|scalar| scalar.spread == spread);
        if scalars.iter().any(|scalar| scalar.ty == ty) && self.chance(70) {
            scalars.retain(|scalar| scalar.ty == ty);
        }
        match self.rng.u8(..10) {
            0..2 => self.input(ty, spread),
            2..4 if spread == Spread::Uniform => {
                let level = self.rng.usize(1..=(self.loops + 1).min(3));
                ty.convert(&format!("{}{level}", self.pick(&['i', 'i', 'w'])), INTEGER)
            }
            2..4 if spread == Spread::Varying && !self.arrays.is_empty() => {
                let array = self.pick(&self.arrays.clone());
                ty.convert(&self.element(array), array.ty)
            }
            _ => {
                let scalar = self.pick(&scalars);
                ty.convert(scalar.name, scalar.ty)
            }
        }
    }

    /// A value that reads no local variable.
    pub(super) fn input(&mut self, ty: Ty, spread: Spread) -> String {
        match (spread, ty) {
            (Spread::Uniform, _) => ty.convert(self.pick(UNIFORM_INPUTS), INTEGER),
            (Spread::Linear, _) => ty.convert(self.pick(LINEAR_INPUTS), INTEGER),
            (Spread::Varying, Ty::Real(_) | Ty::Complex(_)) => {
                ty.convert(&format!("ys({})", self.pick(SUBSCRIPTS)), Ty::Real(4))
            }
            (Spread::Varying, _) => ty.convert(&format!("xs({})", self.pick(SUBSCRIPTS)), INTEGER),
        }
    }

    pub(super) fn literal(&mut self, ty: Ty) -> String {
        let kind = ty.kind();
        let largest = i64::MAX >> (64 - 8 * kind);
        let signed = |text: String| if text.starts_with('-') { format!("({text})") } else { text };
        match ty {
            Ty::Integer(_) => match self.rng.u8(..16) {
                0 => format!("(-{largest}_{kind} - 1_{kind})"),
                1 => format!("{largest}_{kind}"),
                2 => signed(format!("{}_{kind}", self.rng.i64(-largest..largest))),
                3 => format!("{}_{kind}", 1i64 << self.rng.u32(..8 * kind - 1)),
                _ => signed(format!("{}_{kind}", self.rng.i8(-3..=6))),
            },
            Ty::Real(_) => {
                let digits = ["0.0", "-0.0", "1.0", "-1.0", "0.5", "2.0", "0.1", "-3.7", "1e9"];
                signed(format!("{}_{kind}", self.pick(&digits)))
            }
            Ty::Complex(_) => format!("({}.5_{kind}, -1.25_{kind})", self.rng.u8(..4)),
            Ty::Logical(_) => format!(".{}._{kind}", self.rng.bool()),
        }
    }
}
