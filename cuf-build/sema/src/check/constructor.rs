//! Array constructors, implied loops and structure constructors.

use std::collections::HashMap;
use std::sync::Arc;

use cuf_syntax::{Span, ast};

use super::call::Actual;
use super::{Checked, Checker, Failure, error, unsupported};
use crate::interface::Entity;
use crate::limits;
use crate::typed::{
    Component, Counter, ExprId, ExprKind, Intrinsic, Item, Name, Storage, TextOp, Type,
};
use crate::types::{describe, shape_count, short_name};

impl<'a> Checker<'a> {
    pub fn array_constructor(
        &mut self,
        spec: Option<&'a ast::TypeSpec>,
        sources: &'a [ast::ExprId],
        span: Span,
    ) -> Checked<ExprId> {
        let mut items = self.items(sources, true)?;
        let mut slots = Vec::new();
        values_of(&mut items, &mut slots);
        let values: Vec<_> = slots.iter().map(|value| **value).collect();
        let (written, length) =
            spec.map(|spec| self.type_and_length(spec, None)).transpose()?.unzip();
        let ty = match (written, self.operand_type(&values), values.first()) {
            (_, Some(Type::Class(None)), _) => {
                return unsupported(span, "`class(*)` values in an array constructor");
            }
            (Some(ty), ..) => ty,
            (None, Some(Type::Class(Some(name))), _) => Type::Derived(name),
            (None, Some(ty), _) => ty,
            (None, None, None) => {
                return error(
                    span,
                    "an empty array constructor needs a type, as in `[integer ::]`",
                );
            }
            (None, None, Some(&first)) => {
                let odd = values
                    .iter()
                    .copied()
                    .find(|value| self.operand_type(&[first, *value]).is_none())
                    .unwrap_or(first);
                let message = format!(
                    "an array cannot hold both {} and {}",
                    describe(self.ty(first)),
                    describe(self.ty(odd))
                );
                return error(self.span(odd), message);
            }
        };
        for slot in slots {
            *slot = self.coerce(*slot, &ty)?;
            if let Some(length) = length.flatten() {
                let resized = ExprKind::Intrinsic {
                    op: Intrinsic::Text(TextOp::Resize),
                    args: vec![Some(*slot), Some(length)],
                };
                *slot = self.leaf(resized, ty.clone(), self.shape(*slot).clone(), span);
            }
        }
        let shape = vec![self.count(&items)];
        let array = self.node(ExprKind::Array(items), ty, shape, span)?;
        if spec.is_none() && values.iter().all(|value| self.is_typeless(*value)) {
            let bits = self.constant(array)?;
            let array = self.constant_node(bits, None, span);
            self.frame_mut().typeless.insert(array);
            return Ok(array);
        }
        Ok(array)
    }

    fn count(&self, items: &[Item]) -> Option<u64> {
        let total = items.iter().try_fold(0u64, |total, item| {
            total.checked_add(match item {
                Item::Value(value) => shape_count(self.shape(*value))?,
                Item::Loop(counter, items) => {
                    self.known_passes(counter)?.checked_mul(self.count(items)?)?
                }
            })
        });
        total.filter(|total| i64::try_from(*total).is_ok())
    }

    /// A list with implied loops. Each has an index of its own, or else uses the variable that it names.
    pub fn items(&mut self, sources: &'a [ast::ExprId], own_index: bool) -> Checked<Vec<Item>> {
        let item = |source: &ast::ExprId| {
            let ast::ExprKind::ImpliedDo { items, ty, control } = &self.file[*source].kind else {
                return self.expr(*source).map(Item::Value);
            };
            if !own_index {
                let var = self.name(&control.var)?;
                let counter = self.counter(var, control)?;
                return Ok(Item::Loop(
                    counter,
                    self.counting(&[var], |this| this.items(items, false))?,
                ));
            }
            let (item, _) = self.in_block(|this| {
                let counter = this.new_counters(std::slice::from_ref(control), ty.as_deref())?[0];
                Ok(Item::Loop(counter, this.items(items, true)?))
            });
            item
        };
        sources.iter().map(item).collect()
    }

    /// The type that a variable with this name has here, or would have.
    pub fn type_by_name(&mut self, name: &'a ast::Name) -> Checked<Option<Type>> {
        Ok(Some(match self.lookup(name)?.map(|found| found.entity) {
            Some(Entity::Local(var)) => self.frame().body.vars[var].ty.clone(),
            Some(Entity::Global { name, .. }) => self.declarations.globals[&name].ty.clone(),
            Some(Entity::Opaque { ty, .. }) => ty,
            _ => return self.implicit_type(name.as_str(), name.span),
        }))
    }

    /// Declares the indices of a construct in the current scope. Their ranges see the names outside it.
    pub fn new_counters(
        &mut self,
        controls: &'a [ast::LoopControl],
        spec: Option<&'a ast::TypeSpec>,
    ) -> Checked<Vec<Counter>> {
        if let Some(control) = controls.get(limits::NESTING) {
            let message = format!("a loop may have at most {} indices", limits::NESTING);
            return error(control.var.span, message);
        }
        let (mut counters, mut vars) = (Vec::new(), Vec::new());
        for control in controls {
            let name = &control.var;
            let ty = match spec {
                Some(spec) => self.type_spec(spec)?,
                None => self.type_by_name(name)?.unwrap_or(self.default_integer()),
            };
            if !matches!(ty, Type::Integer(_)) {
                return error(
                    name.span,
                    format!("index `{name}` must be an integer, not {}", describe(&ty)),
                );
            }
            let var = self.add_unbound(self.scope, name.as_str(), name.span, ty, Storage::Local);
            let index = self.variable_node(var, name.span);
            counters.push(self.counter(index, control)?);
            vars.push((name, var));
        }
        for (name, var) in vars {
            if self.here().symbols.contains_key(name.as_str()) {
                return error(name.span, format!("`{name}` is an index twice"));
            }
            self.bind(self.scope, name, Entity::Local(var));
        }
        Ok(counters)
    }

