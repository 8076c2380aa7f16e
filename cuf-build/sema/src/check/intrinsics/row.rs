//! What a row of the intrinsic table can say.

use cuf_syntax::Span;

use crate::check::{Checked, Checker};
use crate::typed::{ArrayOp, DeviceOp, Elemental, ExprId, StmtKind, Subroutine, TextOp, Type};

/// One form of one or more intrinsic procedures. A name's rows are tried in order.
pub struct Row {
    /// The names that have this form, with a blank between two.
    pub names: &'static str,
    pub args: &'static [Arg],
    pub result: Returns,
    pub op: Op,
}

pub const fn row(names: &'static str, args: &'static [Arg], result: Returns, op: Op) -> Row {
    Row { names, args, result, op }
}

impl Row {
    pub fn is_function(&self) -> bool {
        !matches!(self.result, Returns::Nothing)
    }
}

/// What a call becomes.
#[derive(Clone, Copy)]
pub enum Op {
    Elemental(Elemental),
    /// The function of the math modules that has the call's name.
    Math,
    /// A conversion to the result's type.
    Convert,
    Array(fn(Option<usize>) -> ArrayOp),
    Text(TextOp),
    /// The runtime's procedure that has the call's name, and takes a descriptor for each argument.
    Runtime,
    /// Such a function as a subroutine, whose last argument is for the result.
    Status,
    Device(DeviceOp),
    /// A warp operation that is written without its mask.
    Maskless(DeviceOp),
    Subroutine(Subroutine),
    /// A function that is rewritten or folded by code of its own.
    Function(fn(&mut Checker<'_>, &Matched<'_>) -> Checked<ExprId>),
    /// Like `Function`, for one that does not need the value of its first argument.
    Inquiry(fn(&mut Checker<'_>, &Matched<'_>) -> Checked<ExprId>),
    Statement(fn(&mut Checker<'_>, &Matched<'_>) -> Checked<StmtKind>),
}

/// A call that fits a row, with its arguments converted.
#[derive(Clone)]
pub struct Matched<'n> {
    pub name: &'n str,
    /// The row's arguments but for `kind` and `dim`.
    pub args: Vec<Option<ExprId>>,
    /// The ones among them that are present.
    pub values: Vec<ExprId>,
    /// Counted from 0.
    pub dim: Option<usize>,
    pub ty: Type,
    pub span: Span,
}

/// The type of a function's result.
#[derive(Clone, Copy)]
pub enum Returns {
    /// That of the argument at this position.
    Like(usize),
    /// The first argument's, with the kind of any `kind` argument.
    Kinded,
    /// The same for a real with the kind of the first argument.
    Part,
    /// The same for this sort and kind.
    Of(Sorts, u8),
    /// The same for this sort and its default kind.
    Default(Sorts),
    /// This built-in module's type of this name, around the number that the operation gives.
    Handle(&'static str, &'static str),
    Nothing,
}

/// A set of sorts of type.
pub type Sorts = u8;
pub const INTEGER: Sorts = 1;
pub const REAL: Sorts = 2;
pub const COMPLEX: Sorts = 4;
pub const LOGICAL: Sorts = 8;
pub const CHARACTER: Sorts = 16;
pub const ORDERED: Sorts = INTEGER | REAL;
pub const FLOATING: Sorts = REAL | COMPLEX;
pub const NUMERIC: Sorts = INTEGER | FLOATING;
pub const INTRINSIC: Sorts = NUMERIC | LOGICAL | CHARACTER;
pub const ANY: Sorts = INTRINSIC | 32;

pub const INTEGER4: Returns = Returns::Of(INTEGER, 4);
pub const INTEGER8: Returns = Returns::Of(INTEGER, 8);
pub const REAL4: Returns = Returns::Of(REAL, 4);
pub const REAL8: Returns = Returns::Of(REAL, 8);
pub const LOGICAL4: Returns = Returns::Of(LOGICAL, 4);
pub const COUNT: Returns = Returns::Default(INTEGER);
pub const NUMBER: Returns = Returns::Default(REAL);
pub const TRUTH: Returns = Returns::Default(LOGICAL);
pub const NOTHING: Returns = Returns::Nothing;
pub const SAME: Returns = Returns::Like(0);

#[derive(Clone, Copy)]
pub struct Arg {
    pub keyword: &'static str,
    pub sorts: Sorts,
    /// The kinds that it may have, added up.
    pub kinds: u8,
    pub role: Role,
    pub rank: Rank,
    pub optional: bool,
}

/// What becomes of an argument once it fits.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Value,
    /// It must have the type of the argument at this position.
    Same(usize),
    /// It must have that argument's sort of type, and all such get the widest kind among them.
    Widened(usize),
    /// It meets that argument as in arithmetic.
    Mixed(usize),
    /// It is converted to the first argument's type.
    Stored,
    Integer4,
    /// It is brought within the range of an integer of kind 4.
    Exponent,
    /// It must have a built-in module's type with one of these names, and gives way to its number.
    Handle(&'static str),
    /// It is converted to a logical.
    Predicate,
    Changed,
    Kind,
    Dim,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rank {
    Any,
    Array,
    Exactly(usize),
}

pub const fn arg(keyword: &'static str, sorts: Sorts) -> Arg {
    Arg { keyword, sorts, kinds: 15, role: Role::Value, rank: Rank::Any, optional: false }
}

pub const fn handle(keyword: &'static str, types: &'static str) -> Arg {
    arg(keyword, ANY).role(Role::Handle(types))
}

impl Arg {
    pub const fn changed(self) -> Self {
        self.role(Role::Changed)
    }

    pub const fn kinds(self, kinds: u8) -> Self {
        Self { kinds, ..self }
    }

    pub const fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub const fn widened(self) -> Self {
        self.role(Role::Widened(0))
    }

    pub const fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    pub const fn array(self) -> Self {
        Self { rank: Rank::Array, ..self }
    }

    pub const fn rank(self, rank: usize) -> Self {
        Self { rank: Rank::Exactly(rank), ..self }
    }

    pub const fn scalar(self) -> Self {
        self.rank(0)
    }
}
