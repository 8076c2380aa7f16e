//! Procedures as values: what declares one, its address, and a call through a dummy or a pointer.

use std::collections::HashMap;
use std::sync::Arc;

use cuf_syntax::ast::{self, AttrKind};
use cuf_syntax::{Diagnostic, Span};

use super::call::Called;
use super::collect::Object;
use super::generic::Invocation;
use super::implicit::{Implicit, external_signature};
use super::object::Typed;
use super::procedure::Heading;
use super::scope::Declared;
use super::{Checked, Checker, error, unsupported};
use crate::interface::{Callee, Entity, Protocol};
use crate::typed::{
    Dispatch, ExprId, ExprKind, Linkage, Name, Origin, Shape, Signature, Target, Type,
};

/// Where each name of a file stands before parentheses that are no substring range.
pub fn applied_names(file: &ast::File) -> HashMap<&str, Vec<Span>> {
    let mut applied = HashMap::<_, Vec<_>>::new();
    for expr in file.exprs.values() {
        if let ast::ExprKind::Apply { base, args } = &expr.kind
            && let ast::ExprKind::Name(name) = &file[*base].kind
            && !matches!(args[..], [ast::Arg { value: ast::ArgValue::Range(_), .. }])
        {
            applied.entry(name.as_str()).or_default().push(name.span);
        }
    }
    applied
}

/// Adds these statements, and those within them at any depth.
pub fn flatten<'s>(stmts: &'s [ast::Stmt], found: &mut Vec<&'s ast::Stmt>) {
    use ast::StmtKind as Source;
    for stmt in stmts {
        found.push(stmt);
        match &stmt.kind {
            Source::If { arms, otherwise } => arms
                .iter()
                .map(|arm| &arm.body)
                .chain(otherwise)
                .for_each(|body| flatten(body, found)),
            Source::SelectCase { arms, .. } => {
                arms.iter().for_each(|arm| flatten(&arm.body, found))
            }
            Source::SelectType { arms, .. } => {
                arms.iter().for_each(|arm| flatten(&arm.body, found))
            }
            Source::SelectRank { arms, .. } => {
                arms.iter().for_each(|arm| flatten(&arm.body, found))
            }
            Source::Do { body, .. }
            | Source::Associate { body, .. }
            | Source::Block { body, .. } => flatten(body, found),
            _ => {}
        }
    }
}

/// Whether a construct gives `name` a meaning of its own.
fn hides(construct: &ast::Stmt, name: &str) -> bool {
    use ast::{DeclKind, GenericSpec, StmtKind as Source};
    let has = |entities: &[ast::Entity]| entities.iter().any(|it| it.name.text == name);
    let is = |spec: &GenericSpec| matches!(spec, GenericSpec::Name(it) if it.text == name);
    let declares = |decl: &ast::Decl| match &decl.kind {
        DeclKind::Variables(ast::Variables { entities, .. })
        | DeclKind::Procedures(ast::Procedures { entities, .. }) => has(entities),
        DeclKind::Attribute { attr, entities, commons: _ } => {
            !matches!(attr.kind, AttrKind::Volatile | AttrKind::Asynchronous) && has(entities)
        }
        DeclKind::Type(ty) => ty.name.text == name,
        DeclKind::Interface(interface) => {
            interface.spec.iter().any(is) || interface.bodies.iter().any(|it| it.name.text == name)
        }
        DeclKind::Use(it) => it.items.iter().any(|it| is(it.local.as_ref().unwrap_or(&it.remote))),
        _ => false,
    };
    match &construct.kind {
        Source::Block { decls, body: _ } => decls.iter().any(declares),
        Source::Associate { names, body: _ } => names.iter().any(|(it, _)| it.text == name),
        Source::SelectType { name: own, .. } | Source::SelectRank { name: own, .. } => {
            own.iter().any(|it| it.text == name)
        }
        _ => false,
    }
}

/// The text from the end of a construct's opening statement to the end of the last one within it.
fn inside(construct: &ast::Stmt) -> Span {
    let mut stmts = Vec::new();
    flatten(std::slice::from_ref(construct), &mut stmts);
    let start = Span { start: construct.span.end, ..construct.span };
    stmts[1..].iter().fold(start, |all, stmt| all.to(stmt.span))
}

