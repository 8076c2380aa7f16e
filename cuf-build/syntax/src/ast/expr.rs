//! Expressions, designators and actual arguments.

use super::{Label, Name, TypeSpec};
use crate::Span;

/// An expression in its file's arena. It means nothing in any other file.
pub type ExprId = la_arena::Idx<Expr>;

/// An expression or a variable.
#[derive(Clone, Debug)]
pub struct Expr {
    /// Its form.
    pub kind: ExprKind,
    /// The whole of it.
    pub span: Span,
}

/// The forms of expression. The `kind` of a literal is an `Int` or a `Name`.
#[derive(Clone, Debug)]
pub enum ExprKind {
    /// `42`, `42_8`.
    Int {
        /// The value, which may be too large for the kind.
        value: u128,
        /// The suffix.
        kind: Option<ExprId>,
    },
    /// `1.5`, `1d-3`, `2._dp`.
    Real {
        /// The digits, with any exponent letter changed to `e`, as `str::parse` takes them.
        text: String,
        /// The exponent letter as written: `e`, `d` or `q`. It is `e` where there is none.
        exponent: char,
        /// The suffix.
        kind: Option<ExprId>,
    },
    /// `(re, im)`. The parts may be any expressions.
    Complex(ExprId, ExprId),
    /// `.true.`, `.false._1`.
    Logical {
        /// The value.
        value: bool,
        /// The suffix.
        kind: Option<ExprId>,
    },
    /// `'text'`, `ucs4_"text"`.
    String {
        /// The characters, with doubled quotes made single. A backslash is an ordinary character.
        value: String,
        /// The prefix.
        kind: Option<ExprId>,
    },
    /// `b'101'`, `o'17'`, `z'ff'`.
    Boz(u128),
    /// A name on its own.
    Name(Name),
    /// `base(args)`: an element, section, substring, function call or structure constructor.
    Apply {
        /// What stands before the parenthesis.
        base: ExprId,
        /// What stands in it.
        args: Vec<Arg>,
    },
    /// `base%name`.
    Component {
        /// The parent.
        base: ExprId,
        /// A component, binding, type parameter, `re` or `im`.
        name: Name,
    },
    /// `base[args]`.
    Coindex {
        /// The coarray.
        base: ExprId,
        /// The cosubscripts, and `stat=`, `team=` or `team_number=`.
        args: Vec<Arg>,
    },
    /// `[type :: items]` or `(/ items /)`.
    Array {
        /// The type before `::`.
        ty: Option<Box<TypeSpec>>,
        /// The values, which may be implied loops.
        items: Vec<ExprId>,
    },
    /// `(items, i = a, b)`. It stands only in array constructors, I/O lists and `data` objects.
    ImpliedDo {
        /// What is repeated.
        items: Vec<ExprId>,
        /// The type in `(items, integer :: i = a, b)`.
        ty: Option<Box<TypeSpec>>,
        /// The loop.
        control: Box<LoopControl>,
    },
    /// `(operand)`.
    Paren(ExprId),
    /// `op operand`.
    Unary {
        /// `Add`, `Sub`, `Not` or `Defined`.
        op: Operator,
        /// Where the operator was written.
        op_span: Span,
        /// The operand.
        operand: ExprId,
    },
    /// `left op right`.
    Binary {
        /// Any operator but `Not`.
        op: Operator,
        /// Where the operator was written.
        op_span: Span,
        /// The left operand.
        left: ExprId,
        /// The right operand.
        right: ExprId,
    },
}

/// An operator. Both spellings of a comparison give the same one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// `+`.
    Add,
    /// `-`.
    Sub,
    /// `*`.
    Mul,
    /// `/`.
    Div,
    /// `**`.
    Pow,
    /// `//`.
    Concat,
    /// `==`.
    Eq,
    /// `/=`.
    Ne,
    /// `<`.
    Lt,
    /// `<=`.
    Le,
    /// `>`.
    Gt,
    /// `>=`.
    Ge,
    /// `.not.`.
    Not,
    /// `.and.`.
    And,
    /// `.or.`.
    Or,
    /// `.eqv.`.
    Eqv,
    /// `.neqv.`.
    Neqv,
    /// Any other `.name.`, in lower case with its dots. `.xor.` is one, with the precedence of `.neqv.`.
    Defined(String),
}

impl Operator {
    /// How it is written.
    pub fn as_str(&self) -> &str {
        match self {
            Operator::Add => "+",
            Operator::Sub => "-",
            Operator::Mul => "*",
            Operator::Div => "/",
            Operator::Pow => "**",
            Operator::Concat => "//",
            Operator::Eq => "==",
            Operator::Ne => "/=",
            Operator::Lt => "<",
            Operator::Le => "<=",
            Operator::Gt => ">",
            Operator::Ge => ">=",
            Operator::Not => ".not.",
            Operator::And => ".and.",
            Operator::Or => ".or.",
            Operator::Eqv => ".eqv.",
            Operator::Neqv => ".neqv.",
            Operator::Defined(name) => name,
        }
    }
}

/// An item in parentheses: an argument, subscript, type parameter or `keyword=` specifier.
#[derive(Clone, Debug)]
pub struct Arg {
    /// The name before `=`.
    pub keyword: Option<Name>,
    /// The value.
    pub value: ArgValue,
    /// The whole of it.
    pub span: Span,
}

/// The value of an [`Arg`]. Which forms suit which places is not checked.
#[derive(Clone, Copy, Debug)]
pub enum ArgValue {
    /// An expression.
    Expr(ExprId),
    /// `[lower]:[upper][:stride]`. A deferred type parameter is a bare `:`.
    Range(Range),
    /// `*`.
    Star,
    /// `*10`, an alternate return.
    Label(Label),
    /// `%val(x)`.
    ByValue(ExprId),
    /// `%ref(x)`.
    ByReference(ExprId),
}

/// `[lower]:[upper][:stride]`.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// Before the first colon.
    pub lower: Option<ExprId>,
    /// After the first colon.
    pub upper: Option<ExprId>,
    /// After the second colon.
    pub stride: Option<ExprId>,
}

/// `var = start, end[, step]`, or the same with colons in `forall` and `do concurrent`.
#[derive(Clone, Debug)]
pub struct LoopControl {
    /// The index.
    pub var: Name,
    /// Its first value.
    pub start: ExprId,
    /// Its limit.
    pub end: ExprId,
    /// Its increment.
    pub step: Option<ExprId>,
}
