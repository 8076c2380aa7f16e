//! Executable statements and constructs.
//!
//! Invariants: construct names on `end`, `else` and `case` have been matched. A label on a closing statement
//! is a labelled `Continue`: after an `if` or `select`, and last in the body of anything else. A labelled
//! `do` is an ordinary loop whose body ends with the statement that has the label.

use super::{
    Arg, Bind, Decl, Directive, Dummy, ExprId, Label, LoopControl, Name, Operator, Range, TypeSpec,
};
use crate::Span;

/// Statements in order.
pub type Block = Vec<Stmt>;

/// An executable statement or construct.
#[derive(Clone, Debug)]
pub struct Stmt {
    /// Its form.
    pub kind: StmtKind,
    /// Its label.
    pub label: Option<Label>,
    /// The construct's name.
    pub name: Option<Name>,
    /// The statement, or the opening statement of a construct.
    pub span: Span,
}

/// The forms of executable statement.
#[derive(Clone, Debug)]
pub enum StmtKind {
    /// `target = value`.
    Assign {
        /// The variable.
        target: ExprId,
        /// The value.
        value: ExprId,
    },
    /// `pointer => target`.
    PointerAssign {
        /// The pointer, with any bounds as an `Apply`.
        pointer: ExprId,
        /// The target.
        target: ExprId,
    },
    /// `call callee[<<<...>>>][(args)]`.
    Call {
        /// A name, or a component for a binding or procedure pointer.
        callee: ExprId,
        /// The launch configuration.
        chevrons: Option<Box<Chevrons>>,
        /// The actual arguments.
        args: Vec<Arg>,
    },
    /// The `if` construct, or the `if` statement as one arm.
    If {
        /// `if` and each `else if`.
        arms: Vec<Arm<ExprId>>,
        /// `else`.
        otherwise: Option<Block>,
    },
    /// A loop.
    Do {
        /// What drives it.
        control: DoControl,
        /// The `!$cuf kernel do` before it.
        kernel: Option<Box<KernelDo>>,
        /// Its body.
        body: Block,
    },
    /// `select case`.
    SelectCase {
        /// The value.
        selector: ExprId,
        /// The cases. `case default` has no values.
        arms: Vec<Arm<Vec<CaseValue>>>,
    },
    /// `select type`.
    SelectType {
        /// The associate name.
        name: Option<Name>,
        /// The value.
        selector: ExprId,
        /// The guards.
        arms: Vec<Arm<TypeGuard>>,
    },
    /// `select rank`.
    SelectRank {
        /// The associate name.
        name: Option<Name>,
        /// The value.
        selector: ExprId,
        /// The guards.
        arms: Vec<Arm<RankGuard>>,
    },
    /// The `where` construct or statement. A plain `elsewhere` has no mask, and is last.
    Where(Vec<Arm<Option<ExprId>>>),
    /// The `forall` construct or statement.
    Forall {
        /// The indices and mask.
        header: Box<Concurrent>,
        /// Its body.
        body: Block,
    },
    /// `associate (name => selector, ...)`.
    Associate {
        /// The names and their selectors.
        names: Vec<(Name, ExprId)>,
        /// Its body.
        body: Block,
    },
    /// `block`.
    Block {
        /// Its specification part.
        decls: Vec<Decl>,
        /// Its body.
        body: Block,
    },
    /// `critical [(specs)]`.
    Critical {
        /// `stat=` and `errmsg=`.
        specs: Vec<Arg>,
        /// Its body.
        body: Block,
    },
    /// `change team (team, coarray[*] => selector, specs)`.
    ChangeTeam {
        /// The team.
        team: ExprId,
        /// The coarrays and their selectors.
        coarrays: Vec<(super::Entity, ExprId)>,
        /// `stat=` and `errmsg=`.
        specs: Vec<Arg>,
        /// Its body.
        body: Block,
        /// `stat=` and `errmsg=` of `end team`.
        end_specs: Vec<Arg>,
    },
    /// `continue`.
    Continue,
    /// `cycle [name]`.
    Cycle(Option<Name>),
    /// `exit [name]`.
    Exit(Option<Name>),
    /// `go to 10`.
    Goto(Label),
    /// `go to (10, 20) index`.
    ComputedGoto {
        /// The targets.
        labels: Vec<Label>,
        /// Which to take, from 1.
        index: ExprId,
    },
    /// `assign label to variable`.
    AssignLabel {
        /// That of a statement to jump to, or of a format.
        label: Label,
        /// The integer that holds it.
        variable: Name,
    },
    /// `go to variable [(labels)]`.
    AssignedGoto {
        /// The integer that holds the label.
        variable: Name,
        /// The labels that it may hold, if they are listed.
        labels: Vec<Label>,
    },
    /// `if (value) 10, 20, 30`.
    ArithmeticIf {
        /// The value.
        value: ExprId,
        /// The targets for negative, zero and positive.
        labels: [Label; 3],
    },
    /// `return [alternate]`.
    Return(Option<ExprId>),
    /// `[error] stop [code] [, quiet=...]`.
    Stop {
        /// Whether it is `error stop`.
        error: bool,
        /// The stop code.
        code: Option<ExprId>,
        /// `quiet=`.
        quiet: Option<ExprId>,
    },
    /// `pause [code]`.
    Pause(Option<ExprId>),
    /// `allocate([type ::] objects, specs)`.
    Allocate {
        /// The type before `::`.
        ty: Option<TypeSpec>,
        /// What is allocated.
        objects: Vec<Allocation>,
        /// `stat=`, `errmsg=`, `source=`, `mold=`, `pinned=` and `stream=`, each at most once.
        specs: Vec<Arg>,
    },
    /// `deallocate(objects, specs)`.
    Deallocate {
        /// What is freed.
        objects: Vec<ExprId>,
        /// `stat=` and `errmsg=`, each at most once.
        specs: Vec<Arg>,
    },
    /// `nullify(pointers)`.
    Nullify(Vec<ExprId>),
    /// An input/output statement.
    Io {
        /// Which.
        kind: IoKind,
        /// Its specifiers, each with a keyword: `unit` and `fmt` are supplied where they went by position,
        /// so a namelist group given that way is under `fmt`. A label is an `Int`. `print` has no `unit`.
        specs: Vec<Arg>,
        /// The items and implied loops to transfer.
        items: Vec<ExprId>,
    },
    /// An image control statement.
    Image {
        /// Which.
        kind: ImageKind,
        /// What stands in its parentheses.
        args: Vec<Arg>,
    },
    /// `entry`. One in the specification part comes first in the body.
    Entry {
        /// Its name.
        name: Name,
        /// Its dummy arguments.
        dummies: Vec<Dummy>,
        /// The name in `result(...)`.
        result: Option<Name>,
        /// `bind(c)`.
        bind: Option<Bind>,
    },
    /// A directive among the executable statements.
    Directive(Directive),
}

