//! The syntax tree of a PTX module. Names are unresolved and opcodes are still text.

mod lex;
mod parse;

use std::collections::HashMap;

pub use parse::parse;

/// What is wrong with a module, and on which line of its text.
#[derive(Debug)]
pub struct Error {
    pub line: u32,
    pub message: String,
}

#[derive(Default)]
pub struct Module<'t> {
    /// Ten times the major version, plus the minor.
    pub version: u32,
    /// The number in `sm_NN`.
    pub target: u32,
    /// Whether a letter follows that number, which ties the module to one architecture.
    pub target_is_exact: bool,
    pub files: HashMap<u64, String>,
    pub variables: Vec<Variable<'t>>,
    pub functions: Vec<Function<'t>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    Const,
    Shared,
    Local,
    Param,
}

impl Space {
    pub fn named(name: &str) -> Option<Space> {
        Some(match name {
            "global" => Space::Global,
            "const" => Space::Const,
            "shared" | "shared::cta" => Space::Shared,
            "local" => Space::Local,
            "param" | "param::entry" | "param::func" => Space::Param,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
    BrainFloat,
    Predicate,
}

/// A fundamental type. Untyped bits count as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    /// The width of one element.
    pub bits: u32,
    /// Whether a register holds two elements, as in `f16x2`.
    pub paired: bool,
}

impl Type {
    pub const PRED: Type = Type { class: Class::Predicate, bits: 1, paired: false };
    pub const U32: Type = Type { class: Class::Unsigned, bits: 32, paired: false };
    pub const U64: Type = Type { class: Class::Unsigned, bits: 64, paired: false };

    pub fn named(name: &str) -> Option<Type> {
        let (name, paired) = name.strip_suffix("x2").map_or((name, false), |name| (name, true));
        let (class, bits) = match name {
            "pred" => (Class::Predicate, "1"),
            "b8" | "b16" | "b32" | "b64" | "u8" | "u16" | "u32" | "u64" => {
                (Class::Unsigned, &name[1..])
            }
            "s8" | "s16" | "s32" | "s64" => (Class::Signed, &name[1..]),
            "f16" | "f32" | "f64" => (Class::Float, &name[1..]),
            "bf16" => (Class::BrainFloat, "16"),
            _ => return None,
        };
        let bits = bits.parse().ok()?;
        (!paired || bits == 16 || name == "f32").then_some(Type { class, bits, paired })
    }

    pub fn bytes(self) -> usize {
        (self.bits as usize).div_ceil(8) << usize::from(self.paired)
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::BrainFloat)
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    /// The bits of one element.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// Widens the element in the low bits of `value` to 64 bits.
    #[inline(always)]
    pub fn extend(self, value: u64) -> u64 {
        let sign = u64::from(self.is_signed()) << (self.bits - 1);
        ((value & self.mask()) ^ sign).wrapping_sub(sign)
    }
}

pub struct Variable<'t> {
    pub name: &'t str,
    pub line: u32,
    pub space: Space,
    pub element: Type,
    pub align: usize,
    pub bytes: usize,
    pub is_extern: bool,
    pub is_managed: bool,
    pub initial: Vec<Initial<'t>>,
}

/// One element of an initializer.
pub enum Initial<'t> {
    Number(Number),
    /// The bits that `mask` selects of the address of `symbol` plus `offset`.
    Address {
        symbol: &'t str,
        offset: i64,
        mask: u64,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(u64),
    Single(u32),
    Double(f64),
}

/// The launch directives of a kernel.
#[derive(Clone, Copy, Default)]
pub struct Bounds {
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
    pub cluster: Option<[u32; 3]>,
}

#[derive(Default)]
pub struct Function<'t> {
    pub name: &'t str,
    pub is_kernel: bool,
    pub results: Vec<Variable<'t>>,
    pub parameters: Vec<Variable<'t>>,
    pub bounds: Bounds,
    /// Each statement with the scope that holds it.
    pub body: Vec<(usize, Statement<'t>)>,
    /// The parent of each scope. Scope 0 is the body, and a mere declaration has none.
    pub scopes: Vec<usize>,
}

/// File number, line and column.
pub type Position = [u64; 3];

pub enum Statement<'t> {
    /// One register, or with a count that many, numbered from 0.
    Registers(&'t str, Option<u64>),
    Variable(Variable<'t>),
    Label(&'t str),
    BranchTargets(&'t str, Vec<&'t str>),
    Location {
        at: Position,
        inlined_at: Option<Position>,
    },
    Instruction(Instruction<'t>),
}

pub struct Instruction<'t> {
    pub line: u32,
    pub guard: Option<Operand<'t>>,
    pub opcode: &'t str,
    pub operands: Vec<Operand<'t>>,
}

#[derive(Debug)]
pub enum Operand<'t> {
    Name(&'t str),
    Not(&'t str),
    Number(Number),
    /// `[name+offset]`, `[offset]` or `name+offset`.
    Address(Option<&'t str>, i64),
    /// `{a, b}` or `(a, b)`.
    List(Vec<Operand<'t>>),
    /// `a|b`.
    Pair(&'t str, &'t str),
}
