//! The statements of a specification part.

use super::{Arg, Bind, Directive, Doc, ExprId, Label, Name, Operator, Procedure};
use crate::Span;

/// A specification statement or construct.
#[derive(Clone, Debug)]
pub struct Decl {
    /// Its form.
    pub kind: DeclKind,
    /// Its documentation.
    pub doc: Doc,
    /// The statement, or the opening statement of a construct.
    pub span: Span,
}

/// The forms of specification.
#[derive(Clone, Debug)]
pub enum DeclKind {
    /// `use`.
    Use(Use),
    /// `import`.
    Import(Import),
    /// `implicit none [(type, external)]`. The bare form sets `types` alone.
    ImplicitNone {
        /// Names need a declared type.
        types: bool,
        /// Procedures need `external` or an interface.
        externals: bool,
    },
    /// `implicit real (a-h), ...`.
    Implicit(Vec<ImplicitRule>),
    /// `real, device :: a(n), b`.
    Variables(Variables),
    /// An attribute as a statement: `save :: a`, `dimension a(3)`, `attributes(device) :: a`.
    ///
    /// A bare `save` has no entities. In `dimension` and `codimension` the attribute's own shape is empty.
    Attribute {
        /// The attribute. It is never `Public`, `Private` or `Parameter`.
        attr: Attr,
        /// What gets it.
        entities: Vec<Entity>,
        /// The `/blocks/` that get it, in `save` and `bind`.
        commons: Vec<Name>,
    },
    /// `public` or `private`. With no names it sets the default.
    Access {
        /// Whether it is `public`.
        public: bool,
        /// What it applies to.
        names: Vec<GenericSpec>,
    },
    /// `parameter (a = 1, ...)`.
    Parameter(Vec<(Name, ExprId)>),
    /// A derived type's definition.
    Type(DerivedType),
    /// An interface block.
    Interface(Interface),
    /// `procedure(iface), pointer :: p => null()`.
    Procedures(Procedures),
    /// `generic :: spec => a, b`.
    Generic(Generic),
    /// `enum, bind(c)`, with its enumerators.
    Enum(Vec<Entity>),
    /// `common /name/ a, b(3)`. Blank common has no name.
    Common(Vec<(Option<Name>, Vec<Entity>)>),
    /// `equivalence (a, b), ...`.
    Equivalence(Vec<Vec<ExprId>>),
    /// `namelist /name/ a, b`.
    Namelist(Vec<(Name, Vec<Name>)>),
    /// `data a, b / 1, 2 /, ...`.
    Data(Vec<DataSet>),
    /// `pointer (address, pointee(n)), ...`.
    CrayPointers(Vec<(Name, Entity)>),
    /// `10 format (...)`. It is listed in the procedure or program, even when written in a `block`.
    Format {
        /// Its label.
        label: Label,
        /// The specification, with its parentheses.
        text: String,
    },
    /// `f(x) = value` before another specification, where it cannot be an assignment.
    StatementFunction {
        /// The function.
        name: Name,
        /// Its dummy arguments.
        dummies: Vec<Name>,
        /// Its value.
        value: ExprId,
    },
    /// A directive. Of those after the last specification, only `ignore_tkr` is here and not in the body,
    /// unless the scope has no executable statement.
    Directive(Directive),
}

/// `use [, nature ::] module [, only:] items`.
#[derive(Clone, Debug)]
pub struct Use {
    /// The module.
    pub module: Name,
    /// True for `intrinsic`, false for `non_intrinsic`.
    pub intrinsic: Option<bool>,
    /// Whether `only:` was written.
    pub only: bool,
    /// The names and renames.
    pub items: Vec<UseItem>,
}

/// `[local =>] remote`.
#[derive(Clone, Debug)]
pub struct UseItem {
    /// The new name.
    pub local: Option<GenericSpec>,
    /// The name in the module.
    pub remote: GenericSpec,
}

/// A name, or something else that a generic interface can be known by.
#[derive(Clone, Debug)]
pub enum GenericSpec {
    /// A name.
    Name(Name),
    /// `operator(op)`.
    Operator(Operator, Span),
    /// `assignment(=)`.
    Assignment(Span),
    /// `read(formatted)` and its three kin.
    Io {
        /// `write`, not `read`.
        write: bool,
        /// `formatted`, not `unformatted`.
        formatted: bool,
        /// The whole of it.
        span: Span,
    },
}

impl GenericSpec {
    /// Where it was written.
    pub fn span(&self) -> Span {
        match self {
            GenericSpec::Name(name) => name.span,
            GenericSpec::Operator(_, span)
            | GenericSpec::Assignment(span)
            | GenericSpec::Io { span, .. } => *span,
        }
    }
}

