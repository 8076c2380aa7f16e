//! The transformational intrinsic functions on constant arrays.

use std::cmp::Ordering;

use super::elemental::{beats, elemental};
use super::number::{self, RealModel, integer, integer_huge};
use super::{Fault, Folder, bytes, libm, unit_dims};
use crate::typed::{ArrayOp, BinaryOp, Constant, Elemental, Reduction, Scalar, Type};
use crate::types::{element_count, kind_of};

impl Folder<'_> {
    /// Applies `op` to arguments whose types and ranks are right, for a result of this type and rank.
    pub(super) fn array_function(
        &mut self,
        op: ArrayOp,
        args: &[Option<Constant>],
        ty: &Type,
        rank: usize,
    ) -> Result<Constant, Fault> {
        let optional = |index: usize| args.get(index).and_then(Option::as_ref);
        let required = |index: usize| optional(index).ok_or(Fault::NotConstant);
        let array = required(0)?;
        let is_of_array = *ty == Type::Character(None) && op != ArrayOp::Transfer;
        let ty = if is_of_array { &array.ty } else { ty };
        let (extents, kind) = (array.extents(), kind_of(ty));
        let conforming = |index: usize, extents: &[u64]| match optional(index) {
            Some(other) if !other.dims.is_empty() && other.extents() != extents => {
                Err(Fault::Shape)
            }
            other => Ok(other),
        };
        let selected =
            |mask: Option<&Constant>, at: usize| mask.is_none_or(|mask| mask.at(at).truth());

        match op {
            ArrayOp::Size(dim) => {
                let size = dim.map_or(element_count(&array.dims), |dim| extents[dim]);
                Ok(Constant::scalar(ty.clone(), integer(size.into(), kind)?))
            }
            ArrayOp::Shape => {
                self.generate(ty, &[extents.len() as u64], |at| integer(extents[at].into(), kind))
            }
            ArrayOp::LowerBound(dim) | ArrayOp::UpperBound(dim) => {
                let count = [extents.len() as u64];
                self.generate(ty, &count[..rank], |at| {
                    let dim = array.dims[dim.unwrap_or(at)];
                    let lower = if dim.extent == 0 { 1 } else { i128::from(dim.lower) };
                    let upper = lower + i128::from(dim.extent) - 1;
                    integer(if matches!(op, ArrayOp::LowerBound(_)) { lower } else { upper }, kind)
                })
            }
            ArrayOp::IsContiguous => Err(Fault::NotConstant),
            ArrayOp::Reduce(reduction, dim) => {
                let (mask, lanes) = (conforming(1, &extents)?, Lanes::new(&extents, dim));
                self.generate(ty, &lanes.others, |lane| {
                    let values = lanes.positions(lane).filter(|at| selected(mask, *at));
                    reduce(reduction, values.map(|at| &array.elements[at]).collect(), ty)
                })
            }
            ArrayOp::MaxLocation(dim) | ArrayOp::MinLocation(dim) | ArrayOp::FindLocation(dim) => {
                let (mask, lanes) = (conforming(1, &extents)?, Lanes::new(&extents, dim));
                let back = optional(2).is_some_and(|back| back.at(0).truth());
                let wanted = if matches!(op, ArrayOp::MinLocation(_)) {
                    Ordering::Less
                } else {
                    Ordering::Greater
                };
                let locate = |lane: usize| {
                    let mut found: Vec<_> = (lanes.positions(lane).enumerate())
                        .filter(|(_, at)| selected(mask, *at))
                        .map(|(step, at)| (step as u64, &array.elements[at]))
                        .collect();
                    if back {
                        found.reverse();
                    }
                    let mut found = found.into_iter();
                    let best =
                        match optional(3) {
                            Some(value) => found.find(|(_, element)| {
                                number::compare(element, value.at(0)).is_some_and(Ordering::is_eq)
                            }),
                            None => found.reduce(|best, next| {
                                if beats(next.1, best.1, wanted) { next } else { best }
                            }),
                        };
                    best.map(|(step, _)| step)
                };
                let position =
                    |step: Option<u64>| integer(step.map_or(0, |step| step + 1).into(), kind);
                if dim.is_some() {
                    return self.generate(ty, &lanes.others, |lane| position(locate(lane)));
                }
                let step = locate(0);
                self.generate(ty, &[extents.len() as u64], |dim| {
                    position(
                        step.map(|step| {
                            step / extents[..dim].iter().product::<u64>() % extents[dim]
                        }),
                    )
                })
            }
            ArrayOp::DotProduct | ArrayOp::MatMul => {
                let other = required(1)?;
                let (outer, inner) = extents.split_at(extents.len() - 1);
                let other_extents = other.extents();
                if inner[0] != other_extents[0] {
                    return Err(Fault::Shape);
                }
                let result = [outer, &other_extents[1..]].concat();
                self.spend(element_count(&unit_dims(&result)).saturating_mul(inner[0]))?;
                let (rows, inner) =
                    (outer.first().map_or(1, |rows| *rows as usize), inner[0] as usize);
                let (times, plus) = match ty {
                    Type::Logical(_) => (BinaryOp::And, BinaryOp::Or),
                    _ => (BinaryOp::Multiply, BinaryOp::Add),
                };
                self.generate(ty, &result, |at| {
                    (0..inner).try_fold(zero(ty)?, |sum, k| {
                        let left = match &array.elements[at % rows + k * rows] {
                            Scalar::Complex(x, y) if op == ArrayOp::DotProduct => {
                                Scalar::Complex(*x, -y)
                            }
                            left => left.clone(),
                        };
                        let term = number::binary(
                            times,
                            &left,
                            &other.elements[at / rows * inner + k],
                            kind,
                        )?;
                        number::binary(plus, &sum, &term, kind)
                    })
                })
            }
            ArrayOp::Transpose => {
                let (rows, columns) = (extents[0] as usize, extents[1] as usize);
                self.generate(ty, &[extents[1], extents[0]], |at| {
                    Ok(array.elements[at % columns * rows + at / columns].clone())
                })
            }
            ArrayOp::Reshape => {
                let result =
                    required(1)?.elements.iter().map(count).collect::<Result<Vec<_>, _>>()?;
                let order: Vec<usize> = match optional(3) {
                    Some(order) => {
                        order.elements.iter().map(|dim| dim.integer() as usize - 1).collect()
                    }
                    None => (0..result.len()).collect(),
                };
                let pad = optional(2).map_or(&[][..], |pad| &pad.elements);
                self.generate(ty, &result, |at| {
                    let source = order.iter().rev().fold(0, |source, dim| {
                        let subscript =
                            at as u64 / result[..*dim].iter().product::<u64>() % result[*dim];
                        source * result[*dim] + subscript
                    }) as usize;
                    match source.checked_sub(array.elements.len()) {
                        None => Ok(array.elements[source].clone()),
                        Some(beyond) => {
                            Ok(pad[beyond.checked_rem(pad.len()).ok_or(Fault::Shape)?].clone())
                        }
                    }
                })
            }
            ArrayOp::Spread(dim) => {
                let mut result = extents.clone();
                result.insert(dim, required(1)?.at(0).integer().max(0) as u64);
                let lanes = Lanes::new(&result, Some(dim));
                self.generate(ty, &result, |at| Ok(array.elements[lanes.split(at).0].clone()))
            }
            ArrayOp::CircularShift(dim) | ArrayOp::EndOffShift(dim) => {
                let lanes = Lanes::new(&extents, Some(dim));
                let shift = conforming(1, &lanes.others)?.ok_or(Fault::NotConstant)?;
                let boundary = conforming(2, &lanes.others)?;
                self.generate(ty, &extents, |at| {
                    let (lane, step) = lanes.split(at);
                    let source = step as i128 + i128::from(shift.at(lane).integer());
                    let wrapped = source.rem_euclid(lanes.length as i128);
                    if source == wrapped || matches!(op, ArrayOp::CircularShift(_)) {
                        return Ok(array.elements[lanes.position(lane, wrapped as usize)].clone());
                    }
                    boundary.map_or_else(|| zero(ty), |boundary| Ok(boundary.at(lane).clone()))
                })
            }
            ArrayOp::Pack => {
                let mask = conforming(1, &extents)?;
                let mut kept: Vec<_> = (array.elements.iter().enumerate())
                    .filter_map(|(at, element)| selected(mask, at).then_some(element))
                    .collect();
                if let Some(vector) = optional(2) {
                    kept.extend(vector.elements.get(kept.len()..).ok_or(Fault::Shape)?);
                }
                self.generate(ty, &[kept.len() as u64], |at| Ok(kept[at].clone()))
            }
            ArrayOp::Unpack => {
                let mask = required(1)?;
                let field = conforming(2, &mask.extents())?.ok_or(Fault::NotConstant)?;
                let mut values = array.elements.iter();
                self.generate(ty, &mask.extents(), |at| match mask.at(at).truth() {
                    true => values.next().cloned().ok_or(Fault::Shape),
                    false => Ok(field.at(at).clone()),
                })
            }
            ArrayOp::Transfer => {
                let ty = optional(2).map_or(ty, |mold| &mold.ty);
                let (have, each) =
                    (self.types.bytes(&array.ty, &array.dims), self.types.size_of(ty));
                let length = [match optional(1) {
                    Some(size) => count(size.at(0))?,
                    None => have.div_ceil(each.max(1)),
                }];
                let dims = unit_dims(&length[..rank]);
                self.reserve(ty, element_count(&dims))?;
                bytes::transfer(array, ty, &dims, self.types)
            }
        }
    }
}

