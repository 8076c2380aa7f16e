//! The typed program: what semantic analysis hands to lowering and to the binding generator.
//!
//! Invariant: it exists only for a file with no errors, and holds only what can be compiled, so
//! later stages have nothing to refuse. Names are resolved, generics and defined operators are
//! calls, conversions are explicit, and constant expressions are folded. Names are in lower case.

mod body;
mod data;
mod intrinsic;
mod io;
mod kernel_loop;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use body::*;
pub use data::*;
pub use intrinsic::*;
pub use io::*;
pub use kernel_loop::*;

/// One source file. It needs nothing else to be lowered.
#[derive(Debug, Default)]
pub struct Unit {
    /// Its kernels, and its `device` and `host,device` procedures, as device code.
    pub procedures: Vec<Procedure>,
    /// Its main program, and its host and `host,device` procedures, as host code.
    pub host_procedures: Vec<Procedure>,
    /// The variables that it defines in host memory, other than those within blocks.
    pub host_globals: Vec<Name>,
    /// The blocks that it declares.
    pub blocks: BTreeMap<BlockName, SharedBlock>,
    /// What it declares and refers to.
    pub declarations: Declarations,
}

/// The part of a file that outlives its syntax tree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Declarations {
    /// Its modules, in source order.
    pub modules: Vec<Module>,
    /// Its kernels that are outside any module.
    pub external_kernels: Vec<Kernel>,
    /// Its host procedures that are outside any module.
    pub external_procedures: Vec<Kernel>,
    /// Those that got a warning and no code, each with the feature that is in the way.
    pub refused_externals: BTreeMap<String, String>,
    /// The name of its main program, which may be empty, and where that starts.
    pub program: Option<(String, Origin)>,
    /// Every derived type that the unit mentions, at any depth, whichever file defines it.
    pub types: BTreeMap<Name, DerivedType>,
    /// Every variable with static storage that the unit defines or mentions.
    pub globals: BTreeMap<Name, Global>,
}

/// What a module itself defines and makes public. Names that it only uses are not here.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Module {
    /// Its name.
    pub name: String,
    /// Where it starts, and its `!>` comment.
    pub origin: Origin,
    /// Its named constants and enumerators.
    pub constants: Vec<NamedConstant>,
    /// Its derived types of plain data.
    pub types: Vec<Name>,
    /// Its other derived types, unless they are abstract.
    pub handles: Vec<Handle>,
    /// Its `device`, `managed` and `constant` variables of fixed size.
    pub globals: Vec<Name>,
    /// Its kernels. A private one is here only if it is a specific of a public generic.
    pub kernels: Vec<Kernel>,
    /// Its host procedures, likewise.
    pub procedures: Vec<Kernel>,
}

/// A type whose values are more than their bytes, as code outside its module sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handle {
    /// A key of `Declarations::types`.
    pub name: Name,
    /// Its public components, inherited ones included, with their offsets in the whole value.
    pub components: Vec<Component>,
    /// Its public specific bindings: the name, the dummy that takes the object, and the procedure.
    pub methods: Vec<(String, Option<usize>, Kernel)>,
}

/// A `parameter`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NamedConstant {
    /// Its name.
    pub name: String,
    /// Its declaration.
    pub origin: Origin,
    /// Its value.
    pub value: Constant,
}

/// A kernel or a host procedure, as its binding needs it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// Its name and arguments.
    pub signature: Arc<Signature>,
    /// Its `subroutine` statement.
    pub origin: Origin,
    /// For each dummy argument, its declaration, and its name and bounds as written: `a(n, 0:m)`.
    pub dummies: Vec<(Origin, String)>,
}

/// A name that is unique in the program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name {
    /// The module, or nothing for an external procedure and what is local to one.
    pub module: Option<Arc<str>>,
    /// The name there. What is local to a procedure or a block is a path, joined by `.`.
    pub name: Arc<str>,
}