/// One spelling for all ways to write it, such as `operator(==)`, so it can serve as a key.
impl std::fmt::Display for GenericSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            GenericSpec::Name(name) => name.fmt(f),
            GenericSpec::Operator(op, _) => write!(f, "operator({})", op.as_str()),
            GenericSpec::Assignment(_) => f.write_str("assignment(=)"),
            GenericSpec::Io { write, formatted, span: _ } => {
                let verb = if *write { "write" } else { "read" };
                write!(f, "{verb}({}formatted)", if *formatted { "" } else { "un" })
            }
        }
    }
}

/// The forms of `import`.
#[derive(Clone, Debug)]
pub enum Import {
    /// `import [[::] names]`.
    Names(Vec<Name>),
    /// `import, only: names`.
    Only(Vec<Name>),
    /// `import, none`.
    None,
    /// `import, all`.
    All,
}

/// `type (letters)` in an `implicit` statement.
#[derive(Clone, Debug)]
pub struct ImplicitRule {
    /// The type.
    pub ty: TypeSpec,
    /// Inclusive ranges of lower-case letters.
    pub letters: Vec<(char, char)>,
}

/// A type as written.
#[derive(Clone, Debug)]
pub struct TypeSpec {
    /// Its form.
    pub kind: TypeKind,
    /// The whole of it.
    pub span: Span,
}

/// The forms of type. `type(integer)` is `Integer`, and `byte` is `integer*1`.
#[derive(Clone, Debug)]
pub enum TypeKind {
    /// `integer`.
    Integer(Option<KindSelector>),
    /// `real`.
    Real(Option<KindSelector>),
    /// `complex`.
    Complex(Option<KindSelector>),
    /// `logical`.
    Logical(Option<KindSelector>),
    /// `double precision`.
    DoublePrecision,
    /// `double complex`.
    DoubleComplex,
    /// `character`.
    Character {
        /// The length.
        len: Option<Length>,
        /// The kind.
        kind: Option<ExprId>,
    },
    /// `type(name(params))` or `class(name(params))`.
    Derived {
        /// The type.
        name: Name,
        /// Its type parameters.
        params: Vec<Arg>,
        /// Whether it is `class`.
        polymorphic: bool,
    },
    /// `class(*)`.
    Unlimited,
    /// `type(*)`.
    Assumed,
}

/// The kind of a numeric or logical type.
#[derive(Clone, Copy, Debug)]
pub enum KindSelector {
    /// `([kind=] k)`.
    Kind(ExprId),
    /// `*8`: a size in bytes, which for `complex` is twice the kind.
    Bytes(u32),
}

/// A character length.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    /// An expression.
    Expr(ExprId),
    /// `*`.
    Assumed,
    /// `:`.
    Deferred,
}

/// A type declaration, of variables, constants, components or type parameters.
#[derive(Clone, Debug)]
pub struct Variables {
    /// The type.
    pub ty: TypeSpec,
    /// The attributes, in order. Repeats and conflicts are not checked.
    pub attrs: Vec<Attr>,
    /// What is declared.
    pub entities: Vec<Entity>,
}

/// `name(shape)[coshape]*len = init`.
#[derive(Clone, Debug)]
pub struct Entity {
    /// Its name.
    pub name: Name,
    /// Its own dimensions.
    pub shape: Option<Shape>,
    /// Its own codimensions.
    pub coshape: Option<Shape>,
    /// Its own character length.
    pub len: Option<Length>,
    /// Its initial value.
    pub init: Option<Init>,
}

/// An initial value.
#[derive(Clone, Debug)]
pub enum Init {
    /// `= value`.
    Value(ExprId),
    /// `=> target`.
    Pointer(ExprId),
    /// `/ values /`.
    Data(Vec<DataValue>),
}

/// The dimensions or codimensions in a declaration.
#[derive(Clone, Debug)]
pub struct Shape {
    /// The dimensions. There are none for `(..)`.
    pub dims: Vec<Dim>,
    /// Whether it is `(..)`.
    pub assumed_rank: bool,
    /// The whole of it.
    pub span: Span,
}

/// One dimension. Whether the dimensions of a shape go together is not checked.
#[derive(Clone, Copy, Debug)]
pub struct Dim {
    /// Before the colon.
    pub lower: Option<ExprId>,
    /// After the colon, or alone.
    pub upper: Upper,
    /// The whole of it.
    pub span: Span,
}

/// An upper bound.
#[derive(Clone, Copy, Debug)]
pub enum Upper {
    /// An expression.
    Expr(ExprId),
    /// Nothing follows the colon: assumed or deferred shape.
    Colon,
    /// `*`: assumed size or implied shape.
    Star,
}

/// An attribute as written.
#[derive(Clone, Debug)]
pub struct Attr {
    /// Which it is.
    pub kind: AttrKind,
    /// The whole of it.
    pub span: Span,
}

