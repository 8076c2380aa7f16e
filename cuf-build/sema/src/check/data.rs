//! `data` statements, which become the initial values of variables with static storage.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

use cuf_syntax::{Span, ast};

use super::{Checked, Checker, Failure, error, unsupported};
use crate::fold::{Fault, Folder, Stop, number};
use crate::interface::Entity;
use crate::limits;
use crate::typed::{
    Constant, Dim, ExprId, ExprKind, Global, Home, Item, Memory, Name, Scalar, Subscript, Type,
};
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

/// A scalar that a set names.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    variable: Name,
    /// Its position in the variable, and then a component and a position in that, and so on.
    path: Vec<usize>,
    /// The characters of a substring.
    characters: Option<Range<usize>>,
}

/// What the sets of a scope have given so far.
#[derive(Default)]
struct Filled {
    /// The value of each variable, and the positions that were named.
    values: BTreeMap<Name, (Constant, BTreeSet<usize>)>,
    given: HashSet<Place>,
}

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
        let mut filled = Filled::default();
        for set in std::mem::take(&mut self.here_mut().data) {
            let applied = self.data_set(set, &mut filled);
            self.note(applied);
        }
        for (name, (value, positions)) in filled.values {
            let Some(global) = self.declarations.globals.get_mut(&name) else { continue };
            let Home::Within(block, start) = &global.home else {
                global.initial = Some(value);
                continue;
            };
            // Other variables may give the elements between their values.
            let size = self.types.size_of(&value.ty);
            let element = |at: usize| {
                (
                    start + at as u64 * size,
                    Constant::scalar(value.ty.clone(), value.elements[at].clone()),
                )
            };
            self.blocks
                .entry(block.clone())
                .or_default()
                .initial
                .extend(positions.into_iter().map(element));
        }
    }

    fn data_set(&mut self, set: Set<'a>, filled: &mut Filled) -> Checked<()> {
        let names = match set.objects {
            Objects::List(objects) => {
                objects.iter().flat_map(|object| roots(self.file, *object)).collect()
            }
            Objects::Whole(name) => vec![name],
        };
        let mut obstacles = Vec::new();
        for name in &names {
            match self.resolve(self.scope, name.as_str(), name.span)? {
                Entity::Global { .. } => {}
                Entity::Unsupported(feature) => obstacles.push((name.span, feature)),
                Entity::Broken => return Err(Failure::Reported),
                _ => return error(name.span, format!("`data` cannot give `{name}` a value")),
            }
        }
        match obstacles.first() {
            Some(_) if obstacles.len() == names.len() => return Ok(()),
            Some((span, feature)) => return unsupported(*span, feature),
            None => {}
        }

        if self.uniform_data(set, filled)? {
            return Ok(());
        }
        let mut targets = self.data_targets(set)?.into_iter();
        for value in set.values {
            let repeat = value.repeat.map_or(Ok(1), |repeat| self.constant_integer(repeat))?;
            let written = self.operand(value.value)?;
            let mut converted: Option<(ExprId, Constant)> = None;
            for _ in 0..repeat {
                let Some((object, place)) = targets.next() else {
                    return error(self.span(written), "`data` has more values than variables");
                };
                let ty = match &place.characters {
                    Some(range) => Type::Character(Some(range.len() as u32)),
                    None => self.ty(object).clone(),
                };
                let constant =
                    match converted.take().filter(|(of, value)| *of == object && value.ty == ty) {
                        Some((_, constant)) => constant,
                        None if self.is_pointer(object) => {
                            self.target_constant(written, &ty, self.deferred(object))?
                        }
                        None => self.initial_value(written, &ty, &[], false)?,
                    };
                self.give((object, place), constant.at(0), filled, set.span)?;
                converted = Some((object, constant));
            }
        }
        match targets.next() {
            Some(_) => error(set.span, "`data` has more variables than values"),
            None => Ok(()),
        }
    }

    /// Gives all of one array one value, if that is what a set does, however large the array is.
    fn uniform_data(&mut self, set: Set<'a>, filled: &Filled) -> Checked<bool> {
        let (Objects::List(&[object]), &[ast::DataValue { repeat: Some(repeat), value }]) =
            (set.objects, set.values)
        else {
            return Ok(false);
        };
        let ast::ExprKind::Name(name) = &self.file[object].kind else { return Ok(false) };
        let Entity::Global { name, .. } = self.resolve(self.scope, name.as_str(), name.span)?
        else {
            return Ok(false);
        };
        let global = self.declarations.globals[&name].clone();
        let count = element_count(&global.dims);
        let fresh = global.initial.is_none() && !filled.values.contains_key(&name);
        if count <= limits::FOLDED_ELEMENTS
            || !fresh
            || self.constant_integer(repeat)? != count as i64
        {
            return Ok(false);
        }
        let value = self.expr(value)?;
        let initial = self.initial_value(value, &global.ty, &[], false)?;
        if let Home::Within(..) = global.home {
            // A block is zero wherever it has no value.
            return Ok(initial.is_zero());
        }
        let global = Global { initial: Some(initial), ..global };
        self.reserve_initial(&global, set.span)?;
        self.declarations.globals.insert(name, global);
        Ok(true)
    }

    fn give(
        &self,
        (object, place): (ExprId, Place),
        value: &Scalar,
        filled: &mut Filled,
        span: Span,
    ) -> Checked<()> {
        let global = &self.declarations.globals[&place.variable];
        let again = !filled.given.insert(place.clone());
        if global.initial.is_some() || again && global.memory != Memory::Host {
            return error(span, "`data` gives a value to something that already has one");
        }
        if !filled.values.contains_key(&place.variable) {
            let mut folder = self.folder(limits::CONSTANT_ELEMENTS);
            let reserved = folder.reserve(&global.ty, element_count(&global.dims));
            reserved.map_err(|fault| self.unfoldable((fault, object)))?;
        }
        let blank =
            || (self.blank(&global.ty, &global.dims, global.deferred.is_some()), BTreeSet::new());
        let (whole, positions) = filled.values.entry(place.variable).or_insert_with(blank);
        positions.insert(place.path[0]);
        let mut slot = &mut Arc::make_mut(&mut whole.elements)[place.path[0]];
        for step in place.path[1..].chunks(2) {
            let Scalar::Derived(components) = slot else { return Err(Failure::Reported) };
            slot = &mut Arc::make_mut(&mut components[step[0]].elements)[step[1]];
        }
        // Compilers that allow this differ in which value they keep.
        if again && place.characters.is_none() && slot != value {
            return unsupported(span, "`data` that gives one element two different values");
        }
        match (place.characters, slot, value) {
            (Some(range), Scalar::Character(text), Scalar::Character(part)) => {
                text[range].copy_from_slice(part)
            }
            (_, slot, _) => *slot = value.clone(),
        }
        Ok(())
    }

    /// What a variable holds where nothing gives it a value.
    fn blank(&self, ty: &Type, dims: &[Dim], deferred: bool) -> Constant {
        let element = match ty {
            _ if deferred => Scalar::Null,
            Type::Character(length) => Scalar::Character(vec![b' '; length.unwrap_or(0) as usize]),
            Type::Derived(name) => {
                let components = self.types.get(name).layout.components.iter();
                Scalar::Derived(
                    components
                        .map(|it| {
                            it.initial.clone().unwrap_or_else(|| {
                                self.blank(&it.ty, &it.dims, it.deferred.is_some())
                            })
                        })
                        .collect(),
                )
            }
            Type::Class(_) | Type::Assumed | Type::Procedure => Scalar::Null,
            _ => number::convert(&Scalar::Integer(0), ty).unwrap_or(Scalar::Null),
        };
        Constant {
            ty: ty.clone(),
            dims: dims.to_vec(),
            elements: vec![element; element_count(dims) as usize].into(),
        }
    }

    /// Each scalar that a set names, and the object that it is named by.
    fn data_targets(&mut self, set: Set<'a>) -> Checked<Vec<(ExprId, Place)>> {
        let items = match set.objects {
            Objects::List(objects) => self.items(objects, true)?,
            Objects::Whole(name) => vec![Item::Value(self.name(name)?)],
        };
        let mut targets = Vec::new();
        let ran = self.folder(limits::CONSTANT_ELEMENTS).each_value(&items, &mut |folder, id| {
            if targets.len() as u64 > limits::CONSTANT_ELEMENTS {
                return Err((Fault::TooLarge, id));
            }
            targets.extend(self.places(folder, id, &[])?.into_iter().map(|place| (id, place)));
            Ok(())
        });
        match ran {
            Ok(()) => Ok(targets),
            Err((Fault::NotConstant, id))
                if matches!(self.kind(id), ExprKind::ComplexPart { .. }) =>
            {
                unsupported(self.span(id), "`data` for a complex part")
            }
            Err((Fault::TooLarge, id)) => {
                unsupported(self.span(id), "`data` for so large a variable")
            }
            Err(stop) => Err(self.unfoldable(stop)),
        }
    }

    /// The scalars that a designator names, when these subscripts follow it.
    fn places(
        &self,
        folder: &mut Folder<'_>,
        id: ExprId,
        subscripts: &[Subscript],
    ) -> Result<Vec<Place>, Stop> {
        let (wholes, dims) = match (self.kind(id), self.named_component(id)) {
            (ExprKind::Global(name), _) => {
                let global = &self.declarations.globals[name];
                let elements =
                    element_count(&global.dims).saturating_mul(self.types.weight(&global.ty));
                if elements > limits::CONSTANT_ELEMENTS {
                    return Err((Fault::TooLarge, id));
                }
                (
                    vec![Place { variable: name.clone(), path: Vec::new(), characters: None }],
                    &global.dims,
                )
            }
            (ExprKind::Component { base, index }, Some(component))
                if self.deferred(*base).is_none() =>
            {
                let mut wholes = self.places(folder, *base, &[])?;
                wholes.iter_mut().for_each(|whole| whole.path.push(*index));
                (wholes, &component.dims)
            }
            (ExprKind::Index { base, subscripts }, _) if self.deferred(*base).is_none() => {
                return self.places(folder, *base, subscripts);
            }
            (ExprKind::Substring { base, first, last }, _) if self.deferred(*base).is_none() => {
                let length = self.types.size_of(self.ty(*base)) as i64;
                let mut or = |given: &Option<ExprId>, default| {
                    given.map_or(Ok(default), |it| folder.evaluate(it).map(|it| it.at(0).integer()))
                };
                let (first, last) = (or(first, 1)?, or(last, length)?);
                if first < 1 || last > length || last < first {
                    return Err((Fault::Subscript, id));
                }
                let characters = Some(first as usize - 1..last as usize);
                let wholes = self.places(folder, *base, &[])?.into_iter();
                return Ok(wholes
                    .map(|whole| Place { characters: characters.clone(), ..whole })
                    .collect());
            }
            _ => return Err((Fault::NotConstant, id)),
        };
        let (positions, _) = folder.select(dims, subscripts, id)?;
        let within = |whole: Place| {
            positions
                .iter()
                .map(move |at| Place { path: [&whole.path[..], &[*at]].concat(), ..whole.clone() })
        };
        Ok(wholes.into_iter().flat_map(within).collect())
    }
}