/// One branch of a construct.
#[derive(Clone, Debug)]
pub struct Arm<T> {
    /// What selects it.
    pub test: T,
    /// Its statements.
    pub body: Block,
    /// The statement that opens it.
    pub span: Span,
}

/// An item of `case (...)`.
#[derive(Clone, Copy, Debug)]
pub enum CaseValue {
    /// One value.
    Value(ExprId),
    /// `lower:upper`, with at least one of them and no stride.
    Range(Range),
}

/// A guard of `select type`.
#[derive(Clone, Debug)]
pub enum TypeGuard {
    /// `type is (...)`.
    Type(TypeSpec),
    /// `class is (...)`.
    Class(TypeSpec),
    /// `class default`.
    Default,
}

/// A guard of `select rank`.
#[derive(Clone, Copy, Debug)]
pub enum RankGuard {
    /// `rank (n)`.
    Rank(ExprId),
    /// `rank (*)`.
    AssumedSize,
    /// `rank default`.
    Default,
}

/// What drives a `do` loop.
#[derive(Clone, Debug)]
pub enum DoControl {
    /// Nothing.
    Forever,
    /// `i = start, end[, step]`.
    Counted(LoopControl),
    /// `while (condition)`.
    While(ExprId),
    /// `concurrent (...)`.
    Concurrent(Box<Concurrent>),
}