/// The attributes of data, procedures, types and bindings. The parser admits each only in the kinds of
/// statement that have it.
#[derive(Clone, Debug)]
pub enum AttrKind {
    /// `abstract`.
    Abstract,
    /// `allocatable`.
    Allocatable,
    /// `asynchronous`.
    Asynchronous,
    /// `bind(c)`.
    Bind(Bind),
    /// `codimension[...]`.
    Codimension(Shape),
    /// `contiguous`.
    Contiguous,
    /// A CUDA data attribute.
    Cuda(CudaAttr),
    /// `deferred`.
    Deferred,
    /// `dimension(...)`.
    Dimension(Shape),
    /// `extends(parent)`.
    Extends(Name),
    /// `external`.
    External,
    /// `intent(...)`.
    Intent(Intent),
    /// `intrinsic`.
    Intrinsic,
    /// `kind`, of a type parameter.
    Kind,
    /// `len`, of a type parameter.
    Len,
    /// `non_overridable`.
    NonOverridable,
    /// `nopass`.
    NoPass,
    /// `optional`.
    Optional,
    /// `parameter`.
    Parameter,
    /// `pass[(dummy)]`.
    Pass(Option<Name>),
    /// `pointer`.
    Pointer,
    /// `private`.
    Private,
    /// `protected`.
    Protected,
    /// `public`.
    Public,
    /// `save`.
    Save,
    /// `target`.
    Target,
    /// `value`.
    Value,
    /// `volatile`.
    Volatile,
}

/// Where CUDA data lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CudaAttr {
    /// `constant`.
    Constant,
    /// `device`.
    Device,
    /// `managed`.
    Managed,
    /// `pinned`.
    Pinned,
    /// `shared`.
    Shared,
    /// `texture`.
    Texture,
    /// `unified`.
    Unified,
}

/// The intent of a dummy argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intent {
    /// `in`.
    In,
    /// `out`.
    Out,
    /// `inout`.
    InOut,
}

/// `type [, attrs ::] name [(params)]` to `end type`.
#[derive(Clone, Debug)]
pub struct DerivedType {
    /// Its name.
    pub name: Name,
    /// Its attributes.
    pub attrs: Vec<Attr>,
    /// The names of its type parameters.
    pub params: Vec<Name>,
    /// Whether it has `sequence`.
    pub sequence: bool,
    /// Whether its components are private by default.
    pub private_components: bool,
    /// Its type parameters and components: `Variables` and `Procedures` only.
    pub components: Vec<Decl>,
    /// Whether its bindings are private by default.
    pub private_bindings: bool,
    /// What follows `contains`.
    pub bindings: Vec<Binding>,
}

/// A statement after `contains` in a derived type.
#[derive(Clone, Debug)]
pub enum Binding {
    /// `procedure [(interface)] [, attrs ::] name [=> target], ...`.
    Specific {
        /// The interface of a deferred binding.
        interface: Option<Name>,
        /// The attributes.
        attrs: Vec<Attr>,
        /// Each binding's name, and its procedure where that differs.
        names: Vec<(Name, Option<Name>)>,
    },
    /// `generic :: spec => a, b`.
    Generic(Generic),
    /// `final :: a, b`.
    Final(Vec<Name>),
}

/// `generic [, access] :: spec => specifics`.
#[derive(Clone, Debug)]
pub struct Generic {
    /// `public` or `private`.
    pub attrs: Vec<Attr>,
    /// What it defines.
    pub spec: GenericSpec,
    /// What it stands for.
    pub specifics: Vec<Name>,
}

/// `[abstract] interface [spec]` to `end interface`.
#[derive(Clone, Debug)]
pub struct Interface {
    /// Whether it is `abstract`.
    pub is_abstract: bool,
    /// What a generic interface defines.
    pub spec: Option<GenericSpec>,
    /// The interface bodies.
    pub bodies: Vec<Procedure>,
    /// The names in `[module] procedure` statements.
    pub procedures: Vec<Name>,
}

/// `procedure([interface]) [, attrs ::] entities`.
#[derive(Clone, Debug)]
pub struct Procedures {
    /// The procedure whose interface they have.
    pub interface: Option<Name>,
    /// Their result type, given in place of an interface.
    pub result_type: Option<TypeSpec>,
    /// The attributes.
    pub attrs: Vec<Attr>,
    /// What is declared.
    pub entities: Vec<Entity>,
}

/// `objects / values /`.
#[derive(Clone, Debug)]
pub struct DataSet {
    /// Variables and implied loops.
    pub objects: Vec<ExprId>,
    /// Their values.
    pub values: Vec<DataValue>,
}

/// `[repeat *] value`.
#[derive(Clone, Copy, Debug)]
pub struct DataValue {
    /// How many times.
    pub repeat: Option<ExprId>,
    /// The constant.
    pub value: ExprId,
}
