//! Submodules, and the `module procedure`s in them that leave their arguments to an interface.

use std::sync::Arc;

use cuf_syntax::{Diagnostic, ast};

use super::frame::{Facts, Frame};
use super::procedure::{Definition, Header, Heading};
use super::refusal::Held;
use super::scope::{FILE, Scope, ScopeKind};
use super::{Checked, Checker, error, unsupported};
use crate::interface::{Accepts, Callee, Entity, Extent, Outlined, Uses};
use crate::typed::{
    Bounds, Dummy, ExprId, Memory, Passing, Signature, Storage, Type, VarId, Variable,
};

impl<'a> Checker<'a> {
    /// Analyzes the file's submodules, each after its parent.
    pub fn submodules(&mut self) {
        let submodule = |unit: &'a ast::Unit| match unit {
            ast::Unit::Module(module) => Some((module, module.parent.as_ref()?)),
            _ => None,
        };
        let mut waiting: Vec<_> = self.file.units.iter().filter_map(submodule).collect();
        while !waiting.is_empty() {
            let key = |(ancestor, parent): &(ast::Name, Option<ast::Name>)| {
                parent
                    .as_ref()
                    .map_or(ancestor.text.clone(), |parent| format!("{ancestor}:{parent}"))
            };
            let ready = waiting.iter().position(|(_, parent)| {
                self.module_scopes.contains_key(&key(parent)) || parent.1.is_none()
            });
            let (source, parent) = waiting.remove(ready.unwrap_or(0));
            let scope = match (self.module_scopes.get(&key(parent)), parent) {
                (Some(scope), _) => Ok(*scope),
                (None, (ancestor, None)) => self.used_module(ancestor).map(|_| {
                    let uses = Uses::of(ancestor.as_str(), true);
                    self.add_scope(
                        Scope { kind: ScopeKind::Module, uses, ..Scope::default() },
                        Frame::default(),
                    )
                }),
                (None, (_, Some(parent))) => unsupported(
                    parent.span,
                    "a submodule whose parent is a submodule in another file",
                ),
            };
            let Ok(outer) = self.report(scope) else { continue };
            let scope = Scope {
                kind: ScopeKind::Module,
                parent: Some(outer),
                module: Some(parent.0.as_str().into()),
                path: format!("_{}.", source.name),
                ..Scope::default()
            };
            self.scope = self.add_scope(scope, Frame::default());
            self.module_scopes.insert(format!("{}:{}", parent.0, source.name), self.scope);
            self.collect(&source.scope.decls, &source.scope.contains);
            self.resolve_all();
            self.scope = FILE;
        }
    }

    /// The interface body for a separate module procedure, if it is in this file.
    pub fn separate_interface(&self, name: &ast::Name) -> Option<&'a ast::Procedure> {
        let mut scopes = self.chain(name.as_str()).into_iter();
        scopes.find_map(|id| self.scope_at(id).separate.get(name.as_str()).copied())
    }

    /// What another file needs to define the procedure whose interface is the current scope.
    pub fn outline(&self, header: &Header) -> Option<Vec<Outlined>> {
        let extent = |given: Option<ExprId>| {
            let Some(id) = given else { return Some(None) };
            match (self.known_integer(id), self.whole_variable(id)) {
                (Some(value), _) => Some(Some(Extent::Constant(value))),
                (_, Some((Variable { storage: Storage::Dummy(position), .. }, _))) => {
                    Some(Some(Extent::Dummy(*position)))
                }
                _ => None,
            }
        };
        let outlined = |var: &VarId| {
            let Variable { name, length, dims, target, volatile, copied: false, .. } =
                &self.frame().body.vars[*var]
            else {
                return None;
            };
            let dims = dims
                .iter()
                .map(|dim| Some([extent(dim.lower)?, extent(dim.upper)?]))
                .collect::<Option<_>>()?;
            Some(Outlined {
                name: name.clone(),
                length: extent(*length)?,
                dims,
                target: *target,
                volatile: *volatile,
            })
        };
        header.dummies.iter().chain(&header.result).map(outlined).collect()
    }

    /// Declares a `module procedure` whose interface is in another file.
    pub fn redeclared(&mut self, heading: Heading<'a>) -> Checked<Arc<Callee>> {
        let (source, name) = (heading.source, heading.name);
        let mut found = None;
        for id in self.chain(name.as_str()).into_iter().skip(1) {
            found = found.or(self.use_associated(id, name)?);
        }
        let Some(Entity::Procedure(callee)) = found.map(|found| found.entity) else {
            return error(name.span, format!("no `module` interface declares `{name}`"));
        };
        let signature = self.callable(&callee, name.span)?;
        let Some(outline) = &callee.outline else {
            return Err(Diagnostic::unsupported(
                name.span,
                "`module procedure` in another file than an interface whose bounds are expressions",
            )
            .help("repeat the interface, as `module subroutine` or `module function`")
            .into());
        };
        let scope = Scope {
            kind: ScopeKind::Procedure,
            parent: Some(self.scope),
            module: self.here().module.clone(),
            path: format!("{}{name}.", self.here().path),
            inherits_implicit: true,
            ..Scope::default()
        };
        let frame = Frame {
            target: Some(callee.target),
            held: Some(Held::default()),
            recursive: callee.recursive,
            ..Frame::default()
        };
        let scope = self.add_scope(scope, frame);
        let header = self.within(scope, name.span, |this| {
            let header = this.outlined_header(&callee, signature, outline, name);
            this.collect(&source.scope.decls, &source.scope.contains);
            Ok(header)
        })?;
        let (name, target) = (callee.name.clone(), callee.target);
        self.definitions.push(Definition { heading, name, target, scope, header: Some(header) });
        Ok(callee)
    }

    fn outlined_header(
        &mut self,
        callee: &Callee,
        signature: Arc<Signature>,
        outline: &[Outlined],
        name: &ast::Name,
    ) -> Header {
        let mut vars = Vec::new();
        for (position, outlined) in outline.iter().enumerate() {
            let (variable, facts) = match (signature.dummies.get(position), &signature.result) {
                (Some(dummy), _) => self.outlined_dummy(dummy, outlined, position, name),
                (None, result) => {
                    let ty = result.as_ref().map_or(Type::Assumed, |(ty, _)| ty.clone());
                    let variable =
                        self.scalar_variable(&outlined.name, name.span, ty, Storage::Local);
                    (Variable { deferred: signature.deferred_result, ..variable }, Facts::default())
                }
            };
            let variable =
                Variable { target: outlined.target, volatile: outlined.volatile, ..variable };
            let var = self.add_variable(self.scope, variable, facts);
            if let Some(Accepts::Procedure(protocol)) =
                callee.formals.get(position).map(|it| &it.accepts)
            {
                self.frame_mut().variable_protocols.insert(var, protocol.clone());
            }
            self.here_mut().inherited.insert(outlined.name.clone(), var);
            vars.push(var);
        }
        for (var, outlined) in vars.iter().zip(outline) {
            let mut node = |extent: Option<Extent>| match extent? {
                Extent::Constant(value) => {
                    Some(self.integer_node(&Type::Integer(8), value, name.span))
                }
                Extent::Dummy(position) => Some(self.variable_node(vars[position], name.span)),
            };
            let dims = outlined
                .dims
                .iter()
                .map(|[lower, upper]| Bounds { lower: node(*lower), upper: node(*upper) })
                .collect();
            let length = node(outlined.length);
            let variable = &mut self.frame_mut().body.vars[*var];
            (variable.dims, variable.length) = (dims, length);
        }
        // Bounds mention only scalar integers, so those go first.
        let mut ordered = vars.clone();
        ordered.sort_by_key(|var| {
            let variable = &self.frame().body.vars[*var];
            !variable.dims.is_empty() || variable.length.is_some()
        });
        self.here_mut().vars = ordered;
        let result = vars.get(signature.dummies.len()).copied();
        vars.truncate(signature.dummies.len());
        self.frame_mut().alternate = result.filter(|_| !callee.function);
        Header { signature, dummies: vars, result }
    }

    fn outlined_dummy(
        &self,
        dummy: &Dummy,
        outlined: &Outlined,
        position: usize,
        name: &ast::Name,
    ) -> (Variable, Facts) {
        let (deferred, contiguous) = match dummy.passing {
            Passing::Deferred(deferred) => (Some(deferred), true),
            Passing::AssumedRank { contiguous, deferred } => (deferred, contiguous),
            Passing::AssumedShape { contiguous, .. } => (None, contiguous),
            Passing::Value | Passing::Reference | Passing::Sequence { .. } => (None, true),
        };
        let facts = Facts {
            intent: dummy.intent,
            optional: dummy.optional,
            by_value: dummy.passing == Passing::Value,
            assumed_size: matches!(
                (dummy.passing, outlined.dims.last()),
                (Passing::Sequence { .. }, Some([_, None]))
            ),
            assumed_rank: matches!(dummy.passing, Passing::AssumedRank { .. }),
            strided: !contiguous,
            memory: Some(dummy.memory).filter(|memory| *memory != Memory::Host),
            ..Facts::default()
        };
        let variable = self.scalar_variable(
            &dummy.name,
            name.span,
            dummy.ty.clone(),
            Storage::Dummy(position),
        );
        (Variable { deferred, memory: dummy.memory, ..variable }, facts)
    }
}
