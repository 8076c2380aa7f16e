//! The variables, statements and expressions of a procedure.

use std::collections::BTreeMap;
use std::sync::Arc;

use cuf_syntax::Span;
use la_arena::{Arena, Idx};

use super::{
    Constant, Deferred, Global, Intrinsic, Io, Memory, Name, Shape, Signature, Subroutine, Type,
};

/// An expression in one procedure's `Body`. It is evaluated once for each place that names it.
pub type ExprId = Idx<Expr>;
/// A variable in one procedure's `Body`.
pub type VarId = Idx<Variable>;

/// A procedure or a main program, as device code or as host code.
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
    /// Whether it is `grid_global`.
    pub cooperative: bool,
    /// Whether `!dir$ noinline` stands in its specification part.
    pub no_inline: bool,
    /// Whether it is declared `recursive`.
    pub recursive: bool,
    /// Its variables and expressions. In device code none is a `Class`: one stands as its declared type.
    pub body: Body,
    /// The variable for each dummy argument.
    pub dummies: Vec<VarId>,
    /// A function's result variable.
    pub result: Option<VarId>,
    /// Its dummies, result and locals, and its statements.
    pub scope: Scope,
    /// Its internal procedures.
    pub internals: Vec<Procedure>,
    /// Its `end` statement.
    pub end: Span,
}

/// The arenas of one procedure.
#[derive(Debug, Default)]
pub struct Body {
    /// Its variables, those of blocks and constructs included.
    pub vars: Arena<Variable>,
    /// Its expressions.
    pub exprs: Arena<Expr>,
}

impl Body {
    /// Where an expression of host code lies. What is computed is in host memory. `component` gives the
    /// `Component::own_memory` of a type's component, by position.
    pub fn memory(
        &self,
        id: ExprId,
        globals: &BTreeMap<Name, Global>,
        component: &impl Fn(&Name, usize) -> Option<Memory>,
    ) -> Memory {
        let whole = match self.exprs[id].kind {
            ExprKind::Global(ref name) => return globals[name].memory,
            ExprKind::Var(var) => match self.vars[var].storage {
                Storage::Associate(selector) => selector,
                _ => return self.vars[var].memory,
            },
            ExprKind::Component { base, index } => match &self.exprs[base].ty {
                Type::Derived(ty) | Type::Class(Some(ty)) => match component(ty, index) {
                    Some(memory) => return memory,
                    None => base,
                },
                _ => base,
            },
            ExprKind::Index { base, .. }
            | ExprKind::ComplexPart { base, .. }
            | ExprKind::Substring { base, .. } => base,
            _ => return Memory::Host,
        };
        self.memory(whole, globals, component)
    }
}

/// Variables, and the statements during which they exist.
#[derive(Debug, Default)]
pub struct Scope {
    /// Each variable comes after those that its bounds and length mention.
    pub vars: Vec<VarId>,
    /// The statements.
    pub stmts: Vec<Stmt>,
}

/// A variable without static storage. Those of a main program are such, unless they are saved or targets.
#[derive(Debug)]
pub struct Variable {
    /// Its name, for messages.
    pub name: String,
    /// Its declaration.
    pub span: Span,
    /// Its type.
    pub ty: Type,
    /// The declared length of text, if that is neither constant, assumed nor deferred.
    pub length: Option<ExprId>,
    /// Its declared bounds. A `deferred` variable has none, and nor has an associate name unless it
    /// gives an assumed rank a rank: then it has one with no bounds for each dimension. A name for an
    /// assumed rank keeps that only under a type guard, where it has another type than its selector.
    pub dims: Vec<Bounds>,
    /// Whether it is allocatable or a data pointer. Of associate names, only those of `select rank` are.
    pub deferred: Option<Deferred>,
    /// Its CUDA attribute, declared or implied.
    pub memory: Memory,
    /// Whether it is a `target`.
    pub target: bool,
    /// Where it lives.
    pub storage: Storage,
    /// Whether it is `volatile`.
    pub volatile: bool,
    /// Whether it is a dummy with `value` that is not passed as one, so that the procedure makes the copy.
    pub copied: bool,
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
    /// An associate name for this selector. Under a type guard, it has the guard's type.
    Associate(ExprId),
    /// This variable of the host procedure's outermost scope, with the same type and attributes. It has
    /// no `length` or `dims` here, and is in no `Scope`.
    Host(VarId),
    /// A Cray pointee, whose address this scalar integer holds at each use. It is in no `Scope`, and
    /// its bounds are evaluated at each use.
    Pointee(ExprId),
}

