//! Builds typed expressions: each node is folded as it is made, where its operands are constants.

use cuf_syntax::{Diagnostic, Span, ast};

use super::{Checked, Checker, Failure, error, unsupported};
use crate::fold::{self, Fault, Folder, Stop, number};
use crate::limits;
use crate::typed::{
    BinaryOp, Bounds, Call, Constant, Dispatch, Elemental, Expr, ExprId, ExprKind, Intrinsic, Item,
    Scalar, Shape, Storage, Subscript, Type, VarId,
};
use crate::types::{describe, describe_rank, is_numeric, shape_of, trip_count};

/// The lower and the upper bound of a dimension, where they are constants.
pub type KnownBounds = (Option<i64>, Option<i64>);

impl Checker<'_> {
    pub fn kind(&self, id: ExprId) -> &ExprKind {
        &self.frame().body.exprs[id].kind
    }

    pub fn ty(&self, id: ExprId) -> &Type {
        &self.frame().body.exprs[id].ty
    }

    pub fn shape(&self, id: ExprId) -> &Shape {
        &self.frame().body.exprs[id].shape
    }

    pub fn rank(&self, id: ExprId) -> usize {
        self.shape(id).len()
    }

    pub fn span(&self, id: ExprId) -> Span {
        self.frame().body.exprs[id].span
    }

    /// The text at `span`, without the comments and marks of any continuation lines.
    pub fn one_line(&self, span: Span) -> String {
        let lines =
            self.sources.text(span).lines().filter(|line| !line.trim_start().starts_with('!'));
        let code =
            lines.filter_map(|line| line.trim_start().trim_start_matches('&').split('&').next());
        code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    /// What the user wrote for an expression.
    pub fn text(&self, id: ExprId) -> String {
        self.one_line(self.span(id))
    }

    pub fn known(&self, id: ExprId) -> Option<&Constant> {
        if let ExprKind::Constant(value, _) = self.kind(id) { Some(value) } else { None }
    }

    pub fn known_integer(&self, id: ExprId) -> Option<i64> {
        self.known(id).filter(|value| value.dims.is_empty()).map(|value| value.at(0).integer())
    }

    pub fn known_bounds(&self, bounds: &Bounds) -> KnownBounds {
        (
            bounds.lower.map_or(Some(1), |lower| self.known_integer(lower)),
            bounds.upper.and_then(|it| self.known_integer(it)),
        )
    }

    pub fn folder(&self, most: u64) -> Folder<'_> {
        let work = &self.work[usize::from(most == limits::FOLDED_ELEMENTS)];
        Folder::new(&self.frame().body, &self.types, most, work)
    }

    /// Adds an expression as it is.
    pub fn leaf(&mut self, kind: ExprKind, ty: Type, shape: Shape, span: Span) -> ExprId {
        let frame = self.frame_mut();
        let sizes = children(&kind).into_iter().filter_map(|operand| frame.sizes.get(operand));
        let size = sizes.fold(1usize, |size, operand| size.saturating_add(*operand));
        let id = frame.body.exprs.alloc(Expr { kind, ty, shape, span });
        frame.sizes.insert(id, size);
        id
    }

    pub fn constant_node(&mut self, value: Constant, name: Option<String>, span: Span) -> ExprId {
        let (ty, shape) = (value.ty.clone(), shape_of(&value.dims));
        self.leaf(ExprKind::Constant(value, name), ty, shape, span)
    }

    pub fn scalar_node(&mut self, ty: Type, value: Scalar, span: Span) -> ExprId {
        self.constant_node(Constant::scalar(ty, value), None, span)
    }

    pub fn integer_node(&mut self, ty: &Type, value: i64, span: Span) -> ExprId {
        self.scalar_node(ty.clone(), Scalar::Integer(value), span)
    }

    pub fn variable_node(&mut self, var: VarId, span: Span) -> ExprId {
        let (ty, shape) = (self.frame().body.vars[var].ty.clone(), self.variable_shape(var));
        self.leaf(ExprKind::Var(var), ty, shape, span)
    }

    pub fn variable_bounds(&self, var: VarId) -> Vec<KnownBounds> {
        let variable = &self.frame().body.vars[var];
        match (variable.deferred, variable.storage) {
            (Some(deferred), _) => vec![(None, None); deferred.rank.into()],
            (None, Storage::Host(_)) => self.frame().captured_bounds[&var].clone(),
            (None, Storage::Associate(selector)) if variable.dims.is_empty() => {
                self.bounds(selector)
            }
            _ => variable.dims.iter().map(|dim| self.known_bounds(dim)).collect(),
        }
    }

    pub fn variable_shape(&self, var: VarId) -> Shape {
        match self.frame().body.vars[var].storage {
            Storage::Associate(selector) if !self.is_assumed_rank(selector) => {
                self.shape(selector).clone()
            }
            _ => self
                .variable_bounds(var)
                .into_iter()
                .map(|(lower, upper)| trip_count(lower?, upper?, 1))
                .collect(),
        }
    }

    /// Adds an operation, as a constant if it has a value now that is not huge.
    pub fn node(&mut self, kind: ExprKind, ty: Type, shape: Shape, span: Span) -> Checked<ExprId> {
        let operands = children(&kind);
        let is_text = |ty: &Type| matches!(ty, Type::Character(_));
        // Device code has no text but constants.
        let has_text = !self.is_host()
            && (is_text(&ty) || operands.iter().any(|operand| is_text(self.ty(*operand))));
        let foldable = matches!(kind, ExprKind::Array(_))
            || operands.iter().all(|it| self.known(*it).is_some());
        if shape.len() > limits::RANK {
            return error(span, format!("an array may have at most {} dimensions", limits::RANK));
        }
        let id = self.leaf(kind, ty, shape, span);
        let most = if has_text { limits::CONSTANT_ELEMENTS } else { limits::FOLDED_ELEMENTS };
        match foldable.then(|| self.folder(most).evaluate(id)) {
            Some(Ok(value)) => {
                self.frame_mut().sizes.insert(id, 1);
                let expr = &mut self.frame_mut().body.exprs[id];
                expr.ty = value.ty.clone();
                (expr.shape, expr.kind) = (shape_of(&value.dims), ExprKind::Constant(value, None));
            }
            Some(Err(stop)) if has_text && stop.0 != Fault::NotConstant => {
                return Err(self.unfoldable(stop));
            }
            _ if has_text => {
                return unsupported(span, "character expressions that are not constant");
            }
            // Only a warning, since the code may never run.
            Some(Err(stop @ (Fault::Overflow | Fault::DivisionByZero, at)))
                if at == id && matches!(self.ty(id), Type::Integer(_)) =>
            {
                if let Failure::New(diagnostic) = self.unfoldable(stop) {
                    self.warn(*diagnostic);
                }
            }
            _ => {}
        }
        Ok(id)
    }

    /// Adds an operation that is applied to each element of its operands.
    pub fn elementwise(&mut self, kind: ExprKind, ty: Type, span: Span) -> Checked<ExprId> {
        let shape = self.common_shape(&children(&kind))?;
        self.node(kind, ty, shape, span)
    }

    pub fn elemental(
        &mut self,
        op: Elemental,
        args: &[ExprId],
        ty: &Type,
        span: Span,
    ) -> Checked<ExprId> {
        let args = args.iter().copied().map(Some).collect();
        self.elementwise(
            ExprKind::Intrinsic { op: Intrinsic::Elemental(op), args },
            ty.clone(),
            span,
        )
    }

    /// Applies an operator to operands that have the types that it needs.
    pub fn binary(
        &mut self,
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
        span: Span,
    ) -> Checked<ExprId> {
        use BinaryOp::{Eq, Ge, Gt, Le, Lt, Ne};
        let ty = if matches!(op, Eq | Ne | Lt | Le | Gt | Ge) {
            self.default_logical()
        } else {
            self.ty(left).clone()
        };
        self.elementwise(ExprKind::Binary(op, left, right), ty, span)
    }

    pub fn parenthesize(&mut self, operand: ExprId, span: Span) -> Checked<ExprId> {
        self.elementwise(ExprKind::Paren(operand), self.ty(operand).clone(), span)
    }

    /// The shape that the arrays among these have in common.
    pub fn common_shape(&self, operands: &[ExprId]) -> Checked<Shape> {
        let mut arrays = operands.iter().filter(|operand| self.rank(**operand) > 0);
        let Some(&first) = arrays.next() else { return Ok(Shape::new()) };
        let mut shape = self.shape(first).clone();
        for &other in arrays {
            self.check_shape(other, &shape)?;
            shape
                .iter_mut()
                .zip(self.shape(other))
                .for_each(|(extent, other)| *extent = extent.or(*other));
        }
        Ok(shape)
    }

    /// Checks that `value` is a scalar, or has this shape as far as is known.
    pub fn check_shape(&self, value: ExprId, shape: &[Option<u64>]) -> Checked<()> {
        let (own, span) = (self.shape(value), self.span(value));
        if !own.is_empty() && own.len() != shape.len() {
            return error(
                span,
                format!(
                    "expected {}, found {}",
                    describe_rank(shape.len()),
                    describe_rank(own.len())
                ),
            );
        }
        shape.iter().zip(own).zip(1..).try_for_each(|(extents, dim)| match extents {
            (Some(wanted), Some(found)) if wanted != found => error(
                span,
                format!(
                    "shapes differ: expected {wanted} elements along dimension {dim}, found {found}"
                ),
            ),
            _ => Ok(()),
        })
    }

    /// `value` as a type that it is known to convert to. A typeless constant keeps its bits.
    pub fn convert(&mut self, value: ExprId, ty: &Type) -> Checked<ExprId> {
        let span = self.span(value);
        if let Some(bits) = self.known(value).filter(|_| self.is_typeless(value)) {
            let element = |bits: &Scalar| match ty {
                Type::Real(kind) => {
                    fold::real_from_bits(bits.integer() as u64, *kind).map(Scalar::Real)
                }
                Type::Integer(kind) => {
                    Ok(Scalar::Integer(number::wrap(bits.integer() as u64, *kind)))
                }
                _ => Err(Fault::Domain),
            };
            let Ok(elements) = bits.elements.iter().map(element).collect() else {
                return error(
                    span,
                    format!("these bits cannot be a constant of type {}", describe(ty)),
                );
            };
            return Ok(self.constant_node(
                Constant { ty: ty.clone(), dims: bits.dims.clone(), elements },
                None,
                span,
            ));
        }
        let unchanged = match (self.ty(value), ty) {
            (Type::Character(_), Type::Character(None))
            | (Type::Derived(_), Type::Derived(_))
            | (_, Type::Class(_)) => true,
            (from, to) => from == to,
        };
        if unchanged {
            Ok(value)
        } else {
            self.elementwise(ExprKind::Convert(value), ty.clone(), span)
        }
    }

    pub fn is_typeless(&self, id: ExprId) -> bool {
        self.frame().typeless.contains(&id)
    }

    /// `value` as it is when it is assigned to something of this type.
    pub fn coerce(&mut self, value: ExprId, ty: &Type) -> Checked<ExprId> {
        if !self.is_assignable(self.ty(value), ty) {
            return error(
                self.span(value),
                format!("cannot convert {} to {}", describe(self.ty(value)), describe(ty)),
            );
        }
        self.convert(value, ty)
    }

    /// The value of an expression that must be constant.
    pub fn constant(&self, id: ExprId) -> Checked<Constant> {
        self.folder(limits::CONSTANT_ELEMENTS).evaluate(id).map_err(|stop| self.unfoldable(stop))
    }

    pub fn constant_integer(&mut self, source: ast::ExprId) -> Checked<i64> {
        let value = self.scalar_integer(source)?;
        Ok(self.constant(value)?.at(0).integer())
    }

    pub fn unfoldable(&self, (fault, id): Stop) -> Failure {
        let (text, span) = (self.text(id), self.span(id));
        let message = match fault {
            Fault::NotConstant => format!("`{text}` is not a constant"),
            Fault::Overflow => format!("`{text}` overflows {}", describe(self.ty(id))),
            Fault::DivisionByZero => format!("`{text}` divides by zero"),
            Fault::Domain => format!("`{text}` has no value: an operand is outside what it allows"),
            Fault::Subscript => format!("`{text}` is out of bounds"),
            Fault::Shape => format!("the shapes in `{text}` do not fit together"),
            Fault::TooLarge => format!(
                "this constant is too large to compute: the limit is {} elements",
                limits::CONSTANT_ELEMENTS
            ),
            Fault::Exhausted => format!(
                "the constants of this file are too large to compute: the limit is {} elements",
                limits::WORK_PER_FILE
            ),
        };
        Diagnostic::error(span, message).into()
    }

    /// Whether intrinsic assignment converts the one type to the other.
    pub fn is_assignable(&self, from: &Type, to: &Type) -> bool {
        match (from, to) {
            (Type::Logical(_) | Type::Integer(_), Type::Logical(_) | Type::Integer(_)) => true,
            (_, Type::Assumed | Type::Procedure) => false,
            _ => is_numeric(from) && is_numeric(to) || self.types.is_compatible(to, from),
        }
    }
}

