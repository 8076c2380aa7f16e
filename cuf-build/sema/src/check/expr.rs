//! Literals and operators.

use cuf_syntax::ast::{self, Operator};
use cuf_syntax::{Diagnostic, Span};

use super::call::Actual;
use super::type_spec::{character_type, with_kind};
use super::{Checked, Checker, Failure, error, unsupported};
use crate::fold::number;
use crate::typed::{BinaryOp, Elemental, ExprId, ExprKind, Scalar, Type};
use crate::types::{INTEGER, LOGICAL, common_type, describe, describe_rank, is_numeric, kind_of};

impl Checker<'_> {
    /// An expression whose value is needed.
    pub fn expr(&mut self, source: ast::ExprId) -> Checked<ExprId> {
        let value = self.operand(source)?;
        self.check_sized(value)?;
        let what = match (self.kind(value), self.ty(value)) {
            (ExprKind::Null, _) => "a pointer to nothing",
            (_, Type::Procedure) => "a procedure",
            (_, Type::Assumed) if self.rank(value) == 0 => "`type(*)`",
            _ => return Ok(value),
        };
        error(self.span(value), format!("`{}` is {what}, not a value", self.text(value)))
    }

    /// An expression that may also be a procedure, `null()`, or a whole array of assumed size or rank.
    pub fn operand(&mut self, source: ast::ExprId) -> Checked<ExprId> {
        let ast::Expr { kind, span } = &self.file[source];
        let span = *span;
        match kind {
            ast::ExprKind::Int { value, kind } => self.integer_literal(*value, false, *kind, span),
            ast::ExprKind::Real { text, exponent, kind } => {
                self.real_literal(text, *exponent, *kind, span)
            }
            ast::ExprKind::Complex(real, imaginary) => {
                self.complex_literal(*real, *imaginary, span)
            }
            ast::ExprKind::Logical { value, kind } => {
                let ty = self.with_kind_of(self.default_logical(), *kind)?;
                Ok(self.scalar_node(ty, Scalar::Logical(*value), span))
            }
            ast::ExprKind::String { value, kind } => {
                self.with_kind_of(Type::Character(None), *kind)?;
                self.string_node(value.clone().into_bytes(), span)
            }
            ast::ExprKind::Boz(bits) => self.typeless_literal(*bits, span),
            ast::ExprKind::Name(name) => self.name(name),
            ast::ExprKind::Apply { base, args } => self.apply(*base, args, span),
            ast::ExprKind::Component { base, name } => self.whole_component(*base, name, span),
            ast::ExprKind::Coindex { .. } => unsupported(span, "coarrays"),
            ast::ExprKind::Array { ty, items } => {
                self.array_constructor(ty.as_deref(), items, span)
            }
            ast::ExprKind::ImpliedDo { .. } => error(span, "an implied loop cannot stand here"),
            ast::ExprKind::Paren(operand) => {
                let operand = self.expr(*operand)?;
                self.parenthesize(operand, span)
            }
            ast::ExprKind::Unary { op, op_span, operand } => {
                self.unary(op, *op_span, *operand, span)
            }
            ast::ExprKind::Binary { .. } => self.chain_of_operators(source),
        }
    }

    pub fn check_ranked(&self, value: ExprId) -> Checked<()> {
        if !self.is_assumed_rank(value) {
            return Ok(());
        }
        let message =
            format!("`{}` has an assumed rank, so it cannot be used here", self.text(value));
        Err(Diagnostic::error(self.span(value), message)
            .help("give it a rank with `select rank`")
            .into())
    }

    /// Checks that a value's shape can be known.
    pub fn check_sized(&self, value: ExprId) -> Checked<()> {
        self.check_ranked(value)?;
        if !self.is_assumed_size(value) {
            return Ok(());
        }
        let message =
            format!("`{}` is an assumed-size array, so it cannot be used whole", self.text(value));
        Err(Diagnostic::error(self.span(value), message)
            .help("give the upper bound of its last dimension in a section")
            .into())
    }

    pub fn scalar_integer(&mut self, source: ast::ExprId) -> Checked<ExprId> {
        let value = self.expr(source)?;
        self.expect(value, matches!(self.ty(value), Type::Integer(_)), "an integer")?;
        self.expect_scalar(value)
    }

    /// A logical of any rank. An integer counts as true unless it is zero.
    pub fn mask(&mut self, source: ast::ExprId) -> Checked<ExprId> {
        let value = self.expr(source)?;
        if let Type::Integer(_) = self.ty(value) {
            return self.elementwise(ExprKind::Convert(value), LOGICAL, self.span(value));
        }
        self.expect(value, matches!(self.ty(value), Type::Logical(_)), "a logical")
    }

    pub fn condition(&mut self, source: ast::ExprId) -> Checked<ExprId> {
        let value = self.mask(source)?;
        self.expect_scalar(value)
    }

    pub fn expect(&self, value: ExprId, is_right: bool, wanted: &str) -> Checked<ExprId> {
        if is_right {
            Ok(value)
        } else {
            error(
                self.span(value),
                format!("expected {wanted}, found {}", describe(self.ty(value))),
            )
        }
    }

    pub fn expect_scalar(&self, value: ExprId) -> Checked<ExprId> {
        match self.rank(value) {
            0 => Ok(value),
            rank => {
                error(self.span(value), format!("expected a scalar, found {}", describe_rank(rank)))
            }
        }
    }

    pub fn string_node(&mut self, text: Vec<u8>, span: Span) -> Checked<ExprId> {
        Ok(self.scalar_node(
            character_type(text.len() as u64, span)?,
            Scalar::Character(text),
            span,
        ))
    }

    fn integer_literal(
        &mut self,
        digits: u128,
        negated: bool,
        kind: Option<ast::ExprId>,
        span: Span,
    ) -> Checked<ExprId> {
        let ty = self.with_kind_of(self.default_integer(), kind)?;
        let magnitude = i128::try_from(digits).unwrap_or(i128::MAX);
        let value = if negated { -magnitude } else { magnitude };
        if let Ok(value) = number::integer(value, kind_of(&ty)) {
            return Ok(self.scalar_node(ty, value, span));
        }
        let diagnostic =
            Diagnostic::error(span, format!("this number is too large for {}", describe(&ty)));
        Err(if i64::try_from(value).is_ok() {
            diagnostic.help(format!("write `{value}_8`"))
        } else {
            diagnostic
        }
        .into())
    }

    fn real_literal(
        &mut self,
        text: &str,
        exponent: char,
        kind: Option<ast::ExprId>,
        span: Span,
    ) -> Checked<ExprId> {
        let ty = match exponent {
            'e' => self.with_kind_of(Type::Real(self.real_kind()), kind)?,
            _ if kind.is_some() => {
                return error(
                    span,
                    format!("a number with a `{exponent}` exponent cannot also have a kind"),
                );
            }
            'd' => Type::Real(8),
            _ => with_kind(&Type::Real(8), 16, span)?,
        };
        let value = if ty == Type::Real(4) {
            text.parse::<f32>().map(f64::from)
        } else {
            text.parse::<f64>()
        };
        match value.map(|value| number::round(value, kind_of(&ty))) {
            Ok(value) if value.is_finite() => {
                if value == 0.0
                    && text
                        .bytes()
                        .take_while(|byte| *byte != b'e')
                        .any(|byte| matches!(byte, b'1'..=b'9'))
                {
                    self.warn(Diagnostic::warning(
                        span,
                        format!("this number is too small for {}, and is zero", describe(&ty)),
                    ));
                }
                Ok(self.scalar_node(ty, Scalar::Real(value), span))
            }
            _ => error(span, format!("this number is too large for {}", describe(&ty))),
        }
    }

    fn complex_literal(
        &mut self,
        real: ast::ExprId,
        imaginary: ast::ExprId,
        span: Span,
    ) -> Checked<ExprId> {
        let parts = [self.expr(real)?, self.expr(imaginary)?];
        for part in parts {
            self.expect(
                part,
                matches!(self.ty(part), Type::Integer(_) | Type::Real(_)),
                "an integer or a real",
            )?;
            self.expect_scalar(part)?;
        }
        let kinds = parts.iter().filter_map(|part| {
            if let Type::Real(kind) = self.ty(*part) { Some(*kind) } else { None }
        });
        let kind = kinds.max().unwrap_or(self.real_kind()).max(4);
        let parts = [
            self.convert(parts[0], &Type::Real(kind))?,
            self.convert(parts[1], &Type::Real(kind))?,
        ];
        self.elemental(Elemental::Complex, &parts, &Type::Complex(kind), span)
    }

    fn typeless_literal(&mut self, bits: u128, span: Span) -> Checked<ExprId> {
        let Ok(bits) = u64::try_from(bits) else {
            return unsupported(span, "constants of more than 64 bits");
        };
        let ty = if i32::try_from(bits).is_ok() { INTEGER } else { Type::Integer(8) };
        let id = self.integer_node(&ty, bits as i64, span);
        self.frame_mut().typeless.insert(id);
        Ok(id)
    }

    fn unary(
        &mut self,
        op: &Operator,
        op_span: Span,
        operand: ast::ExprId,
        span: Span,
    ) -> Checked<ExprId> {
        // The most negative integer has no positive twin to negate.
        if let (Operator::Sub, ast::ExprKind::Int { value, kind }) = (op, &self.file[operand].kind)
        {
            return self.integer_literal(*value, true, *kind, span);
        }
        let operand = self.expr(operand)?;
        let ty = self.ty(operand).clone();
        match op {
            Operator::Add if is_numeric(&ty) => self.parenthesize(operand, span),
            Operator::Sub if is_numeric(&ty) => {
                self.elementwise(ExprKind::Negate(operand), ty, span)
            }
            Operator::Not if matches!(ty, Type::Logical(_)) => {
                self.elementwise(ExprKind::Not(operand), ty, span)
            }
            _ => self
                .defined_operation(op, op_span, &[operand], span)?
                .ok_or_else(|| self.no_operator(op, op_span, &[operand])),
        }
    }

    /// Walks down the left operands in a loop, since a long sum is as deep as it is long.
    fn chain_of_operators(&mut self, mut source: ast::ExprId) -> Checked<ExprId> {
        let mut pending = Vec::new();
        while let ast::Expr { kind: ast::ExprKind::Binary { op, op_span, left, right }, span } =
            &self.file[source]
        {
            pending.push((op, *op_span, *right, *span));
            source = *left;
        }
        let mut left = self.expr(source)?;
        for (op, op_span, right, span) in pending.into_iter().rev() {
            let right = self.expr(right)?;
            left = self.operation(op, op_span, left, right, span)?;
        }
        Ok(left)
    }

    fn operation(
        &mut self,
        op: &Operator,
        op_span: Span,
        left: ExprId,
        right: ExprId,
        span: Span,
    ) -> Checked<ExprId> {
        if let Some(comparison) = self.compare_handles(op, [left, right], span)? {
            return Ok(comparison);
        }
        let common = self.operand_type(&[left, right]);
        let intrinsic = common.and_then(|ty| Some((intrinsic_operator(op, &ty)?, ty)));
        let conformable =
            self.rank(left) == self.rank(right) || self.rank(left) == 0 || self.rank(right) == 0;
        // Comparing logicals and `.xor.` are extensions, so a user may define them.
        let extension = matches!(
            (op, self.ty(left)),
            (Operator::Defined(_), _) | (Operator::Eq | Operator::Ne, Type::Logical(_))
        );
        if (intrinsic.is_none() || !conformable || extension)
            && let Some(call) = self.defined_operation(op, op_span, &[left, right], span)?
        {
            return Ok(call);
        }
        let Some((op, ty)) = intrinsic else {
            return Err(self.no_operator(op, op_span, &[left, right]));
        };
        if let Type::Character(_) = ty {
            return self.text_operation(op, left, right, &ty, span);
        }
        let integer_power = op == BinaryOp::Power && matches!(self.ty(right), Type::Integer(_));
        let left = self.convert(left, &ty)?;
        let right = if integer_power { right } else { self.convert(right, &ty)? };
        self.binary(op, left, right, span)
    }

    /// Joins or compares text. `common` has the greater length, where both are constant.
    fn text_operation(
        &mut self,
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
        common: &Type,
        span: Span,
    ) -> Checked<ExprId> {
        let constant = self.known(left).is_some() && self.known(right).is_some();
        match (op, self.ty(left), self.ty(right)) {
            (BinaryOp::Concat, ..) if constant && self.rank(left) + self.rank(right) == 0 => {
                let (left, right) = (self.constant(left)?, self.constant(right)?);
                self.string_node([left.at(0).text(), right.at(0).text()].concat(), span)
            }
            (BinaryOp::Concat, Type::Character(a), Type::Character(b)) => {
                let length = a.zip(*b).and_then(|(a, b)| a.checked_add(b));
                self.elementwise(ExprKind::Binary(op, left, right), Type::Character(length), span)
            }
            _ if constant => {
                let (left, right) = (self.convert(left, common)?, self.convert(right, common)?);
                self.binary(op, left, right, span)
            }
            _ => self.binary(op, left, right, span),
        }
    }

    /// The type in which these meet. A typeless constant takes the type of the others.
    pub fn operand_type(&self, operands: &[ExprId]) -> Option<Type> {
        let all_typeless = operands.iter().all(|operand| self.is_typeless(*operand));
        let mut types = operands
            .iter()
            .filter(|operand| all_typeless || !self.is_typeless(**operand))
            .map(|it| self.ty(*it));
        let first = types.next()?.clone();
        types.try_fold(first, |common, next| common_type(&common, next))
    }

    fn defined_operation(
        &mut self,
        op: &Operator,
        op_span: Span,
        operands: &[ExprId],
        span: Span,
    ) -> Checked<Option<ExprId>> {
        let name = format!("operator({})", op.as_str());
        let actuals: Vec<_> =
            operands.iter().map(|operand| Actual { keyword: None, value: *operand }).collect();
        let generic = self.operator_generic(&name, operands, op_span)?;
        match self.choose(&name, &generic, &actuals, true, op_span)? {
            Some(callee) => self.function_call(&callee, &actuals, span).map(Some),
            None => Ok(None),
        }
    }

    fn no_operator(&mut self, op: &Operator, span: Span, operands: &[ExprId]) -> Failure {
        let name = format!("operator({})", op.as_str());
        if operands.iter().any(|id| self.declared_type(*id).is_some()) && self.may_be_missing(&name)
        {
            return Failure::Reported;
        }
        let types: Vec<_> = operands.iter().map(|operand| self.describe_value(*operand)).collect();
        Diagnostic::error(
            span,
            format!("there is no operator `{}` for {}", op.as_str(), types.join(" and ")),
        )
        .into()
    }

    /// The type of a value, and its rank if it is an array.
    pub fn describe_value(&self, value: ExprId) -> String {
        match self.rank(value) {
            0 => describe(self.ty(value)),
            rank => format!("{} of rank {rank}", describe(self.ty(value))),
        }
    }
}