/// The declared bounds of one dimension: scalar integers of any kind.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The lower bound, where it is not 1 by default.
    pub lower: Option<ExprId>,
    /// The upper bound, or nothing for an assumed shape and for the `*` of an assumed size.
    pub upper: Option<ExprId>,
}

impl Bounds {
    /// Those that are written.
    pub fn given(&self) -> impl Iterator<Item = ExprId> + use<> {
        self.lower.into_iter().chain(self.upper)
    }
}

/// A loop or other construct that `exit` or `cycle` names. Unique in its procedure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConstructId(pub u32);

/// The target of a `goto`. Unique in its procedure, and never inside a construct that the `goto`
/// is outside of, other than an `If` of host code.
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
    /// Intrinsic assignment. `value` is scalar or has the target's rank. It has the target's type, but
    /// text may have any length, and either side may be a `Class` that the other is compatible with.
    /// A whole allocatable is reallocated, except in `Where` and `Forall`. In host code the target may be
    /// in device memory, outside those two and with no vector subscript.
    Assign { target: ExprId, value: ExprId },
    /// Pointer assignment, or with a `Null` target `nullify`. `bounds` is empty, or has lower bounds,
    /// or has both bounds for a remapping.
    Point { pointer: ExprId, bounds: Vec<Bounds>, target: ExprId },
    /// `allocate`.
    Allocate(Box<Allocate>),
    /// `deallocate`.
    Deallocate { objects: Vec<ExprId>, status: Status },
    /// `forall`. Its body holds only `Assign`, `Point`, `Call`, `Where` and `Forall`. The counters'
    /// variables are its own.
    Forall { counters: Vec<Counter>, mask: Option<ExprId>, body: Vec<Stmt> },
    /// An I/O statement of host code.
    Io(Box<Io>),
    /// A call of a subroutine, or a defined assignment.
    Call(Call),
    /// A launch from host code.
    Launch(Box<Launch>),
    /// `!$cuf kernel do`.
    KernelLoop(Box<super::KernelLoop>),
    /// A call of an intrinsic subroutine, with arguments in the order that `Subroutine` gives.
    Intrinsic { op: Subroutine, args: Vec<ExprId> },
    /// Runs the first arm whose condition holds, or else `otherwise`.
    If { arms: Vec<(ExprId, Vec<Stmt>)>, otherwise: Vec<Stmt> },
    /// `select case` on an integer, or on a logical as 0 and 1. Ranges are inclusive and disjoint.
    Select { selector: ExprId, cases: Vec<Case>, default: Vec<Stmt> },
    /// A loop. `do concurrent` is a nest of these.
    Do { id: ConstructId, control: LoopControl, body: Vec<Stmt> },
    /// `block`, `associate`, or the wrapper of any other construct that `exit` names. `select type`,
    /// `select rank` and `select case` on text are `If`s inside and around these.
    Block { id: ConstructId, scope: Scope },
    /// A masked assignment. Both lists hold only array `Assign`s, elemental `Call`s and further `Where`s.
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
    /// `stop` or `error stop`. The code is a scalar integer or text, which in device code is a constant.
    Stop { error: bool, code: Option<ExprId>, quiet: Option<ExprId> },
    /// Output from device code. It is list-directed unless it has a format, which is constant text.
    Print { format: Option<ExprId>, items: Vec<Item> },
}

/// An `allocate` statement.
#[derive(Debug)]
pub struct Allocate {
    /// Each object, and its bounds. An array has none if it takes those of `source`.
    pub objects: Vec<(ExprId, Vec<Bounds>)>,
    /// The type before `::`, and the length of text if that is not constant. With `Character(None)`
    /// and no length, the object's own is meant.
    pub ty: Option<(Type, Option<ExprId>)>,
    /// `source=` or `mold=`, in the objects' kind.
    pub source: Option<ExprId>,
    /// Whether it is `mold=`.
    pub mold: bool,
    /// Where it reports failure.
    pub status: Status,
    /// `pinned=`: a scalar logical variable.
    pub pinned: Option<ExprId>,
    /// `stream=`: a scalar integer.
    pub stream: Option<ExprId>,
}

/// `call kernel<<<grid, block, shared_bytes, stream>>>(...)`.
#[derive(Debug)]
pub struct Launch {
    /// The kernel and its arguments. Any that is not passed by value is a variable in memory that kernels
    /// reach, or of a type that `has_device_parts`.
    pub call: Call,
    /// A scalar integer or `dim3`, or nothing for `*`.
    pub grid: Option<ExprId>,
    /// A scalar integer or `dim3`.
    pub block: ExprId,
    /// A scalar integer.
    pub shared_bytes: Option<ExprId>,
    /// A scalar integer.
    pub stream: Option<ExprId>,
}

