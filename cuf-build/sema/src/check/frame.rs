//! What one procedure is analyzed into: its variables and expressions, and the facts kept beside them.

use std::collections::{HashMap, HashSet};

use cuf_syntax::{Span, ast};
use la_arena::ArenaMap;

use super::node::KnownBounds;
use super::refusal::Held;
use super::scope::ScopeId;
use super::{Checker, control};
use crate::interface::{Entity, Protocol};
use crate::typed::{
    Body, Bounds, ExprId, Intent, Memory, Name, Storage, Subscript, Target, Type, VarId, Variable,
};

/// What a procedure or a module's specification part is analyzed into. Its blocks share it.
#[derive(Default)]
pub struct Frame {
    pub body: Body,
    pub facts: ArenaMap<VarId, Facts>,
    /// How many operations each expression is, counting an operand wherever it stands.
    pub sizes: ArenaMap<ExprId, usize>,
    /// The globals that it names and that are `protected` from it.
    pub protected: HashSet<Name>,
    /// The constants that are patterns of bits, with no type of their own.
    pub typeless: HashSet<ExprId>,
    /// Each folded element of a constant array as it was written, since it may start a sequence.
    pub elements: HashMap<ExprId, (ExprId, Vec<Subscript>)>,
    /// The call with chevrons that was met last.
    pub launch: Option<Span>,
    /// Where the procedure runs.
    pub target: Option<Target>,
    /// The diagnostics of host code, until it is known whether it can be compiled at all.
    pub held: Option<Held>,
    /// The procedures that it names, and where.
    pub references: Vec<(Name, Span)>,
    pub is_program: bool,
    pub recursive: bool,
    /// The name of the `entry` that it is for and a dot, or nothing. Each has internal procedures of its
    /// own, which share their saved variables.
    pub entry: String,
    /// The result that says which alternate return a subroutine takes.
    pub alternate: Option<VarId>,
    /// The variable here for each of the host's, by its frame.
    pub captured: HashMap<(usize, VarId), VarId>,
    /// The bounds of each such variable.
    pub captured_bounds: HashMap<VarId, Vec<KnownBounds>>,
    /// How each dummy procedure and procedure pointer is called.
    pub variable_protocols: HashMap<VarId, Protocol>,
    /// How each expression of type `Procedure` is called, where that is known.
    pub protocols: HashMap<ExprId, Protocol>,
    /// The actuals that stand in `%val`.
    pub by_value: HashSet<ExprId>,
    /// Whether it is analyzed as device code.
    pub device: bool,
    /// The text of each `format` statement, with its parentheses, by label.
    pub formats: HashMap<u32, String>,
    pub no_inline: bool,
    pub shared_bytes: u64,
    pub flow: control::Flow,
}

/// What checks need to know of a variable, beyond what lowering does.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub scope: ScopeId,
    pub intent: Option<Intent>,
    pub optional: bool,
    /// Whether it has `value`, or is a dummy procedure that is no pointer.
    pub by_value: bool,
    /// Whether it is a dummy of other entries only, and so has no value here.
    pub foreign: bool,
    pub assumed_size: bool,
    pub assumed_rank: bool,
    /// Whether it is an assumed-shape array that need not be contiguous.
    pub strided: bool,
    pub memory: Option<Memory>,
}

impl<'a> Checker<'a> {
    pub fn frame(&self) -> &Frame {
        &self.frames[self.here().frame]
    }

    pub fn frame_mut(&mut self) -> &mut Frame {
        let index = self.here().frame;
        &mut self.frames[index]
    }

    /// Adds a variable to a scope of the current frame.
    pub fn add_variable(&mut self, scope: ScopeId, variable: Variable, facts: Facts) -> VarId {
        let var = self.add_unscoped(variable, Facts { scope, ..facts });
        self.scope_at_mut(scope).vars.push(var);
        var
    }

    /// Adds a scalar or an associate name, which the source cannot name until it is bound.
    pub fn add_unbound(
        &mut self,
        scope: ScopeId,
        name: &str,
        span: Span,
        ty: Type,
        storage: Storage,
    ) -> VarId {
        let variable = self.scalar_variable(name, span, ty, storage);
        self.add_variable(scope, variable, Facts::default())
    }

    /// Adds a local with these constant bounds, which is in no scope yet.
    pub fn add_fixed(&mut self, name: &ast::Name, ty: Type, bounds: &[(i64, i64)]) -> VarId {
        let mut bound = |value| Some(self.integer_node(&Type::Integer(8), value, name.span));
        let dims = bounds
            .iter()
            .map(|(lower, upper)| Bounds { lower: bound(*lower), upper: bound(*upper) })
            .collect();
        let variable =
            Variable { dims, ..self.scalar_variable(name.as_str(), name.span, ty, Storage::Local) };
        self.add_unscoped(variable, Facts::default())
    }

    /// A variable with no attributes.
    pub fn scalar_variable(&self, name: &str, span: Span, ty: Type, storage: Storage) -> Variable {
        Variable {
            name: name.to_owned(),
            span,
            ty,
            length: None,
            dims: Vec::new(),
            deferred: None,
            memory: self.default_memory(),
            target: false,
            storage,
            volatile: false,
            copied: false,
        }
    }

    /// Adds a variable that no scope lists.
    pub fn add_unscoped(&mut self, variable: Variable, facts: Facts) -> VarId {
        let var = self.frame_mut().body.vars.alloc(variable);
        self.frame_mut().facts.insert(var, facts);
        var
    }

    /// Declares a scalar or an associate name.
    pub fn add_named(
        &mut self,
        scope: ScopeId,
        name: &'a ast::Name,
        ty: Type,
        storage: Storage,
    ) -> VarId {
        let var = self.add_unbound(scope, name.as_str(), name.span, ty, storage);
        self.bind(scope, name, Entity::Local(var));
        var
    }
}