fn intrinsic_operator(op: &Operator, ty: &Type) -> Option<BinaryOp> {
    let (numeric, logical) = (is_numeric(ty), matches!(ty, Type::Logical(_)));
    let ordered = matches!(ty, Type::Integer(_) | Type::Real(_) | Type::Character(_));
    let (op, applies) = match op {
        Operator::Add => (BinaryOp::Add, numeric),
        Operator::Sub => (BinaryOp::Subtract, numeric),
        Operator::Mul => (BinaryOp::Multiply, numeric),
        Operator::Div => (BinaryOp::Divide, numeric),
        Operator::Pow => (BinaryOp::Power, numeric),
        Operator::Eq if logical => (BinaryOp::Eqv, true),
        Operator::Ne if logical => (BinaryOp::Neqv, true),
        Operator::Eq => (BinaryOp::Eq, numeric || ordered),
        Operator::Ne => (BinaryOp::Ne, numeric || ordered),
        Operator::Lt => (BinaryOp::Lt, ordered),
        Operator::Le => (BinaryOp::Le, ordered),
        Operator::Gt => (BinaryOp::Gt, ordered),
        Operator::Ge => (BinaryOp::Ge, ordered),
        Operator::And => (BinaryOp::And, logical),
        Operator::Or => (BinaryOp::Or, logical),
        Operator::Eqv => (BinaryOp::Eqv, logical),
        Operator::Neqv => (BinaryOp::Neqv, logical),
        Operator::Defined(name) => (BinaryOp::Neqv, logical && name == ".xor."),
        Operator::Concat => (BinaryOp::Concat, matches!(ty, Type::Character(_))),
        Operator::Not => return None,
    };
    applies.then_some(op)
}
