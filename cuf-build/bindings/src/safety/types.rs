//! The calls that no statement names: of `final` subroutines, of the defined assignment of
//! components, and of whatever overrides a binding.

use cuf_ir::Symbol;
use cuf_sema::typed::{Declarations, Name, Signature, Type};

use super::{Edge, Node, Root, key};

/// Stands for all that may be called when a value of this type is copied or goes away.
pub(super) fn implied(ty: &Type) -> Option<Symbol> {
    match ty {
        Type::Derived(name) => Some(format!("type {}", cuf_lower::symbol(name)).into()),
        Type::Class(Some(name)) => Some(format!("class {}", cuf_lower::symbol(name)).into()),
        Type::Class(None) => Some("class *".into()),
        _ => None,
    }
}

/// Stands for one binding of a type, and of every extension of it.
pub(super) fn binding(name: &Name, index: usize) -> Symbol {
    format!("binding {index} {}", cuf_lower::symbol(name)).into()
}

/// Whether a value has allocatable parts, or may have.
pub(crate) fn owns_memory(declarations: &Declarations, ty: &Type) -> bool {
    match ty {
        Type::Derived(name) => declarations.types[name].components.iter().any(|component| {
            component
                .deferred
                .map_or_else(|| owns_memory(declarations, &component.ty), |it| !it.pointer)
        }),
        ty => matches!(ty, Type::Class(_)),
    }
}

/// What the types that a file knows add to those stand-ins.
pub(super) fn nodes(declarations: &Declarations) -> Vec<(Symbol, Node)> {
    let mut nodes = Vec::new();
    let mut add = |from: Option<Symbol>, to: Option<Symbol>, arguments: usize| {
        if let (Some(from), Some(to)) = (from, to) {
            let args = (0..arguments).map(|at| Some(Root::Dummy(from.clone(), at))).collect();
            let calls = vec![Edge { to, args, ..Edge::default() }];
            nodes.push((from, Node { calls, ..Node::default() }));
        }
    };
    let procedure = |signature: &Signature| Some(key(declarations, signature));
    let class = |name: &Name| implied(&Type::Class(Some(name.clone())));
    for (name, definition) in &declarations.types {
        let own = || implied(&Type::Derived(name.clone()));
        let assignment = definition.assignment.and_then(|at| definition.bindings[at].as_ref());
        for signature in definition.finals.iter().chain(assignment) {
            add(own(), procedure(signature), 0);
        }
        definition.components.iter().for_each(|component| add(own(), implied(&component.ty), 0));
        add(class(name), own(), 0);
        add(implied(&Type::Class(None)), own(), 0);
        let parent = definition.parent();
        add(parent.and_then(class), class(name), 0);
        for (index, specific) in definition.bindings.iter().enumerate() {
            // A deferred binding has no signature here to count its arguments by.
            let arguments = specific.as_ref().map_or(MOST_ARGUMENTS, |it| it.dummies.len());
            add(Some(binding(name, index)), specific.as_deref().and_then(procedure), arguments);
            add(parent.map(|parent| binding(parent, index)), Some(binding(name, index)), arguments);
        }
    }
    // Copying or ending a value allocates or frees its components.
    for (name, definition) in &declarations.types {
        let mut node = Node::default();
        definition
            .components
            .iter()
            .filter_map(|it| it.own_memory())
            .for_each(|it| node.facts.uses(it));
        nodes.extend(implied(&Type::Derived(name.clone())).map(|key| (key, node)));
    }
    nodes
}

/// A call through a binding with more arguments than this is not followed, and is a hazard.
pub(super) const MOST_ARGUMENTS: usize = 64;