/// A procedure with the interface of another.
fn renamed(callee: &Callee, name: Name, linkage: Linkage) -> Arc<Callee> {
    let signature = callee
        .signature
        .clone()
        .map(|it| Arc::new(Signature { name: name.clone(), linkage, ..Signature::clone(&it) }));
    Arc::new(Callee { name, signature, in_recursive: false, ..callee.clone() })
}

impl<'a> Checker<'a> {
    /// Marks the dummies that only their use shows to be procedures.
    pub fn mark_called_dummies(&mut self, source: &'a ast::Procedure) {
        let mut stmts = Vec::new();
        flatten(&source.scope.body, &mut stmts);
        let callee = |stmt: &ast::Stmt| {
            if let ast::StmtKind::Call { callee, .. } = stmt.kind { Some(callee) } else { None }
        };
        let called: Vec<_> = stmts.iter().copied().filter_map(callee).collect();
        let (start, end) =
            (source.span, source.scope.contains.first().map_or(source.scope.end, |it| it.span));
        let included: Vec<_> =
            stmts.iter().map(|it| it.span).filter(|it| it.file != start.file).collect();
        let is_own = |span: &Span| {
            (start..end).contains(span) || included.iter().any(|it| it.contains(*span))
        };
        for name in self.here().order.clone() {
            let plain = matches!(&self.here().symbols[name].declared, Declared::Object(object) if (object.dummy.is_some() || object.foreign) && object.shape.is_none() && object.attrs.iter().all(|attr| matches!(attr.kind, AttrKind::Optional)));
            if !plain {
                continue;
            }
            let calls = called.iter().filter_map(|&callee| match &self.file[callee].kind {
                ast::ExprKind::Name(it) if it.text == name => Some(&it.span),
                _ => None,
            });
            let applied = self.applied.get(name).into_iter().flatten().filter(|it| is_own(it));
            let used = calls.chain(applied).any(|span| {
                !stmts.iter().filter(|it| hides(it, name)).any(|it| inside(it).contains(*span))
            });
            if used
                && let Some(symbol) = self.here_mut().symbols.get_mut(name)
                && let Declared::Object(object) = &mut symbol.declared
            {
                object.procedure = true;
            }
        }
    }

    /// What `external`, a `procedure` statement or an interface body declares.
    pub fn declared_procedure(
        &mut self,
        name: &str,
        span: Span,
        origin: Origin,
        object: &Object<'a>,
    ) -> Checked<Entity> {
        let built_in = self
            .here()
            .module
            .as_deref()
            .filter(|_| self.options.built_in && object.dummy.is_none());
        if let Some((span, module)) = object.attr(&AttrKind::External).zip(built_in) {
            return unsupported(span, format!("`{name}` of module `{module}`"));
        }
        if let Some(shape) = object.shape {
            return error(
                shape.span,
                format!("`{name}` is a procedure, so it cannot have dimensions"),
            );
        }
        let protocol = match (object.body, object.interface, object.ty) {
            (Some(body), ..) => {
                Protocol::Explicit(self.procedure_interface(Heading::first(body), true)?)
            }
            (_, Some(interface), _) => self.named_protocol(interface)?,
            (.., Some(_)) => Protocol::Implicit(Some(self.object_type(name, span, object)?.0)),
            _ => Protocol::Implicit(None),
        };
        if object.dummy.is_some() || object.foreign || object.has(&AttrKind::Pointer) {
            let protocol = Some(protocol);
            return self.variable(Typed {
                name,
                span,
                origin,
                ty: Type::Procedure,
                length: None,
                deferred: None,
                memory: None,
                protocol,
                object,
            });
        }
        Ok(match protocol {
            Protocol::Implicit(result) => Entity::External(name.to_owned(), result),
            Protocol::Explicit(callee) if object.body.is_some() => Entity::Procedure(callee),
            Protocol::Explicit(callee) => {
                let in_c =
                    callee.signature.as_ref().is_ok_and(|it| matches!(it.linkage, Linkage::C(_)));
                let bind = object.bind().or(in_c.then_some(ast::Bind { name: None, span }));
                let (name, linkage) =
                    self.linked(Name { module: None, name: name.into() }, Linkage::External, bind);
                Entity::Procedure(renamed(&callee, name, linkage))
            }
        })
    }

