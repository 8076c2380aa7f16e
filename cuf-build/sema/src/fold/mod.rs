//! Evaluates typed expressions at compile time.
//!
//! It knows nothing of syntax or diagnostics: it gives a value, or the operation that stopped it.
//! Whether that is an error, or work left for run time, is for the caller to say.

mod array;
mod bytes;
mod complex;
mod elemental;
mod libm;
pub mod number;
mod runtime;
mod text;
mod value;

use std::cell::Cell;
use std::sync::Arc;

pub use bytes::real_from_bits;

use crate::limits;
use crate::typed::{
    Body, Call, Component, Constant, Counter, Dim, ExprId, ExprKind, Inquiry, Intrinsic, Item,
    Linkage, Scalar, Subscript, Type, VarId,
};
use crate::types::{Types, declared_name, element_count, kind_of, trip_count};

/// Why an operation has no value at compile time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    NotConstant,
    Overflow,
    DivisionByZero,
    /// An argument is outside the function's domain.
    Domain,
    Subscript,
    Shape,
    TooLarge,
    /// The file has computed all that it may.
    Exhausted,
}

/// A fault, and the expression where it arose.
pub type Stop = (Fault, ExprId);

/// One evaluation, with its budget.
pub struct Folder<'a> {
    body: &'a Body,
    types: &'a Types,
    /// How many elements any one value may have.
    most: u64,
    /// How many elements have been computed.
    work: u64,
    /// How many more the file may compute.
    allowance: &'a Cell<u64>,
    /// The index of each implied loop that is running.
    indices: Vec<(VarId, i64)>,
}

impl<'a> Folder<'a> {
    pub fn new(body: &'a Body, types: &'a Types, most: u64, allowance: &'a Cell<u64>) -> Self {
        Self { body, types, most, work: 0, allowance, indices: Vec::new() }
    }