/// Where something is declared, and what its author says of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The file, as diagnostics show it.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: u32,
    /// The text of its doc comment, or nothing.
    pub doc: String,
}

/// What a caller must know of a procedure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    /// Its name. An external procedure with a `bind(c)` label is named by the label.
    pub name: Name,
    /// How host code finds and calls it.
    pub linkage: Linkage,
    /// Where it runs.
    pub target: Target,
    /// Whether it is `elemental`.
    pub elemental: bool,
    /// Its dummy arguments, in order.
    pub dummies: Vec<Dummy>,
    /// A function's result: its type, and its extents where they are constant.
    ///
    /// A subroutine with alternate returns is a function that gives the number of the one to take.
    pub result: Option<(Type, Shape)>,
    /// Whether the result is allocatable or a data pointer.
    pub deferred_result: Option<Deferred>,
}

impl Signature {
    /// A host procedure that is not elemental, and whose result, if it has one, is a plain scalar.
    pub(crate) fn plain(
        name: Name,
        linkage: Linkage,
        dummies: Vec<Dummy>,
        result: Option<Type>,
    ) -> Self {
        let result = result.map(|ty| (ty, Shape::new()));
        Self {
            name,
            linkage,
            target: Target::Host,
            elemental: false,
            dummies,
            result,
            deferred_result: None,
        }
    }
}

/// How host code finds and calls a procedure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    /// It belongs to a module. A submodule's procedures are named as its ancestor module's.
    Module,
    /// It is internal to the procedure that calls it, or to that one's host.
    Internal,
    /// As gfortran would: its name and an underscore. So is an abstract interface, or a call with no
    /// explicit interface, whose dummies are made from the actuals.
    External,
    /// As C would, by this label. A procedure of a module, or an internal one, may have none.
    C(Option<String>),
    /// It is the runtime's `cuf_NAME`, called as an `External` is but with the file and line last.
    /// A `pure` one only reads its arguments, and takes no file or line.
    Runtime {
        /// Whether it has no effect and cannot fault.
        pure: bool,
    },
    /// It is the main program.
    Program,
}

/// Where a procedure runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    /// No attribute, or `attributes(host)`.
    Host,
    /// `attributes(global)`.
    Global,
    /// `attributes(device)`.
    Device,
    /// `attributes(host,device)`.
    HostDevice,
}

/// A dummy argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dummy {
    /// Its name, which is its keyword.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// How it is passed.
    pub passing: Passing,
    /// Its declared intent.
    pub intent: Option<Intent>,
    /// Whether it is `optional`.
    pub optional: bool,
    /// Where its actual lives.
    pub memory: Memory,
    /// Whether it is a `target`.
    pub target: bool,
}

/// How a dummy argument is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Passing {
    /// A scalar with `value` whose size is constant, or a dummy procedure.
    Value,
    /// Any other scalar, or a procedure pointer.
    Reference,
    /// An explicit-shape or assumed-size array.
    Sequence {
        /// Its rank.
        rank: u8,
    },
    /// An assumed-shape array.
    AssumedShape {
        /// Its rank.
        rank: u8,
        /// Whether it is `contiguous`.
        contiguous: bool,
    },
    /// An allocatable or a data pointer.
    Deferred(Deferred),
    /// `(..)`. An expression that names such a dummy has no dimensions.
    AssumedRank {
        /// Whether it is `contiguous`.
        contiguous: bool,
        /// Whether it is allocatable or a pointer. The rank there is 0.
        deferred: Option<Deferred>,
    },
}

impl Passing {
    /// Whether an actual with gaps must be copied for it.
    pub fn is_contiguous(self) -> bool {
        matches!(
            self,
            Passing::Sequence { .. }
                | Passing::AssumedShape { contiguous: true, .. }
                | Passing::AssumedRank { contiguous: true, .. }
        )
    }
}

/// A declared intent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Intent {
    /// `intent(in)`.
    In,
    /// `intent(out)`.
    Out,
    /// `intent(inout)`.
    InOut,
}
