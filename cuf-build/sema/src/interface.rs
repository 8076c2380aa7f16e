//! What a module shows to the files that use it.
//!
//! Invariant: an `Interface` has no spans, lines or comments, and only ordered maps, so its bytes
//! change only when something that a dependent can see does. It holds what its own module defines;
//! names that the module only uses are found through `uses`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Lookups;

use crate::typed::{Constant, Dim, Global, Memory, Name, Signature, Target, Type, VarId};
use crate::types::TypeInfo;

/// The modules of other files, and the built-in ones.
pub trait Modules {
    /// The module with this lower-case name. It is also asked for the modules that those use, at any
    /// depth, and for `cudafor` only when the source names it.
    fn find(&self, name: &str) -> Option<Arc<Interface>>;

    /// The names of the build's modules, analyzed or not, for suggestions.
    fn names(&self) -> Vec<String> {
        Vec::new()
    }

    /// The whole name of the module that the file calls this, if it is another library's.
    fn imported(&self, _name: &str) -> Option<&str> {
        None
    }

    /// Where all the files of the build keep what they have looked up. Without it each starts afresh.
    fn lookups(&self) -> Option<&Lookups> {
        None
    }
}

/// One module's exported names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Interface {
    pub(crate) name: Arc<str>,
    pub(crate) uses: Uses,
    pub(crate) access: Access,
    /// Its public names, other than generic ones. If it may have submodules, the private ones too.
    pub(crate) entities: BTreeMap<String, Entity>,
    /// Its own specifics for each generic name or operator, likewise.
    pub(crate) generics: BTreeMap<String, Vec<Arc<Callee>>>,
    /// Its types, private ones too, since a public name may have one.
    pub(crate) types: BTreeMap<Name, Arc<TypeInfo>>,
    /// Its variables, private ones too, since a namelist group or a pointer may name one.
    pub(crate) globals: BTreeMap<Name, Global>,
    /// Its host procedures that have no code, each with the feature that is in the way.
    pub(crate) refused: BTreeMap<Name, String>,
}

impl Interface {
    /// The module's name, in lower case.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// A module's name, or nothing if it was not found. Any name may then come from it, and none is reported.
pub(crate) type Used = Option<Arc<str>>;

/// The `use` statements of a scope.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Uses {
    /// For each local name that is listed, its modules and its name in each.
    pub listed: BTreeMap<String, Vec<(Used, Arc<str>)>>,
    /// The modules with no `only`. A submodule's parent is marked, since it gives its private names too.
    pub whole: BTreeSet<(Used, bool)>,
    /// For each name on either side of a `=>`, the modules that do not give it unless it is listed.
    hidden: BTreeMap<String, Vec<Used>>,
}

/// A place to look for a name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub module: Used,
    /// The name there.
    pub name: Arc<str>,
    /// Whether a `use` on the way listed it.
    pub listed: bool,
    /// Whether it may be private.
    pub private: bool,
}

impl Uses {
    /// All of a module, as a submodule sees it if `private`.
    pub fn of(module: &str, private: bool) -> Uses {
        Uses { whole: [(Some(module.into()), private)].into(), ..Uses::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.whole.is_empty()
    }

    pub fn list(&mut self, module: &Used, local: String, remote: String) {
        // As nvfortran has it, `a => a_d` also hides the same module's own `a`.
        for name in [&local, &remote].into_iter().filter(|_| local != remote) {
            self.hidden.entry(name.clone()).or_default().push(module.clone());
        }
        self.listed.entry(local).or_default().push((module.clone(), remote.into()));
    }

    /// Where a local name may come from.
    pub fn sources(&self, name: &Arc<str>, listed: bool) -> Vec<Source> {
        let source = |module: &Used, name: &Arc<str>, listed, private| Source {
            module: module.clone(),
            name: Arc::clone(name),
            listed,
            private,
        };
        let hidden = self.hidden.get(&**name).map_or(&[][..], Vec::as_slice);
        let whole = self.whole.iter().filter(|(module, _)| !hidden.contains(module));
        let named = self.listed.get(&**name).into_iter().flatten();
        named
            .map(|(module, remote)| source(module, remote, true, false))
            .chain(whole.map(|(module, private)| source(module, name, listed, *private)))
            .collect()
    }
}

/// Which of a module's names are public.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Access {
    pub private_by_default: bool,
    /// Whether each name that has an attribute of its own is public.
    pub listed: BTreeMap<String, bool>,
}