    pub fn evaluate(&mut self, id: ExprId) -> Result<Constant, Stop> {
        let expr = &self.body.exprs[id];
        let (ty, kind) = (&expr.ty, kind_of(&expr.ty));
        let value = match &expr.kind {
            ExprKind::Constant(value, _) => Ok(value.clone()),
            ExprKind::Var(var) => match self.indices.iter().rfind(|(index, _)| index == var) {
                Some((_, value)) => Ok(Constant::scalar(ty.clone(), Scalar::Integer(*value))),
                None => Err(Fault::NotConstant),
            },
            ExprKind::Call(Call { callee, args, .. })
                if callee.linkage == (Linkage::Runtime { pure: true }) =>
            {
                let args: Vec<_> = args.iter().flatten().copied().collect();
                // A search may compare each character of one string with each of the other.
                let length = |arg: &ExprId| self.types.size_of(&self.body.exprs[*arg].ty);
                let pairs = args.iter().take(2).map(length).fold(1, u64::saturating_mul);
                self.spend(pairs / 64).map_err(|fault| (fault, id))?;
                self.map(&args, ty, |args| runtime::function(&callee.name.name, args))?
            }
            ExprKind::Global(_)
            | ExprKind::Null
            | ExprKind::Geometry(_)
            | ExprKind::Call(_)
            | ExprKind::Procedure(_)
            | ExprKind::Let(..)
            | ExprKind::Fetch(_)
            | ExprKind::DeviceReduction(_)
            | ExprKind::HasType(..) => Err(Fault::NotConstant),
            ExprKind::Substring { base, first, last } => {
                let [first, last] =
                    [first, last].map(|it| it.map(|it| self.integer(it)).transpose());
                let (first, last) = (first?, last?);
                self.map(&[*base], ty, |args| text::substring(args[0].text(), first, last))?
            }
            ExprKind::Choice { index, arms } => {
                let arm = arms.get((self.integer(*index)? as usize).wrapping_sub(1));
                Ok(self.evaluate(*arm.ok_or((Fault::Domain, id))?)?)
            }
            ExprKind::Component { base, index } => {
                let base = self.evaluate(*base)?;
                self.component(&base, *index, ty)
            }
            ExprKind::ComplexPart { base, imaginary } => self.map(&[*base], ty, |args| {
                Ok(Scalar::Real(if *imaginary { args[0].parts().1 } else { args[0].parts().0 }))
            })?,
            ExprKind::Index { base, subscripts } => {
                let base = self.evaluate(*base)?;
                let (positions, extents) = self.select(&base.dims, subscripts, id)?;
                self.generate(ty, &extents, |at| Ok(base.elements[positions[at]].clone()))
            }
            ExprKind::Paren(operand) => {
                let value = self.evaluate(*operand)?;
                Ok(Constant { dims: unit_dims(&value.extents()), ..value })
            }
            ExprKind::Convert(operand) => {
                let value = self.map(&[*operand], ty, |args| number::convert(args[0], ty))?;
                match &self.body.exprs[*operand].kind {
                    // An allocatable takes the bounds of a named constant, whatever its type.
                    ExprKind::Constant(whole, _) => {
                        value.map(|it| Constant { dims: whole.dims.clone(), ..it })
                    }
                    _ => value,
                }
            }
            ExprKind::Negate(operand) => {
                self.map(&[*operand], ty, |args| number::negate(args[0], kind))?
            }
            ExprKind::Not(operand) => {
                self.map(&[*operand], ty, |args| Ok(Scalar::Logical(!args[0].truth())))?
            }
            ExprKind::Binary(op, left, right) => {
                self.map(&[*left, *right], ty, |args| number::binary(*op, args[0], args[1], kind))?
            }
            ExprKind::Intrinsic { op, args } => self.intrinsic(*op, args, id)?,
            ExprKind::Array(items) => {
                let mut elements = Vec::new();
                self.each_value(items, &mut |folder, item| {
                    let value = folder.evaluate(item)?;
                    let count = elements.len() + value.elements.len();
                    folder.fits(ty, count as u64).map_err(|fault| (fault, id))?;
                    elements.extend_from_slice(&value.elements);
                    Ok(())
                })?;
                let dims = unit_dims(&[elements.len() as u64]);
                with_length(ty, dims, elements)
            }
            ExprKind::Structure(values) => {
                let components = declared_name(ty)
                    .map_or(&[][..], |name| &self.types.get(name).layout.components);
                let value = |(component, value): (&Component, &ExprId)| match &self.body.exprs
                    [*value]
                    .kind
                {
                    _ if component.deferred.is_none() && component.ty != Type::Procedure => {
                        self.evaluate(*value)
                    }
                    ExprKind::Null => Ok(Constant::scalar(component.ty.clone(), Scalar::Null)),
                    ExprKind::Procedure(signature) if signature.linkage != Linkage::Internal => Ok(
                        Constant::scalar(Type::Procedure, Scalar::Procedure(Arc::clone(signature))),
                    ),
                    _ => Err((Fault::NotConstant, *value)),
                };
                let values =
                    components.iter().zip(values).map(value).collect::<Result<Vec<_>, _>>()?;
                self.structure(ty, &values)
            }
        };
        value.map_err(|fault| (fault, id))
    }

    /// Runs the implied loops of a list, and calls `visit` for each value in turn.
    pub fn each_value(
        &mut self,
        items: &[Item],
        visit: &mut dyn FnMut(&mut Self, ExprId) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        for item in items {
            match item {
                Item::Value(value) => visit(self, *value)?,
                Item::Loop(Counter { var, first, last, step }, items) => {
                    let ExprKind::Var(index) = self.body.exprs[*var].kind else {
                        return Err((Fault::NotConstant, *var));
                    };
                    let (first, last) = (self.integer(*first)?, self.integer(*last)?);
                    let step = step.map_or(Ok(1), |step| self.integer(step))?;
                    for value in self.triplet(first, last, step).map_err(|fault| (fault, *var))? {
                        self.spend(items.len() as u64).map_err(|fault| (fault, *var))?;
                        self.indices.push((index, value));
                        self.each_value(items, visit)?;
                        self.indices.pop();
                    }
                }
            }
        }
        Ok(())
    }

