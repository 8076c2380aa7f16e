//! Which designators cannot name the same memory, for the optimizer of unchecked host code.
//!
//! Memory's *owner* is its variable and the allocatables on the way from there, so `a%n`, `a%x(i)` and
//! `b%x(i)` have three. What a pointer reaches has none, and nor has a dummy that is a target.
//! `move_alloc` changes an owner, and says so. Types tell nothing, since programs pass one as another.

use std::collections::HashMap;

use cuf_ir::{Access, Alias, Content};
use cuf_sema::typed::{ExprId, ExprKind, Name, Storage, Type, VarId};

use crate::Lowerer;
use crate::convention::{Carried, carried};

/// More owners than this share numbers, since each access lists all the others.
const MOST_OWNERS: usize = 31;

#[derive(PartialEq, Eq, Hash)]
enum Start<'a> {
    Var(VarId),
    Global(&'a Name),
}

/// A variable, and the names of the allocatables that lead on from it. Its own is empty.
type Path<'a> = (Start<'a>, Vec<&'a str>);

/// The numbers of one function's owners.
#[derive(Default)]
pub(crate) struct Owners<'a>(HashMap<Path<'a>, u8>);

impl<'a> Lowerer<'a> {
    /// How to reach the elements of a designator.
    pub fn access_to(&mut self, id: ExprId) -> Access {
        if !self.is_unchecked_host() || !self.is_variable(id) {
            return Access::Plain;
        }
        // Programs copy any bytes as characters or as words, those of a descriptor included.
        let is_numeric = matches!(
            self.body.exprs[id].ty,
            Type::Real(_) | Type::Complex(_) | Type::Integer(4) | Type::Logical(_)
        );
        let owner = self.owner(self.path(id));
        Access::Known(Alias { owner, content: is_numeric.then_some(Content::Numbers) })
    }

    /// How to read the descriptor of an allocatable or a pointer, or with no `id` any descriptor.
    pub fn access_to_descriptor(&mut self, id: Option<ExprId>) -> Access {
        if !self.is_unchecked_host() {
            return Access::Plain;
        }
        let owner = self.owner(id.and_then(|id| self.path_to_descriptor(id)));
        Access::Known(Alias { owner, content: Some(Content::Descriptor) })
    }

    fn path(&self, id: ExprId) -> Option<Path<'a>> {
        if let ExprKind::Var(var) = self.kind(id)
            && let Storage::Associate(selector) = self.body.vars[*var].storage
        {
            return self.path(selector);
        }
        let mut path = self.path_to_descriptor(id)?;
        match (self.deferred(id), self.kind(id)) {
            (None, _) => {}
            (Some(deferred), _) if deferred.pointer => return None,
            (_, ExprKind::Component { base, index }) => {
                path.1.push(&self.types.components(&self.body.exprs[*base].ty)[*index].name)
            }
            _ => path.1.push(""),
        }
        Some(path)
    }

    /// That of the designator itself, if it has no descriptor.
    fn path_to_descriptor(&self, id: ExprId) -> Option<Path<'a>> {
        match self.kind(id) {
            ExprKind::Var(id) => match (self.body.vars[*id].storage, self.body.vars[*id].target) {
                (Storage::Local, _) | (Storage::Dummy(_) | Storage::Host(_), false) => {
                    Some((Start::Var(*id), Vec::new()))
                }
                _ => None,
            },
            ExprKind::Global(name) => Some((Start::Global(name), Vec::new())),
            _ => self.path(self.parent(id)?),
        }
    }

    fn owner(&mut self, path: Option<Path<'a>>) -> Option<u8> {
        let path = path?;
        // LLVM tells these from each other by itself, and knows where `common` makes two of them one.
        let signature = &self.procedure.signature;
        let is_named = match path.0 {
            Start::Global(_) => true,
            Start::Var(var) => match self.body.vars[var].storage {
                Storage::Dummy(at) => {
                    carried(signature, &signature.dummies[at]) != Carried::Descriptor
                }
                storage => storage == Storage::Local,
            },
        };
        if is_named && path.1.is_empty() {
            return Some(0);
        }
        let next = 1 + self.owners.0.len() % MOST_OWNERS;
        Some(*self.owners.0.entry(path).or_insert(next as u8))
    }
}