    pub fn structure_constructor(
        &mut self,
        ty: &Name,
        actuals: &[Actual<'a>],
        span: Span,
    ) -> Checked<ExprId> {
        self.check_defined(&Type::Derived(ty.clone()), span)?;
        // The components in the order that values go by position, and then the parents, which go by name.
        let mut family: Vec<_> = self.types.lineage(ty).cloned().collect();
        family.reverse();
        let (mut slots, mut parents) = (Vec::new(), Vec::new());
        for (level, ty) in family.iter().enumerate() {
            for (index, component) in self.types.get(ty).layout.components.iter().enumerate() {
                let list = if level > 0 && index == 0 { &mut parents } else { &mut slots };
                list.push((component.name.clone(), level, index));
            }
        }
        // As with gfortran, the first value may be that of a whole ancestor.
        let first = actuals.first().filter(|it| it.keyword.is_none()).map(|it| self.ty(it.value));
        let takes_first = |&(_, level, index): &(String, usize, usize)| {
            let wanted = &self.types.get(&family[level]).layout.components[index].ty;
            first.is_some_and(|given| self.types.is_compatible(wanted, given))
        };
        if let Some(at) =
            parents.iter().position(takes_first).filter(|_| !slots.first().is_some_and(takes_first))
        {
            let ancestor = parents.remove(at);
            slots.retain(|slot| slot.1 >= ancestor.1);
            slots.insert(0, ancestor);
        }
        let what = format!("`type({})`", short_name(ty));
        if let Some(extra) = actuals.get(slots.len()).filter(|extra| extra.keyword.is_none()) {
            return error(self.span(extra.value), format!("too many values for {what}"));
        }
        slots.extend(parents);
        let names: Vec<_> = slots.iter().map(|(name, ..)| (name.as_str(), true)).collect();
        let mut given = HashMap::new();
        for ((name, level, index), value) in
            slots.iter().zip(self.associate(&what, "component", &names, actuals, span)?)
        {
            let Some(value) = value else { continue };
            if !self.is_accessible(&family[*level], name) {
                return error(self.span(value), format!("component `{name}` of {what} is private"));
            }
            given.insert((*level, *index), value);
        }

        let start = (1..family.len()).rfind(|level| given.contains_key(&(*level, 0))).unwrap_or(0);
        if given.keys().any(|(level, _)| *level < start) {
            return error(
                span,
                format!("this gives {what} both a parent and a component of that parent"),
            );
        }
        let mut built = None;
        for (level, ty) in family.iter().enumerate().skip(start) {
            let info = Arc::clone(self.types.get(ty));
            let mut values = Vec::new();
            for (index, component) in info.layout.components.iter().enumerate() {
                let value = given.get(&(level, index)).copied().or(built.take());
                values.push(self.component_value(component, value, &what, span)?);
            }
            built = Some(self.node(
                ExprKind::Structure(values),
                Type::Derived(ty.clone()),
                Vec::new(),
                span,
            )?);
        }
        built.ok_or(Failure::Reported)
    }

    /// What a structure constructor for `what` gives a component.
    fn component_value(
        &mut self,
        component: &Component,
        given: Option<ExprId>,
        what: &str,
        span: Span,
    ) -> Checked<ExprId> {
        let Component { ty, deferred, .. } = component;
        let shape = super::designator::own_shape(&component.dims, *deferred);
        let pointer = deferred.map_or(*ty == Type::Procedure, |it| it.pointer);
        let Some(value) = given else {
            return match (&component.initial, ty) {
                (Some(initial), _) if pointer => self.target_node(initial, shape, span),
                (Some(initial), _) => Ok(self.constant_node(initial.clone(), None, span)),
                _ if deferred.is_some() && !pointer => {
                    Ok(self.leaf(ExprKind::Null, ty.clone(), shape, span))
                }
                (None, Type::Derived(inner)) if deferred.is_none() => self
                    .structure_constructor(inner, &[], span)
                    .or_else(|_| missing(component, what, span)),
                (None, _) => missing(component, what, span),
            };
        };
        if pointer || deferred.is_some() && matches!(self.kind(value), ExprKind::Null) {
            return self.pointer_target(value, ty, Some(shape.len()));
        } else if matches!(self.kind(value), ExprKind::Null) {
            return error(
                self.span(value),
                format!("component `{}` is not a pointer", component.name),
            );
        }
        self.check_shape(value, &shape)?;
        if deferred.is_some() && self.rank(value) != shape.len() {
            return error(
                self.span(value),
                format!("allocatable component `{}` needs a value of its own rank", component.name),
            );
        }
        // An allocatable that is not allocated leaves the component so, which a conversion would hide.
        if deferred.is_some() && self.types.is_compatible(ty, self.ty(value)) {
            return Ok(value);
        }
        self.coerce(value, ty)
    }
}

fn missing(component: &Component, what: &str, span: Span) -> Checked<ExprId> {
    error(span, format!("{what} needs a value for component `{}`", component.name))
}

fn values_of<'i>(items: &'i mut [Item], values: &mut Vec<&'i mut ExprId>) {
    for item in items {
        match item {
            Item::Value(value) => values.push(value),
            Item::Loop(_, items) => values_of(items, values),
        }
    }
}