    /// The positions that subscripts pick in an array with these bounds, and the extents of the
    /// section. Leading dimensions that have no subscript are taken whole.
    pub fn select(
        &mut self,
        dims: &[Dim],
        subscripts: &[Subscript],
        id: ExprId,
    ) -> Result<(Vec<usize>, Vec<u64>), Stop> {
        let whole = vec![Subscript::Range(None, None, None); dims.len() - subscripts.len()];
        let (mut positions, mut extents, mut stride) = (vec![0], Vec::new(), 1usize);
        for (dim, subscript) in dims.iter().zip(whole.iter().chain(subscripts)) {
            let values: Vec<i64> = match *subscript {
                Subscript::Element(values) | Subscript::Vector(values) => {
                    self.evaluate(values)?.elements.iter().map(Scalar::integer).collect()
                }
                Subscript::Range(first, last, step) => {
                    let mut or = |given: Option<ExprId>, default| {
                        given.map_or(Ok(default), |it| self.integer(it))
                    };
                    let (first, last, step) =
                        (or(first, dim.lower)?, or(last, dim.upper())?, or(step, 1)?);
                    self.triplet(first, last, step).map_err(|fault| (fault, id))?.collect()
                }
            };
            if !matches!(subscript, Subscript::Element(_)) {
                extents.push(values.len() as u64);
            }
            if !values.iter().all(|value| (dim.lower..=dim.upper()).contains(value)) {
                return Err((Fault::Subscript, id));
            }
            self.reserve(&Type::Integer(8), positions.len() as u64 * values.len() as u64)
                .map_err(|fault| (fault, id))?;
            let offsets =
                values.iter().map(|value| ((value - dim.lower) as usize).saturating_mul(stride));
            positions = offsets
                .flat_map(|offset| {
                    positions.iter().map(move |at: &usize| at.saturating_add(offset))
                })
                .collect();
            stride = stride.saturating_mul(dim.extent as usize);
        }
        Ok((positions, extents))
    }

    /// `value`, which is scalar or has these extents, with these bounds.
    pub fn broadcast(&mut self, value: &Constant, dims: &[Dim]) -> Result<Constant, Fault> {
        let extents: Vec<_> = dims.iter().map(|dim| dim.extent).collect();
        let elements = if value.extents() == extents {
            Arc::clone(&value.elements)
        } else if value.dims.is_empty() {
            self.generate(&value.ty, &extents, |_| Ok(value.at(0).clone()))?.elements
        } else {
            return Err(Fault::Shape);
        };
        Ok(Constant { ty: value.ty.clone(), dims: dims.to_vec(), elements })
    }

    fn intrinsic(
        &mut self,
        op: Intrinsic,
        args: &[Option<ExprId>],
        id: ExprId,
    ) -> Result<Result<Constant, Fault>, Stop> {
        let expr = &self.body.exprs[id];
        let present: Vec<_> = args.iter().flatten().copied().collect();
        let kinds: Vec<_> = present.iter().map(|arg| kind_of(&self.body.exprs[*arg].ty)).collect();
        let ty = &expr.ty;
        match op {
            Intrinsic::Elemental(op) => {
                self.map(&present, ty, |args| elemental::elemental(op, args, &kinds, ty))
            }
            Intrinsic::Math(name) => {
                let name = &crate::typed::exact_form(name);
                self.map(&present, ty, |args| elemental::math(name, args, &kinds, kind_of(ty)))
            }
            Intrinsic::Array(op) => {
                let args: Vec<_> = args
                    .iter()
                    .map(|arg| arg.map(|arg| self.evaluate(arg)).transpose())
                    .collect::<Result<_, _>>()?;
                let read = args.iter().flatten().map(|arg| arg.elements.len() as u64).sum();
                Ok(self
                    .spend(read)
                    .and_then(|()| self.array_function(op, &args, ty, expr.shape.len())))
            }
            Intrinsic::Text(op) => {
                self.map(&present, ty, |args| text::function(op, args, kind_of(ty)))
            }
            Intrinsic::Inquiry(Inquiry::Length) => {
                let length = self.types.size_of(&self.evaluate(present[0])?.ty);
                Ok(number::integer(length.into(), kind_of(ty))
                    .map(|it| Constant::scalar(ty.clone(), it)))
            }
            Intrinsic::Device(_) | Intrinsic::Present | Intrinsic::Inquiry(_) => {
                Ok(Err(Fault::NotConstant))
            }
        }
    }

    fn component(&mut self, base: &Constant, index: usize, ty: &Type) -> Result<Constant, Fault> {
        let Type::Derived(name) = &base.ty else { return Err(Fault::NotConstant) };
        let Component { dims: own, deferred: None, .. } =
            &self.types.get(name).layout.components[index]
        else {
            return Err(Fault::NotConstant);
        };
        let dims = [&unit_dims(&base.extents())[..], own].concat();
        let count = base.elements.len();
        let extents: Vec<_> = dims.iter().map(|dim| dim.extent).collect();
        let value = self.generate(ty, &extents, |at| match &base.elements[at % count] {
            Scalar::Derived(components) => Ok(components[index].elements[at / count].clone()),
            _ => Err(Fault::NotConstant),
        })?;
        Ok(Constant { dims, ..value })
    }