/// `stat=` and `errmsg=`: scalar variables.
#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    /// An integer.
    pub stat: Option<ExprId>,
    /// Text.
    pub errmsg: Option<ExprId>,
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

impl Counter {
    /// The first value, the limit and any step.
    pub fn limits(&self) -> impl Iterator<Item = ExprId> + use<> {
        [self.first, self.last].into_iter().chain(self.step)
    }
}

/// An entry of an array constructor or an output list.
#[derive(Debug)]
pub enum Item {
    /// A scalar or an array.
    Value(ExprId),
    /// An implied loop.
    Loop(Counter, Vec<Item>),
}

/// A call.
#[derive(Debug)]
pub struct Call {
    /// The specific procedure, or the interface of the one that `dispatch` finds. Where the caller
    /// declares the length of a `character(*)` function's result, this has that length.
    pub callee: Arc<Signature>,
    /// The actual for each dummy, a passed object included, or nothing for an omitted optional one.
    /// It has the dummy's type, but text may have any length, either may be a `Class` that the other
    /// is compatible with, and `ignore_tkr` and `type(*)` take anything. A `sequence` or `bind(c)` type
    /// may be a like definition under another name, here as in assignments. An `intent(in)` pointer also
    /// takes a target or a pointer of a compatible type, and any `deferred` or optional dummy takes `Null`.
    pub args: Vec<Option<ExprId>>,
    /// How the procedure is found.
    pub dispatch: Dispatch,
}

/// How a call finds its procedure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dispatch {
    /// It is the callee.
    Direct,
    /// It is the value of this expression of type `Procedure`.
    Pointer(ExprId),
    /// It is this entry of `DerivedType::bindings` for the dynamic type of a polymorphic object. A
    /// passed object is also among the arguments, under the same id, and is evaluated once.
    Binding(ExprId, usize),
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
    /// The component at this position in the declared type of `base`.
    Component { base: ExprId, index: usize },
    /// `%re` or `%im`.
    ComplexPart { base: ExprId, imaginary: bool },
    /// Characters `first` to `last` of each element. Either may be left out.
    Substring { base: ExprId, first: Option<ExprId>, last: Option<ExprId> },
    /// An element or section of an array, which is usually a `Var`, `Global`, `Constant` or `Component`.
    ///
    /// In `p(:)%hits(2)` the subscripts are those of `hits` alone, and the `Component` under them
    /// has the dimensions of `p(:)` and then those of `hits`.
    Index { base: ExprId, subscripts: Vec<Subscript> },
    /// The value of a designator in device memory, copied to the host. Host code reads such memory in no
    /// other way.
    Fetch(ExprId),
    /// An intrinsic function that host code has the device compute.
    DeviceReduction(super::DeviceReduction),
    /// Parentheses: the value, no longer a variable, and a fence against fusing.
    Paren(ExprId),
    /// The operand as this expression's type, as by assignment. Also logical to integer and back,
    /// and text to a constant length.
    Convert(ExprId),
    /// Arithmetic negation.
    Negate(ExprId),
    /// `.not.`.
    Not(ExprId),
    /// Operands have one type, except that the exponent of `Power` may be any integer, and text any length.
    Binary(BinaryOp, ExprId, ExprId),
    /// A call of a function.
    Call(Call),
    /// A call of an intrinsic function, with arguments in the order that `Intrinsic` gives.
    Intrinsic { op: Intrinsic, args: Vec<Option<ExprId>> },
    /// An array constructor. Its values have the expression's type. If that is `Character(None)`, they
    /// take the length of the first.
    Array(Vec<Item>),
    /// A structure constructor: for each component a value of its type, scalar or of its rank.
    /// A `deferred` component or a procedure pointer takes what may be assigned to it, or `Null`.
    Structure(Vec<ExprId>),
    /// `null()`, in the type and rank that its context gives it.
    Null,
    /// The address of a procedure.
    Procedure(Arc<Signature>),
    /// A statement function: a scalar in which each variable has the value of its expression, as by
    /// assignment. The variables are `Local`, and in no `Scope`.
    Let(Vec<(VarId, ExprId)>, ExprId),
    /// The arm that a scalar integer chooses, counting from 1, which alone is evaluated. It stands for
    /// an intrinsic whose `dim=` is not constant, or whose argument may be absent.
    Choice { index: ExprId, arms: Vec<ExprId> },
    /// Whether the dynamic type of a polymorphic value is this type or, for a `Class`, extends it.
    HasType(ExprId, Type),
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
    Concat,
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
