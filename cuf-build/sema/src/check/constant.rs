//! Named constants, enumerators and initial values.

use cuf_syntax::ast::{self, Upper};
use cuf_syntax::{Diagnostic, Span};

use super::collect::Object;
use super::scope::State;
use super::{Checked, Checker, Failure, error, unsupported};
use crate::fold::{Fault, number};
use crate::interface::Entity;
use crate::limits;
use crate::typed::{Constant, Dim, ExprId, Type};
use crate::types::{INTEGER, describe_rank};

impl<'a> Checker<'a> {
    pub fn named_constant(
        &mut self,
        name: &str,
        span: Span,
        mut ty: Type,
        object: &Object<'a>,
    ) -> Checked<Constant> {
        let Some(value) = object.value else {
            return error(span, format!("named constant `{name}` needs a value"));
        };
        let implied = object
            .shape
            .filter(|shape| shape.dims.iter().all(|dim| matches!(dim.upper, Upper::Star)));
        let mut dims = self.constant_dims(name, object.shape.filter(|_| implied.is_none()))?;
        self.set_state(
            name,
            State::Resolved(Entity::Opaque { ty: ty.clone(), dims: dims.clone(), host: false }),
        );
        let value = self.expr(value)?;
        if ty == Type::Character(None) && matches!(self.ty(value), Type::Character(_)) {
            ty = self.constant(value)?.ty;
        }
        if let Some(shape) = implied {
            let extents = self.constant(value)?.extents();
            for (index, dim) in shape.dims.iter().enumerate() {
                let lower = dim.lower.map_or(Ok(1), |lower| self.constant_integer(lower))?;
                let Some(&extent) = extents
                    .get(index)
                    .filter(|extent| lower.checked_add_unsigned(**extent).is_some())
                else {
                    return error(
                        self.span(value),
                        format!("`{name}` cannot take its shape from this value"),
                    );
                };
                dims.push(Dim { lower, extent });
            }
        }
        self.initial_value(value, &ty, &dims, true)
    }

    /// A constant of this type for an object with these bounds. A scalar stays one unless `expand`.
    pub fn initial_value(
        &mut self,
        value: ExprId,
        ty: &Type,
        dims: &[Dim],
        expand: bool,
    ) -> Checked<Constant> {
        let (span, rank) = (self.span(value), self.rank(value));
        if rank != 0 && rank != dims.len() {
            return error(
                span,
                format!("expected {}, found {}", describe_rank(dims.len()), describe_rank(rank)),
            );
        }
        let converted = self.coerce(value, ty)?;
        let constant = self.constant(converted)?;
        if rank == 0 && !expand {
            return Ok(constant);
        }
        self.folder(limits::CONSTANT_ELEMENTS).broadcast(&constant, dims).map_err(|fault| {
            match fault {
                Fault::Shape => {
                    let wanted: Vec<_> = dims.iter().map(|dim| dim.extent).collect();
                    let message = format!(
                        "expected a value of shape {wanted:?}, found one of shape {:?}",
                        constant.extents()
                    );
                    Diagnostic::error(span, message).into()
                }
                fault => self.unfoldable((fault, value)),
            }
        })
    }

    pub fn enumerator(
        &mut self,
        previous: Option<&ast::Name>,
        value: Option<ast::ExprId>,
        span: Span,
    ) -> Checked<Entity> {
        let value = match (value, previous) {
            (Some(value), _) => i128::from(self.constant_integer(value)?),
            (None, None) => 0,
            (None, Some(previous)) => match self.resolve(self.scope, previous.as_str(), span)? {
                Entity::Constant(previous) => i128::from(previous.at(0).integer()) + 1,
                Entity::Unsupported(feature) => return unsupported(span, feature),
                _ => return Err(Failure::Reported),
            },
        };
        match number::integer(value, 4) {
            Ok(value) => Ok(Entity::Constant(Constant::scalar(INTEGER, value))),
            Err(_) => {
                error(span, format!("an enumerator is an `integer(4)`, which cannot hold {value}"))
            }
        }
    }
}