/// The expressions that an operation evaluates.
pub fn children(kind: &ExprKind) -> Vec<ExprId> {
    fn of_items(items: &[Item]) -> Vec<ExprId> {
        let of_item = |item: &Item| match item {
            Item::Value(value) => vec![*value],
            Item::Loop(counter, items) => counter.limits().chain(of_items(items)).collect(),
        };
        items.iter().flat_map(of_item).collect()
    }
    match kind {
        ExprKind::Constant(..)
        | ExprKind::Var(_)
        | ExprKind::Global(_)
        | ExprKind::Geometry(_)
        | ExprKind::Null
        | ExprKind::Procedure(_) => Vec::new(),
        ExprKind::Component { base: operand, .. }
        | ExprKind::ComplexPart { base: operand, .. }
        | ExprKind::HasType(operand, _)
        | ExprKind::Fetch(operand)
        | ExprKind::Paren(operand)
        | ExprKind::Convert(operand)
        | ExprKind::Negate(operand)
        | ExprKind::Not(operand) => vec![*operand],
        ExprKind::Index { base, subscripts } => {
            let parts = subscripts.iter().flat_map(|subscript| match *subscript {
                Subscript::Element(value) | Subscript::Vector(value) => [Some(value), None, None],
                Subscript::Range(first, last, step) => [first, last, step],
            });
            std::iter::once(*base).chain(parts.flatten()).collect()
        }
        ExprKind::Binary(_, left, right) => vec![*left, *right],
        ExprKind::Call(Call {
            args,
            dispatch: Dispatch::Pointer(through) | Dispatch::Binding(through, _),
            ..
        }) => args.iter().flatten().chain([through]).copied().collect(),
        ExprKind::Call(Call { args, .. }) | ExprKind::Intrinsic { args, .. } => {
            args.iter().flatten().copied().collect()
        }
        ExprKind::Substring { base, first, last } => {
            [Some(*base), *first, *last].into_iter().flatten().collect()
        }
        ExprKind::Let(bound, value) => {
            bound.iter().map(|(_, value)| *value).chain([*value]).collect()
        }
        ExprKind::Choice { index, arms } => std::iter::once(index).chain(arms).copied().collect(),
        ExprKind::DeviceReduction(reduction) => reduction.operands().collect(),
        ExprKind::Array(items) => of_items(items),
        ExprKind::Structure(values) => values.clone(),
    }
}
