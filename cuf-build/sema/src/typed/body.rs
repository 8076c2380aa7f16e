//! The variables, statements and expressions of a procedure.

use std::sync::Arc;

use cuf_syntax::Span;
use la_arena::{Arena, Idx};

use super::{Constant, Intrinsic, Name, Shape, Signature, Subroutine, Type};

/// An expression in one procedure's `Body`. It is evaluated once for each place that names it.
pub type ExprId = Idx<Expr>;
/// A variable in one procedure's `Body`.
pub type VarId = Idx<Variable>;

/// A procedure that runs on the device.
#[derive(Debug)]
pub struct Procedure {
    /// Its name and arguments.
    pub signature: Arc<Signature>,
    /// Its name in its first statement.
    pub span: Span,
    /// The operands of `launch_bounds`, or none.
    pub launch_bounds: Vec<u32>,
    /// The operands of `cluster_dims`.
    pub cluster_dims: Option<[u32; 3]>,
    /// Whether `!dir$ noinline` stands in its specification part.
    pub no_inline: bool,
    /// Its variables and expressions.
    pub body: Body,
    /// The variable for each dummy argument.
    pub dummies: Vec<VarId>,
    /// A function's result variable.
    pub result: Option<VarId>,
    /// Its dummies, result and locals, and its statements.
    pub scope: Scope,
}

/// The arenas of one procedure.
#[derive(Debug, Default)]
pub struct Body {
    /// Its variables, those of blocks and constructs included.
    pub vars: Arena<Variable>,
    /// Its expressions.
    pub exprs: Arena<Expr>,
}

/// Variables, and the statements during which they exist.
#[derive(Debug, Default)]
pub struct Scope {
    /// Each variable comes after those that its bounds mention.
    pub vars: Vec<VarId>,
    /// The statements.
    pub stmts: Vec<Stmt>,
}

/// A variable without static storage.
#[derive(Debug)]
pub struct Variable {
    /// Its name, for messages.
    pub name: String,
    /// Its declaration.
    pub span: Span,
    /// Its type.
    pub ty: Type,
    /// Its bounds. Empty for a scalar and for an associate name.
    pub dims: Vec<Bounds>,
    /// Where it lives.
    pub storage: Storage,
    /// Whether it is `volatile`.
    pub volatile: bool,
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// The dummy argument at this position.
    Dummy(usize),
    /// Private to the thread: a local, a function result, or the index of an implied or concurrent loop.
    Local,
    /// A `shared` local. Only a kernel's outermost scope has automatic ones.
    Shared,
    /// An associate name for this selector.
    Associate(ExprId),
}

/// The declared bounds of one dimension: scalar integers of any kind.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The lower bound, where it is not 1 by default.
    pub lower: Option<ExprId>,
    /// The upper bound, or nothing for an assumed shape and for the `*` of an assumed size.
    pub upper: Option<ExprId>,
}

/// A loop or other construct that `exit` or `cycle` names. Unique in its procedure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConstructId(pub u32);

/// The target of a `goto`. Unique in its procedure, and never inside a construct that the `goto`
/// is outside of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId(pub u32);

/// A statement or a construct.
#[derive(Debug)]
pub struct Stmt {
    /// What it does.
    pub kind: StmtKind,
    /// Its first statement.
    pub span: Span,
}

/// What a statement does. Conditions are scalar logicals of any kind.
#[derive(Debug)]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum StmtKind {
    /// Intrinsic assignment. `value` has the target's type, and is scalar or has its rank.
    Assign { target: ExprId, value: ExprId },
    /// A call of a subroutine, or a defined assignment.
    Call(Call),
    /// A call of an intrinsic subroutine, with arguments in the order that `Subroutine` gives.
    Intrinsic { op: Subroutine, args: Vec<ExprId> },
    /// Runs the first arm whose condition holds, or else `otherwise`.
    If { arms: Vec<(ExprId, Vec<Stmt>)>, otherwise: Vec<Stmt> },
    /// `select case` on an integer, or on a logical as 0 and 1. Ranges are inclusive and disjoint.
    Select { selector: ExprId, cases: Vec<Case>, default: Vec<Stmt> },
    /// A loop. `do concurrent` is a nest of these.
    Do { id: ConstructId, control: LoopControl, body: Vec<Stmt> },
    /// `block`, `associate`, or the wrapper of any other construct that `exit` names.
    Block { id: ConstructId, scope: Scope },
    /// A masked assignment. Both lists hold only array `Assign`s and further `Where`s.
    Where { mask: ExprId, then: Vec<Stmt>, otherwise: Vec<Stmt> },
    /// Leaves a `Do` or `Block` that encloses it.
    Exit(ConstructId),
    /// Starts the next pass of a `Do` that encloses it.
    Cycle(ConstructId),
    /// Marks a place.
    Label(LabelId),
    /// Jumps to a place.
    Goto(LabelId),
    /// Leaves the procedure.
    Return,
    /// `stop` or `error stop`. The code is a scalar integer or a character constant.
    Stop { error: bool, code: Option<ExprId> },
    /// List-directed output to the standard output.
    Print(Vec<Item>),
}

