//! Host procedures that need what the compiler lacks.
//!
//! Such a procedure gets a warning and no code, so that the rest of its module still builds. So does
//! any that names it, or has a type that binds it. In a main program that is an error.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use cuf_syntax::{Diagnostic, Span};

use super::scope::ScopeId;
use super::{Checked, Checker, Failure};
use crate::typed::{Linkage, Name, Procedure, Signature};
use crate::types::{declared_name, short_name};

/// What has been found wrong with a host procedure so far.
#[derive(Default)]
pub struct Held {
    pub failures: Vec<Failure>,
    pub warnings: Vec<Diagnostic>,
}

impl Held {
    /// The first feature that the compiler lacks. Any other mistake may well follow from it.
    pub fn feature(&self) -> Option<String> {
        self.failures.iter().find_map(Failure::feature)
    }
}

/// A host procedure with no mistake of its own, and the procedures that it names.
pub struct Compiled {
    pub procedure: Procedure,
    pub references: Vec<(Name, Span)>,
}

impl Checker<'_> {
    pub fn take_held(&mut self, scope: ScopeId) -> Held {
        let frame = self.scope_at(scope).frame;
        self.frames[frame].held.take().unwrap_or_default()
    }

    /// Makes what was held the current scope's own.
    pub fn release(&mut self, held: Held) {
        held.failures.into_iter().for_each(|failure| self.note(Err(failure)));
        held.warnings.into_iter().for_each(|warning| self.warn(warning));
    }

    /// Decides what becomes of a host procedure or a main program. A `twin` is the host side of a
    /// `host,device` procedure, which may be written for the device alone.
    pub fn settle_procedure(
        &mut self,
        scope: ScopeId,
        name: &Name,
        twin: bool,
        procedure: Checked<Procedure>,
    ) -> Option<Compiled> {
        let mut held = self.take_held(scope);
        let frame = self.scope_at(scope).frame;
        let procedure = procedure.map_err(|failure| held.failures.push(failure)).ok();
        let refusal =
            |failure: &Failure| matches!(failure, Failure::New(it) if it.unsupported || twin);
        match held.failures.iter().position(refusal).map(|at| held.failures.swap_remove(at)) {
            Some(failure) if self.frames[frame].is_program => {
                held.failures.retain(refusal);
                held.failures.push(failure);
            }
            Some(Failure::New(diagnostic)) => {
                self.refuse_procedure(name, *diagnostic);
                return None;
            }
            _ => {}
        }
        let sound = held.failures.is_empty();
        self.release(held);
        let references = std::mem::take(&mut self.frames[frame].references);
        procedure.filter(|_| sound).map(|procedure| Compiled { procedure, references })
    }

    fn refuse_procedure(&mut self, name: &Name, diagnostic: Diagnostic) {
        let feature = Failure::from(diagnostic.clone()).feature();
        let feature = feature.unwrap_or_else(|| format!("`{}` in host code", short_name(name)));
        if name.module.is_none() {
            self.declarations.refused_externals.insert(name.name.to_string(), feature.clone());
        }
        self.refused.insert(name.clone(), feature);
        self.warn(diagnostic.note(format!(
            "so `{}` is not compiled for the host, and gets no binding",
            short_name(name)
        )));
    }

    /// Adds the procedures that the types of a procedure's data bind.
    fn add_bound(
        &self,
        procedure: &Procedure,
        seen: &mut HashSet<Name>,
        references: &mut Vec<(Name, Span)>,
    ) {
        let body = &procedure.body;
        let variables = body.vars.values().map(|variable| (&variable.ty, variable.span));
        for (ty, span) in variables.chain(body.exprs.values().map(|expr| (&expr.ty, expr.span))) {
            let bound = self.bound_within(declared_name(ty), seen);
            references.extend(bound.into_iter().map(|name| (name, span)));
        }
        procedure.internals.iter().for_each(|internal| self.add_bound(internal, seen, references));
    }

    /// The procedures that a type and those of its parts bind, apart from the types in `seen`.
    fn bound_within(&self, ty: Option<&Name>, seen: &mut HashSet<Name>) -> Vec<Name> {
        let (mut pending, mut bound) = (Vec::from_iter(ty), Vec::new());
        while let Some(name) = pending.pop() {
            if !seen.contains(name) {
                seen.insert(name.clone());
                let info = self.types.get(name);
                bound.extend(info.procedures.iter().cloned());
                pending
                    .extend(info.layout.components.iter().filter_map(|it| declared_name(&it.ty)));
            }
        }
        bound
    }

    /// Refuses each procedure that needs a refused one, and gives those that remain.
    pub fn spread_refusals(&mut self, mut compiled: Vec<Compiled>) -> Vec<Procedure> {
        let named = compiled.iter().flat_map(|it| &it.references).map(|(name, _)| name);
        let bound = self.types.table.values().flat_map(|info| &info.procedures);
        let modules: HashSet<_> =
            named.chain(bound).filter_map(|name| name.module.clone()).collect();
        for module in modules {
            let refused = self.reached_module(&module).map(|module| module.refused.clone());
            self.refused.extend(refused.unwrap_or_default());
        }
        if self.refused.is_empty() {
            return compiled.into_iter().map(|it| it.procedure).collect();
        }
        for Compiled { procedure, references } in &mut compiled {
            self.add_bound(procedure, &mut HashSet::new(), references);
        }
        let culprit = |it: &Compiled, refused: &BTreeMap<Name, String>| {
            let (name, span) = it.references.iter().find(|(name, _)| refused.contains_key(name))?;
            let note = format!("`{}` needs that, and is needed here", short_name(name));
            Some(Diagnostic::unsupported(*span, &refused[name]).note(note))
        };
        while let Some((at, diagnostic)) =
            compiled.iter().enumerate().find_map(|(at, it)| Some((at, culprit(it, &self.refused)?)))
        {
            let signature = compiled.remove(at).procedure.signature;
            match signature.linkage {
                Linkage::Program => self.note(Err(diagnostic.into())),
                _ => self.refuse_procedure(&signature.name, diagnostic),
            }
        }

        let mut modules = std::mem::take(&mut self.declarations.modules);
        for module in &mut modules {
            module.handles.retain(|handle| {
                let bound = self.bound_within(Some(&handle.name), &mut HashSet::new());
                !bound.iter().any(|name| self.refused.contains_key(name))
            });
        }
        self.declarations.modules = modules;
        let has_code = |signature: &Arc<Signature>| !self.refused.contains_key(&signature.name);
        for info in self.types.table.values_mut() {
            let layout = &mut Arc::make_mut(info).layout;
            layout
                .bindings
                .iter_mut()
                .for_each(|binding| *binding = binding.take().filter(has_code));
            layout.assignment = layout.assignment.filter(|slot| layout.bindings[*slot].is_some());
            layout.finals.retain(has_code);
        }
        let modules = self.declarations.modules.iter_mut().map(|module| &mut module.procedures);
        for procedures in modules.chain([&mut self.declarations.external_procedures]) {
            procedures.retain(|procedure| has_code(&procedure.signature));
        }
        compiled.into_iter().map(|it| it.procedure).collect()
    }
}