impl Access {
    pub fn is_public(&self, name: &str) -> bool {
        self.listed.get(name).copied().unwrap_or(!self.private_by_default)
    }
}

/// What a name stands for, apart from being generic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Entity {
    Constant(Constant),
    /// A variable with static storage.
    Global {
        name: Name,
        memory: Memory,
        protected: bool,
        /// How a procedure pointer is called.
        protocol: Option<Protocol>,
    },
    /// Something that device code may inquire about but not read: a variable in host memory, or a
    /// name within its own initializer.
    Opaque {
        ty: Type,
        dims: Vec<Dim>,
        host: bool,
    },
    /// A module's Cray pointee. Each use makes a variable of it, at the address in the global `pointer`.
    Pointee {
        pointer: Name,
        ty: Type,
        memory: Memory,
        /// Lower and upper. A last `*` has no upper bound.
        bounds: Vec<(i64, Option<i64>)>,
    },
    Type(Name),
    Procedure(Arc<Callee>),
    /// A procedure with no explicit interface, and the type that it is declared to give.
    External(String, Option<Type>),
    /// A statement function, by its place among those of the file.
    StatementFunction(usize),
    /// An intrinsic procedure, or `threadIdx` or one of its kin.
    Intrinsic(String),
    /// A namelist group and each of its variables, with the names that they are declared by.
    Namelist(String, Vec<(String, Entity)>),
    /// Something that cannot be compiled yet, with the feature that is in the way.
    Unsupported(String),
    /// Something whose declaration has an error.
    Broken,
    /// A variable of a procedure. Last, so that skipping it renumbers no other variant.
    #[serde(skip)]
    Local(VarId),
}

/// A specific procedure, as a call or a generic sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Callee {
    pub name: Name,
    pub target: Target,
    pub function: bool,
    pub elemental: bool,
    pub formals: Vec<Formal>,
    pub signature: Result<Arc<Signature>, Obstacle>,
    /// Whether a call with an implicit interface would pass it the wrong things.
    pub needs_interface: bool,
    pub recursive: bool,
    /// Whether it is internal to a recursive procedure, so that an address cannot say whose it is.
    pub in_recursive: bool,
    /// For the interface of a separate module procedure, its dummies and then any result, unless a
    /// bound or length is more than a constant or a dummy.
    pub outline: Option<Vec<Outlined>>,
}

/// What a signature leaves out of a variable's declaration.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outlined {
    pub name: String,
    pub length: Option<Extent>,
    /// The lower and the upper bound of each dimension.
    pub dims: Vec<[Option<Extent>; 2]>,
    pub target: bool,
    pub volatile: bool,
}

/// A bound or a length.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Extent {
    Constant(i64),
    /// The scalar dummy at this position.
    Dummy(usize),
}

/// What is known of a dummy procedure or of what a procedure pointer points at.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Protocol {
    Explicit(Arc<Callee>),
    /// No more than the type that it gives, if it is declared with one.
    Implicit(Option<Type>),
}

/// Why a procedure cannot be called, or a type not be used.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Obstacle {
    Unsupported(String),
    Broken,
}

/// A dummy argument, as far as matching an actual to it goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Formal {
    pub name: String,
    pub accepts: Accepts,
    /// Nothing if any rank will do.
    pub rank: Option<usize>,
    pub optional: bool,
    pub memory: Memory,
    /// Whether host code may give it data in any memory.
    pub anywhere: bool,
    /// How many elements it has, if it is an array of constant size.
    pub elements: Option<u64>,
    /// If it is allocatable or a data pointer, whether it is the latter.
    pub pointer: Option<bool>,
}

/// The types of actual that a dummy takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Accepts {
    /// What is compatible with this type.
    Type(Type),
    /// This sort of intrinsic type, of any kind.
    AnyKind(Type),
    Procedure(Protocol),
    Anything,
    /// Its own type cannot be compiled yet.
    Nothing,
}