/// The ranges of one `case`, and its statements.
pub type Case = (Vec<(i64, i64)>, Vec<Stmt>);

/// What decides whether a loop goes on.
#[derive(Debug)]
pub enum LoopControl {
    /// Only `exit` and the like end it.
    Forever,
    /// `do while`.
    While(ExprId),
    /// A counted loop.
    Counted(Counter),
}

/// `var = first, last, step`. All four are scalar integers of one kind.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    /// A whole variable. It needs no entry in any `Scope` if it is local to an implied loop.
    pub var: ExprId,
    /// The first value.
    pub first: ExprId,
    /// The limit.
    pub last: ExprId,
    /// The step, where it is not 1 by default.
    pub step: Option<ExprId>,
}

/// An entry of an array constructor or an output list.
#[derive(Debug)]
pub enum Item {
    /// A scalar or an array.
    Value(ExprId),
    /// An implied loop.
    Loop(Counter, Vec<Item>),
}

/// A call of a procedure with an explicit interface.
#[derive(Debug)]
pub struct Call {
    /// The specific procedure.
    pub callee: Arc<Signature>,
    /// The actual for each dummy, in the dummy's type, or nothing for an omitted optional one.
    pub args: Vec<Option<ExprId>>,
}

/// A typed expression.
#[derive(Debug)]
pub struct Expr {
    /// What it computes.
    pub kind: ExprKind,
    /// The type of its elements.
    pub ty: Type,
    /// Its rank, and its extents where they are known.
    pub shape: Shape,
    /// Its text.
    pub span: Span,
}

/// What an expression computes. An elementwise operand is scalar or has the result's rank.
#[derive(Debug)]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum ExprKind {
    /// A folded value, with its name if it is a named constant.
    Constant(Constant, Option<String>),
    /// A whole variable.
    Var(VarId),
    /// A whole variable of `Declarations::globals`.
    Global(Name),
    /// `threadIdx` or one of its kin, of type `dim3`.
    Geometry(Geometry),
    /// The component at this position in the type of `base`.
    Component { base: ExprId, index: usize },
    /// `%re` or `%im`.
    ComplexPart { base: ExprId, imaginary: bool },
    /// An element or section of a `Var`, `Global`, `Constant` or `Component`.
    ///
    /// In `p(:)%hits(2)` the subscripts are those of `hits` alone, and the `Component` under them
    /// has the dimensions of `p(:)` and then those of `hits`.
    Index { base: ExprId, subscripts: Vec<Subscript> },
    /// Parentheses: the value, no longer a variable, and a fence against fusing.
    Paren(ExprId),
    /// The operand as this expression's type, as by assignment. Also logical to integer and back.
    Convert(ExprId),
    /// Arithmetic negation.
    Negate(ExprId),
    /// `.not.`.
    Not(ExprId),
    /// Operands have one type, except that the exponent of `Power` may be any integer.
    Binary(BinaryOp, ExprId, ExprId),
    /// A call of a function.
    Call(Call),
    /// A call of an intrinsic function, with arguments in the order that `Intrinsic` gives.
    Intrinsic { op: Intrinsic, args: Vec<Option<ExprId>> },
    /// An array constructor. Its values have the expression's type.
    Array(Vec<Item>),
    /// A structure constructor: for each component a value of its type, scalar or of its rank.
    Structure(Vec<ExprId>),
}

/// One subscript. Its integers may have any kind.
#[derive(Clone, Copy, Debug)]
pub enum Subscript {
    /// A scalar.
    Element(ExprId),
    /// `first:last:step`, each of which may be left out.
    Range(Option<ExprId>, Option<ExprId>, Option<ExprId>),
    /// A vector subscript.
    Vector(ExprId),
}

/// The launch's shape and the thread's place in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in Fortran")]
pub enum Geometry {
    ThreadIdx,
    BlockIdx,
    BlockDim,
    GridDim,
}

/// An intrinsic operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in Fortran")]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
    Eqv,
    Neqv,
}