/// An array cut into the runs of elements along one dimension, or taken as one run.
struct Lanes {
    /// The extents of the other dimensions.
    others: Vec<u64>,
    length: usize,
    stride: usize,
}

impl Lanes {
    fn new(extents: &[u64], dim: Option<usize>) -> Self {
        let product = |extents: &[u64]| element_count(&unit_dims(extents)) as usize;
        match dim {
            Some(dim) => Self {
                others: [&extents[..dim], &extents[dim + 1..]].concat(),
                length: extents[dim] as usize,
                stride: product(&extents[..dim]),
            },
            None => Self { others: Vec::new(), length: product(extents), stride: 1 },
        }
    }

    fn position(&self, lane: usize, step: usize) -> usize {
        lane % self.stride + (lane / self.stride * self.length + step) * self.stride
    }

    fn positions(&self, lane: usize) -> impl Iterator<Item = usize> {
        (0..self.length).map(move |step| self.position(lane, step))
    }

    /// The lane that an element is in, and how far along it is.
    fn split(&self, at: usize) -> (usize, usize) {
        (
            at % self.stride + at / self.stride / self.length * self.stride,
            at / self.stride % self.length,
        )
    }
}

fn count(value: &Scalar) -> Result<u64, Fault> {
    u64::try_from(value.integer()).map_err(|_| Fault::Domain)
}