    fn structure(&mut self, ty: &Type, values: &[Constant]) -> Result<Constant, Fault> {
        let Type::Derived(name) = ty else { return Err(Fault::NotConstant) };
        self.reserve(ty, 1)?;
        let components = self.types.get(name).layout.components.iter().zip(values);
        let values = components.map(|(component, value)| self.broadcast(value, &component.dims));
        Ok(Constant::scalar(ty.clone(), Scalar::Derived(values.collect::<Result<_, _>>()?)))
    }

    /// Applies `function` to each element. The outer error is an operand's, the inner its own.
    fn map(
        &mut self,
        operands: &[ExprId],
        ty: &Type,
        function: impl Fn(&[&Scalar]) -> Result<Scalar, Fault>,
    ) -> Result<Result<Constant, Fault>, Stop> {
        let operands = operands
            .iter()
            .map(|operand| self.evaluate(*operand))
            .collect::<Result<Vec<_>, _>>()?;
        let mut shapes =
            operands.iter().map(Constant::extents).filter(|extents| !extents.is_empty());
        let extents = shapes.next().unwrap_or_default();
        if shapes.any(|other| other != extents) {
            return Ok(Err(Fault::Shape));
        }
        let read: u64 = operands.iter().map(|operand| self.types.size_of(&operand.ty) / 64).sum();
        if let Err(fault) = self.spend(read.saturating_mul(element_count(&unit_dims(&extents)))) {
            return Ok(Err(fault));
        }
        Ok(self.generate(ty, &extents, |at| {
            function(&operands.iter().map(|operand| operand.at(at)).collect::<Vec<_>>())
        }))
    }

    fn generate(
        &mut self,
        ty: &Type,
        extents: &[u64],
        element: impl FnMut(usize) -> Result<Scalar, Fault>,
    ) -> Result<Constant, Fault> {
        let dims = unit_dims(extents);
        let count = element_count(&dims);
        self.reserve(ty, count)?;
        let mut elements = Vec::new();
        for element in (0..count as usize).map(element) {
            elements.push(element?);
            if let (Type::Character(None), [first]) = (ty, &elements[..]) {
                self.reserve(&Type::Character(Some(first.text().len() as u32)), count)?;
            }
        }
        with_length(ty, dims, elements)
    }

    fn integer(&mut self, id: ExprId) -> Result<i64, Stop> {
        Ok(self.evaluate(id)?.at(0).integer())
    }

    fn triplet(
        &mut self,
        first: i64,
        last: i64,
        step: i64,
    ) -> Result<impl Iterator<Item = i64> + use<>, Fault> {
        let count = trip_count(first, last, step).ok_or(Fault::Domain)?;
        self.reserve(&Type::Integer(8), count)?;
        Ok((0..count as i64).map(move |pass| first.wrapping_add(pass.wrapping_mul(step))))
    }

    /// Large strings and structures count as several elements, so that memory stays bounded too.
    fn fits(&self, ty: &Type, count: u64) -> Result<u64, Fault> {
        let weight = count.saturating_mul(self.types.weight(ty));
        if weight <= self.most { Ok(weight) } else { Err(Fault::TooLarge) }
    }

    pub fn reserve(&mut self, ty: &Type, count: u64) -> Result<(), Fault> {
        self.spend(self.fits(ty, count)?)
    }

    fn spend(&mut self, work: u64) -> Result<(), Fault> {
        self.work = self.work.saturating_add(work);
        if self.work > self.most * limits::WORK_PER_ELEMENT {
            return Err(Fault::TooLarge);
        }
        if self.work > limits::FREE_WORK {
            self.allowance.set(self.allowance.get().checked_sub(work).ok_or(Fault::Exhausted)?);
        }
        Ok(())
    }
}

/// A constant, in which text of no given length has that of its first element.
fn with_length(ty: &Type, dims: Vec<Dim>, mut elements: Vec<Scalar>) -> Result<Constant, Fault> {
    let mut ty = ty.clone();
    if ty == Type::Character(None) {
        let length = elements.first().ok_or(Fault::NotConstant)?.text().len();
        ty = Type::Character(Some(length as u32));
        elements = elements.iter().map(|it| number::convert(it, &ty)).collect::<Result<_, _>>()?;
    }
    Ok(Constant { ty, dims, elements: elements.into() })
}

pub fn unit_dims(extents: &[u64]) -> Vec<Dim> {
    extents.iter().map(|extent| Dim { lower: 1, extent: *extent }).collect()
}