    /// The interface that `procedure(name)` gives.
    pub fn named_protocol(&mut self, name: &'a ast::Name) -> Checked<Protocol> {
        let Some(found) = self.lookup(name)? else {
            return match self.intrinsic_wrapper(name.as_str(), name.span)? {
                Some(callee) => Ok(Protocol::Explicit(callee)),
                None => Err(self.undeclared(
                    name,
                    Diagnostic::error(name.span, format!("cannot find procedure `{name}`")),
                )),
            };
        };
        let protocol = match &found.entity {
            Entity::Procedure(callee) => Some(Protocol::Explicit(Arc::clone(callee))),
            Entity::External(_, result) => Some(Protocol::Implicit(result.clone())),
            Entity::Intrinsic(text) => {
                self.intrinsic_wrapper(text, name.span)?.map(Protocol::Explicit)
            }
            Entity::Local(var) => self.frame().variable_protocols.get(var).cloned(),
            Entity::Global { protocol, .. } => protocol.clone(),
            _ => None,
        };
        protocol.ok_or_else(|| self.misused(name, &found, "a procedure with an interface"))
    }

    pub fn with_protocol(&mut self, value: ExprId, protocol: Option<Protocol>) -> ExprId {
        self.frame_mut().protocols.extend(protocol.map(|protocol| (value, protocol)));
        value
    }

    /// The address of a procedure that has a name of its own.
    pub fn procedure_value(&mut self, name: &'a ast::Name, entity: &Entity) -> Checked<ExprId> {
        let span = name.span;
        let (signature, protocol) = match entity {
            Entity::External(text, result) => match self.defined_external(text, span) {
                Some(callee) => (self.callable(&callee, span)?, Protocol::Implicit(result.clone())),
                None => (
                    external_signature(text, Vec::new(), result.clone()),
                    Protocol::Implicit(result.clone()),
                ),
            },
            Entity::Procedure(callee) if callee.in_recursive => {
                return unsupported(
                    span,
                    "an internal procedure of a recursive one as an argument or a target",
                );
            }
            Entity::Procedure(callee) if callee.target == Target::Global => {
                let signature = callee.signature.clone().map_err(|obstacle| obstacle.at(span))?;
                (signature, Protocol::Explicit(Arc::clone(callee)))
            }
            Entity::Procedure(callee) => {
                (self.callable(callee, span)?, Protocol::Explicit(Arc::clone(callee)))
            }
            _ => {
                let wrapper = if let Entity::Intrinsic(text) = entity {
                    self.intrinsic_wrapper(text, span)?
                } else {
                    None
                };
                let Some(callee) = wrapper else {
                    return error(span, format!("intrinsic `{name}` has no specific form to pass"));
                };
                (self.callable(&callee, span)?, Protocol::Explicit(callee))
            }
        };
        self.frame_mut().references.push((signature.name.clone(), span));
        let value = self.leaf(ExprKind::Procedure(signature), Type::Procedure, Shape::new(), span);
        Ok(self.with_protocol(value, Some(protocol)))
    }

    /// A call through a dummy procedure or a procedure pointer.
    pub fn indirect(
        &mut self,
        pointer: ExprId,
        name: &'a ast::Name,
        function: bool,
    ) -> Checked<Called> {
        let dispatch = Dispatch::Pointer(pointer);
        let result = match self.frame().protocols.get(&pointer).cloned() {
            Some(Protocol::Explicit(callee)) => {
                let in_c =
                    callee.signature.as_ref().is_ok_and(|it| matches!(it.linkage, Linkage::C(_)));
                let name = Name { module: None, name: name.as_str().into() };
                let callee =
                    renamed(&callee, name, if in_c { Linkage::C(None) } else { Linkage::External });
                return Ok(Called::Procedure(Invocation { callee, dispatch, passed: None }));
            }
            Some(Protocol::Implicit(result)) => result,
            None => None,
        };
        let result = self.implicit_result(name, result, function)?;
        Ok(Called::Implicit(Implicit { name: name.text.clone(), result, dispatch }))
    }
}
