//! The shape of each transformational function's result, and what its arguments' shapes must be.

use super::row::Matched;
use crate::check::{Checked, Checker, error};
use crate::limits;
use crate::typed::{ArrayOp, ExprId, ExprKind, Intrinsic, Item, Shape, Type};
use crate::types::shape_count;

impl Checker<'_> {
    pub(super) fn array_function(&mut self, op: ArrayOp, call: &Matched<'_>) -> Checked<ExprId> {
        let (array, mut args) = (call.values[0], call.args.clone());
        let shape = self.shape(array).clone();
        let without = |dim: usize| [&shape[..dim], &shape[dim + 1..]].concat();
        let check = |arg: Option<ExprId>, shape: &Shape| {
            arg.map_or(Ok(()), |arg| self.check_shape(arg, shape))
        };
        let result = match op {
            ArrayOp::Reduce(_, dim) => {
                args.resize(2, None);
                check(args[1], &shape)?;
                dim.map_or(Shape::new(), without)
            }
            ArrayOp::MaxLocation(dim) | ArrayOp::MinLocation(dim) | ArrayOp::FindLocation(dim) => {
                if matches!(op, ArrayOp::FindLocation(_)) {
                    args[1..].rotate_left(1);
                }
                check(args[1], &shape)?;
                dim.map_or(vec![Some(shape.len() as u64)], without)
            }
            ArrayOp::DotProduct | ArrayOp::MatMul => {
                let other = self.shape(call.values[1]);
                match (&shape[..], &other[..]) {
                    ([_], [_]) if op == ArrayOp::MatMul => {
                        return error(call.span, "`matmul` needs at least one matrix");
                    }
                    ([.., Some(left)], [Some(right), ..]) if left != right => {
                        return error(
                            call.span,
                            format!("`{}` cannot pair {left} elements with {right}", call.name),
                        );
                    }
                    ([_] | [_, _], [_] | [_, _]) => {
                        [&shape[..shape.len() - 1], &other[1..]].concat()
                    }
                    _ => return error(call.span, "`matmul` takes arrays of rank 1 or 2"),
                }
            }
            ArrayOp::Transpose => vec![shape[1], shape[0]],
            ArrayOp::Reshape => self.reshaped(call)?,
            ArrayOp::Spread(dim) => {
                let copies = self.known_integer(call.values[1]).map(|copies| copies.max(0) as u64);
                [&shape[..dim], &[copies], &shape[dim..]].concat()
            }
            ArrayOp::CircularShift(dim) | ArrayOp::EndOffShift(dim) => {
                args[1..].iter().try_for_each(|arg| check(*arg, &without(dim)))?;
                if args.get(2) == Some(&None)
                    && matches!(call.ty, Type::Derived(_) | Type::Class(_))
                {
                    return error(call.span, "`eoshift` of a derived type needs a `boundary`");
                }
                shape.clone()
            }
            ArrayOp::Pack => {
                check(args[1], &shape)?;
                vec![args[2].and_then(|vector| self.shape(vector)[0])]
            }
            ArrayOp::Unpack => self.common_shape(&call.values[1..])?,
            ArrayOp::Size(_)
            | ArrayOp::Shape
            | ArrayOp::LowerBound(_)
            | ArrayOp::UpperBound(_)
            | ArrayOp::IsContiguous
            | ArrayOp::Transfer => Shape::new(),
        };
        self.node(
            ExprKind::Intrinsic { op: Intrinsic::Array(op), args },
            call.ty.clone(),
            result,
            call.span,
        )
    }

    fn reshaped(&self, call: &Matched<'_>) -> Checked<Shape> {
        let (source, extents) = (call.values[0], call.values[1]);
        let Some(rank) =
            self.shape(extents)[0].filter(|rank| (1..=limits::RANK as u64).contains(rank))
        else {
            return error(
                self.span(extents),
                format!("`shape` must have a constant size from 1 to {}", limits::RANK),
            );
        };
        let known: Vec<Option<i64>> = match self.kind(extents) {
            ExprKind::Constant(extents, _) => {
                extents.elements.iter().map(|extent| Some(extent.integer())).collect()
            }
            ExprKind::Array(items)
                if items.len() as u64 == rank
                    && items
                        .iter()
                        .all(|it| matches!(it, Item::Value(it) if self.rank(*it) == 0)) =>
            {
                items
                    .iter()
                    .map(|item| {
                        if let Item::Value(value) = item {
                            self.known_integer(*value)
                        } else {
                            None
                        }
                    })
                    .collect()
            }
            _ => vec![None; rank as usize],
        };
        if known.iter().flatten().any(|extent| *extent < 0) {
            return error(self.span(extents), "an extent cannot be negative");
        }
        call.args[3].map_or(Ok(()), |order| self.check_shape(order, &[Some(rank)]))?;
        if let Some((order, dims)) = call.args[3].and_then(|it| Some((it, self.known(it)?))) {
            let mut dims: Vec<_> = dims.elements.iter().map(|dim| dim.integer()).collect();
            dims.sort_unstable();
            if !dims.into_iter().eq(1..=rank as i64) {
                return error(
                    self.span(order),
                    format!("`order` must hold each number from 1 to {rank} once"),
                );
            }
        }
        let shape: Shape =
            known.into_iter().map(|extent| extent.map(|extent| extent as u64)).collect();
        match (shape_count(self.shape(source)), shape_count(&shape), call.args[2]) {
            (Some(have), Some(need), None) if have < need => {
                error(self.span(source), format!("`reshape` needs {need} elements, not {have}"))
            }
            _ => Ok(shape),
        }
    }
}
