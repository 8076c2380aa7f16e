//! `data` statements, which become the initial values of variables with static storage.

use std::collections::BTreeMap;

use cuf_syntax::{Span, ast};

use super::scope::ScopeKind;
use super::{Checked, Checker, Failure, error, unsupported};
use crate::fold::{Fault, number};
use crate::interface::Entity;
use crate::limits;
use crate::typed::{Constant, ExprId, ExprKind, Item, Name, Scalar, Subscript, Type};
use crate::types::element_count;

/// `objects / values /`.
#[derive(Clone, Copy)]
pub struct Set<'a> {
    pub objects: Objects<'a>,
    pub values: &'a [ast::DataValue],
    pub span: Span,
}

#[derive(Clone, Copy)]
pub enum Objects<'a> {
    List(&'a [ast::ExprId]),
    /// The variable in whose declaration the values stand.
    Whole(&'a ast::Name),
}

/// The elements of each variable that have been given a value so far.
type Filled = BTreeMap<Name, Vec<Option<Scalar>>>;

/// The variables that a designator or an implied loop of them is part of.
pub fn roots(file: &ast::File, object: ast::ExprId) -> Vec<&ast::Name> {
    match &file[object].kind {
        ast::ExprKind::Name(name) => vec![name],
        ast::ExprKind::Apply { base, .. } | ast::ExprKind::Component { base, .. } => {
            roots(file, *base)
        }
        ast::ExprKind::ImpliedDo { items, .. } => {
            items.iter().flat_map(|item| roots(file, *item)).collect()
        }
        _ => Vec::new(),
    }
}

impl<'a> Checker<'a> {
    pub fn collect_data(&mut self, set: &'a ast::DataSet, span: Span) -> Checked<()> {
        for name in set.objects.iter().flat_map(|object| roots(self.file, *object)) {
            self.object_mut(name)?.in_data = true;
        }
        self.here_mut().data.push(Set {
            objects: Objects::List(&set.objects),
            values: &set.values,
            span,
        });
        Ok(())
    }

    pub fn apply_data(&mut self) {
        let mut filled = Filled::new();
        for set in std::mem::take(&mut self.here_mut().data) {
            let applied = self.data_set(set, &mut filled);
            self.note(applied);
        }
        for (name, elements) in filled {
            if let Some(global) = self.declarations.globals.get_mut(&name)
                && let Ok(zero) = number::convert(&Scalar::Integer(0), &global.ty)
            {
                let elements = elements
                    .into_iter()
                    .map(|element| element.unwrap_or_else(|| zero.clone()))
                    .collect();
                global.initial =
                    Some(Constant { ty: global.ty.clone(), dims: global.dims.clone(), elements });
            }
        }
    }

    fn data_set(&mut self, set: Set<'a>, filled: &mut Filled) -> Checked<()> {
        let names = match set.objects {
            Objects::List(objects) => {
                objects.iter().flat_map(|object| roots(self.file, *object)).collect()
            }
            Objects::Whole(name) => vec![name],
        };
        let mut on_device = 0;
        for name in &names {
            match self.resolve(self.scope, name.as_str(), name.span)? {
                Entity::Global { .. } => on_device += 1,
                Entity::Opaque { .. } | Entity::Unsupported(_) => {}
                Entity::Broken => return Err(Failure::Reported),
                _ => return error(name.span, format!("`data` cannot give `{name}` a value")),
            }
        }
        if on_device == 0 && self.here().kind == ScopeKind::Module {
            return Ok(());
        } else if on_device < names.len() {
            return unsupported(set.span, "`data` for host and device variables in one list");
        }

        let mut targets = self.data_targets(set)?.into_iter();
        for value in set.values {
            let repeat = value.repeat.map_or(Ok(1), |repeat| self.constant_integer(repeat))?;
            let written = self.expr(value.value)?;
            let mut converted: Option<Constant> = None;
            for _ in 0..repeat {
                let Some((name, position)) = targets.next() else {
                    return error(self.span(written), "`data` has more values than variables");
                };
                let global = &self.declarations.globals[&name];
                let (ty, count, preset) =
                    (global.ty.clone(), element_count(&global.dims), global.initial.is_some());
                let constant = match converted.take().filter(|constant| constant.ty == ty) {
                    Some(constant) => constant,
                    None => self.initial_value(written, &ty, &[], false)?,
                };
                let elements = filled.entry(name).or_insert_with(|| vec![None; count as usize]);
                if elements[position].replace(constant.at(0).clone()).is_some() || preset {
                    return error(
                        set.span,
                        "`data` gives a value to something that already has one",
                    );
                }
                converted = Some(constant);
            }
        }
        match targets.next() {
            Some(_) => error(set.span, "`data` has more variables than values"),
            None => Ok(()),
        }
    }

    /// Each element that a set names, as its variable and its position there.
    fn data_targets(&mut self, set: Set<'a>) -> Checked<Vec<(Name, usize)>> {
        let items = match set.objects {
            Objects::List(objects) => self.items(objects, true)?,
            Objects::Whole(name) => vec![Item::Value(self.name(name)?)],
        };
        let mut targets = Vec::new();
        let ran = self.folder(limits::CONSTANT_ELEMENTS).each_value(&items, &mut |folder, id| {
            let (whole, subscripts): (_, &[Subscript]) = match self.kind(id) {
                ExprKind::Index { base, subscripts } => (*base, subscripts),
                _ => (id, &[]),
            };
            let (ExprKind::Global(name), false) =
                (self.kind(whole), self.is_part_of_structure(whole))
            else {
                return Err((Fault::NotConstant, whole));
            };
            let dims = &self.declarations.globals[name].dims;
            if element_count(dims).max(targets.len() as u64) > limits::CONSTANT_ELEMENTS {
                return Err((Fault::TooLarge, id));
            }
            targets.extend(
                folder.select(dims, subscripts, id)?.0.into_iter().map(|at| (name.clone(), at)),
            );
            Ok(())
        });
        match ran {
            Ok(()) => Ok(targets),
            Err((Fault::NotConstant, id)) if self.is_part_of_structure(id) => unsupported(
                self.span(id),
                "`data` for a derived type, a component or a complex part",
            ),
            Err(stop) => Err(self.unfoldable(stop)),
        }
    }

    fn is_part_of_structure(&self, id: ExprId) -> bool {
        matches!(self.ty(id), Type::Derived(_))
            || matches!(self.kind(id), ExprKind::Component { .. } | ExprKind::ComplexPart { .. })
    }
}