/// The header of `forall` or `do concurrent`.
#[derive(Clone, Debug)]
pub struct Concurrent {
    /// The type of the indices.
    pub ty: Option<TypeSpec>,
    /// The indices.
    pub controls: Vec<LoopControl>,
    /// The mask.
    pub mask: Option<ExprId>,
    /// What follows the header of `do concurrent`.
    pub locality: Vec<Locality>,
}

/// A locality specification.
#[derive(Clone, Debug)]
pub enum Locality {
    /// `local(names)`.
    Local(Vec<Name>),
    /// `local_init(names)`.
    LocalInit(Vec<Name>),
    /// `shared(names)`.
    Shared(Vec<Name>),
    /// `reduce(op: names)`.
    Reduce(Reduction),
    /// `default(none)`.
    DefaultNone,
}

/// `reduce(op: variables)`.
#[derive(Clone, Debug)]
pub struct Reduction {
    /// How values combine.
    pub op: ReduceOp,
    /// The variables.
    pub vars: Vec<ExprId>,
    /// The whole of it.
    pub span: Span,
}

/// The operation of a reduction.
#[derive(Clone, Debug)]
pub enum ReduceOp {
    /// `+`, `*`, `.and.`, `.or.`, `.eqv.` or `.neqv.`.
    Operator(Operator),
    /// `max`, `min`, `iand`, `ior` or `ieor`.
    Function(Name),
}

/// `<<<grid, block[, bytes[, stream]]>>>`.
#[derive(Clone, Debug)]
pub struct Chevrons {
    /// The grid.
    pub grid: Extents,
    /// The block.
    pub block: Extents,
    /// The dynamic shared memory.
    pub bytes: Option<ExprId>,
    /// The stream, by position or as `stream=`.
    pub stream: Option<ExprId>,
    /// The whole of it.
    pub span: Span,
}

/// A grid or block between chevrons.
#[derive(Clone, Debug)]
pub struct Extents {
    /// One value, or the items of a list such as `(*, 4)`; `None` is `*`. A `call` always has one.
    pub values: Vec<Option<ExprId>>,
    /// The whole of it.
    pub span: Span,
}

/// `!$cuf kernel do[(depth)] [<<<...>>>] [reduce(...)]...`.
#[derive(Clone, Debug)]
pub struct KernelDo {
    /// How many loops it maps.
    pub depth: Option<ExprId>,
    /// The launch configuration.
    pub chevrons: Option<Chevrons>,
    /// The explicit reductions.
    pub reductions: Vec<Reduction>,
    /// The directive.
    pub span: Span,
}

/// An object of `allocate`.
#[derive(Clone, Debug)]
pub struct Allocation {
    /// The variable, without its bounds.
    pub object: ExprId,
    /// Its bounds.
    pub shape: Option<super::Shape>,
    /// Its cobounds.
    pub coshape: Option<super::Shape>,
}

/// The input/output statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IoKind {
    /// `backspace`.
    Backspace,
    /// `close`.
    Close,
    /// `endfile`.
    Endfile,
    /// `flush`.
    Flush,
    /// `inquire`.
    Inquire,
    /// `open`.
    Open,
    /// `print`.
    Print,
    /// `read`.
    Read,
    /// `rewind`.
    Rewind,
    /// `wait`.
    Wait,
    /// `write`.
    Write,
}

/// The image control statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageKind {
    /// `event post`.
    EventPost,
    /// `event wait`.
    EventWait,
    /// `fail image`.
    FailImage,
    /// `form team`.
    FormTeam,
    /// `lock`.
    Lock,
    /// `sync all`.
    SyncAll,
    /// `sync images`.
    SyncImages,
    /// `sync memory`.
    SyncMemory,
    /// `sync team`.
    SyncTeam,
    /// `unlock`.
    Unlock,
}