fn zero(ty: &Type) -> Result<Scalar, Fault> {
    match ty {
        Type::Character(_) => number::convert(&Scalar::Character(Vec::new()), ty),
        _ => number::convert(&Scalar::Integer(0), ty),
    }
}

fn reduce(reduction: Reduction, values: Vec<&Scalar>, ty: &Type) -> Result<Scalar, Fault> {
    let kind = kind_of(ty);
    let combine = |start: i64, op: BinaryOp| {
        let start = number::convert(&Scalar::Integer(start), ty)?;
        values.iter().try_fold(start, |total, value| number::binary(op, &total, value, kind))
    };
    let bitwise = |start: i64, op: fn(i64, i64) -> i64| {
        Ok(Scalar::Integer(values.iter().map(|value| value.integer()).fold(start, op)))
    };
    match (reduction, ty) {
        (Reduction::Sum, _) => combine(0, BinaryOp::Add),
        (Reduction::Product, _) => combine(1, BinaryOp::Multiply),
        (Reduction::MaxVal, _) if !values.is_empty() => {
            elemental(Elemental::Max, &values, &[kind], ty)
        }
        (Reduction::MinVal, _) if !values.is_empty() => {
            elemental(Elemental::Min, &values, &[kind], ty)
        }
        (Reduction::MaxVal | Reduction::MinVal, Type::Character(length)) => {
            let byte = if reduction == Reduction::MaxVal { u8::MIN } else { u8::MAX };
            Ok(Scalar::Character(vec![byte; length.ok_or(Fault::NotConstant)? as usize]))
        }
        (Reduction::MaxVal, Type::Real(_)) => Ok(Scalar::Real(-RealModel::of(kind).huge())),
        (Reduction::MinVal, Type::Real(_)) => Ok(Scalar::Real(RealModel::of(kind).huge())),
        (Reduction::MaxVal, _) => Ok(Scalar::Integer(!integer_huge(kind))),
        (Reduction::MinVal, _) => Ok(Scalar::Integer(integer_huge(kind))),
        (Reduction::Count, _) => {
            integer(values.iter().filter(|value| value.truth()).count() as i128, kind)
        }
        (Reduction::All, _) => combine(1, BinaryOp::And),
        (Reduction::Any, _) => combine(0, BinaryOp::Or),
        (Reduction::Parity, _) => combine(0, BinaryOp::Neqv),
        (Reduction::IAll, _) => bitwise(-1, |a, b| a & b),
        (Reduction::IAny, _) => bitwise(0, |a, b| a | b),
        (Reduction::IParity, _) => bitwise(0, |a, b| a ^ b),
        (Reduction::Norm2, _) => {
            let norm =
                values.iter().map(|value| value.parts().0).fold(0.0, |x, y| libm::hypot(x, y));
            number::finish(Scalar::Real(norm), kind, &values)
        }
    }
}
