//! The syntax tree of one file: program units here, then declarations, statements and expressions.
//!
//! Invariants: names are in lower case. A statement with a syntax error is left out. The tree records what
//! was written and not what it means, so `a(i)` may be an element, a call or a structure constructor.

mod decl;
mod expr;
mod stmt;

use std::fmt;
use std::ops::Index;

pub use decl::*;
pub use expr::*;
pub use stmt::*;

use crate::Span;

/// A source file, with what it includes.
#[derive(Clone, Debug, Default)]
pub struct File {
    /// The program units, in order.
    pub units: Vec<Unit>,
    /// Every expression of the file. Operands come before the expression that uses them.
    pub exprs: la_arena::Arena<Expr>,
    /// The `!$acc` lines, which are otherwise comments.
    pub openacc: Vec<Span>,
    pub(crate) uses: Vec<ModuleUse>,
}

impl File {
    /// The modules that the file defines. Submodules are not among them.
    pub fn modules_defined(&self) -> impl Iterator<Item = &Name> {
        self.units.iter().filter_map(|unit| match unit {
            Unit::Module(module) if module.parent.is_none() => Some(&module.name),
            _ => None,
        })
    }

    /// The module of every `use` statement at any depth, and the ancestor of every submodule, in order.
    pub fn modules_used(&self) -> impl Iterator<Item = &ModuleUse> {
        self.uses.iter()
    }
}

impl Index<ExprId> for File {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id]
    }
}

/// A module that a file needs.
#[derive(Clone, Debug)]
pub struct ModuleUse {
    /// The module.
    pub name: Name,
    /// Whether it was named by `use, intrinsic`.
    pub intrinsic: bool,
}

/// An identifier.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    /// Its spelling, in lower case.
    pub text: String,
    /// Where it was written.
    pub span: Span,
}

impl Name {
    /// Its spelling, in lower case.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A statement label, or a reference to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    /// From 1 to 99999.
    pub value: u32,
    /// Where it was written.
    pub span: Span,
}

/// The `!>` lines before something and the `!<` lines after it, without their markers, joined by newlines.
pub type Doc = Option<String>;

/// A program unit.
#[derive(Clone, Debug)]
pub enum Unit {
    /// A module or submodule.
    Module(Module),
    /// An external procedure.
    Procedure(Procedure),
    /// The main program.
    Program(Program),
    /// `block data`.
    BlockData(Program),
}

/// A module or submodule.
#[derive(Clone, Debug)]
pub struct Module {
    /// Its name.
    pub name: Name,
    /// For a submodule, its ancestor module and its parent submodule.
    pub parent: Option<(Name, Option<Name>)>,
    /// Its contents. The body is empty.
    pub scope: Scope,
    /// Its documentation.
    pub doc: Doc,
    /// The opening statement.
    pub span: Span,
}

/// A main program or a `block data` unit.
#[derive(Clone, Debug)]
pub struct Program {
    /// Its name, if it has one.
    pub name: Option<Name>,
    /// Its contents.
    pub scope: Scope,
    /// The first statement.
    pub span: Span,
}

/// What stands between the opening of a unit or procedure and its `end`.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The specification part, and the `data`, `namelist` and `format` statements of the execution part.
    pub decls: Vec<Decl>,
    /// The execution part. Its leading assignments of the form `f(x, y) = ...` may be statement functions.
    pub body: Block,
    /// The procedures after `contains`.
    pub contains: Vec<Procedure>,
    /// The `end` statement.
    pub end: Span,
}

/// A subroutine or function, or an interface body.
#[derive(Clone, Debug)]
pub struct Procedure {
    /// Which sort it is.
    pub kind: ProcedureKind,
    /// The prefixes other than the type, in order. Repeats and conflicts are not checked.
    pub prefixes: Vec<Prefix>,
    /// The type before `function`.
    pub result_type: Option<TypeSpec>,
    /// Its name.
    pub name: Name,
    /// Its dummy arguments.
    pub dummies: Vec<Dummy>,
    /// The name in `result(...)`.
    pub result: Option<Name>,
    /// `bind(c)`.
    pub bind: Option<Bind>,
    /// Its contents.
    pub scope: Scope,
    /// Its documentation.
    pub doc: Doc,
    /// The opening statement.
    pub span: Span,
}

/// The statement that opens a procedure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcedureKind {
    /// `subroutine`.
    Subroutine,
    /// `function`.
    Function,
    /// `module procedure name`, whose interface is declared elsewhere.
    Separate,
}

/// A dummy argument in a procedure's heading.
#[derive(Clone, Debug)]
pub enum Dummy {
    /// A name.
    Name(Name),
    /// `*`, for an alternate return.
    Star(Span),
}

/// `bind(c[, name=...])`.
#[derive(Clone, Copy, Debug)]
pub struct Bind {
    /// The binding label.
    pub name: Option<ExprId>,
    /// The whole of it.
    pub span: Span,
}

/// A word before `subroutine` or `function`.
#[derive(Clone, Debug)]
pub struct Prefix {
    /// Which it is.
    pub kind: PrefixKind,
    /// Where it was written.
    pub span: Span,
}

/// A procedure prefix. `attributes(host, device)` gives two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PrefixKind {
    /// `elemental`.
    Elemental,
    /// `impure`.
    Impure,
    /// `module`.
    Module,
    /// `non_recursive`.
    NonRecursive,
    /// `pure`.
    Pure,
    /// `recursive`.
    Recursive,
    /// `attributes(host)`.
    Host,
    /// `attributes(device)`.
    Device,
    /// `attributes(global)`.
    Global,
    /// `attributes(grid_global)`.
    GridGlobal,
    /// `launch_bounds(...)`, with any number of operands.
    LaunchBounds(Vec<ExprId>),
    /// `cluster_dims(...)`, with any number of operands.
    ClusterDims(Vec<ExprId>),
}

/// A `!dir$` or `!pgi$` line.
#[derive(Clone, Debug)]
pub enum Directive {
    /// `ignore_tkr [(letters)] name, ...`. With no names it covers every dummy.
    IgnoreTkr(Vec<IgnoreTkr>),
    /// Any other, such as `noinline` or `unroll 4`.
    Other {
        /// Its first word.
        name: Name,
        /// The rest, in lower case, with blanks around it removed.
        text: String,
    },
}

/// One item of `ignore_tkr`.
#[derive(Clone, Debug)]
pub struct IgnoreTkr {
    /// The letters in parentheses, unchecked. They are empty for `()`.
    pub letters: Option<Name>,
    /// The dummy argument, or `None` for all of them.
    pub name: Option<Name>,
}
