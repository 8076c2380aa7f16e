//! `print` and `write` in device code, which go only to the standard output.

use cuf_syntax::Span;
use cuf_syntax::ast::{self, IoKind};

use super::statement_name;
use crate::check::{Checked, Checker, unsupported};
use crate::typed::{Io, Scalar, StmtKind};

impl<'a> Checker<'a> {
    pub fn output(
        &mut self,
        kind: IoKind,
        specs: &'a [ast::Arg],
        items: &'a [ast::ExprId],
        span: Span,
    ) -> Checked<StmtKind> {
        if !matches!(kind, IoKind::Print | IoKind::Write) {
            return unsupported(span, format!("`{}` in device code", statement_name(kind)));
        }
        let mut format = None;
        for spec in specs {
            match (spec.keyword.as_ref().map_or("", ast::Name::as_str), spec.value) {
                ("unit" | "fmt", ast::ArgValue::Star) => {}
                ("unit", ast::ArgValue::Expr(unit)) => {
                    let unit = self.expr(unit)?;
                    if self.known(unit).is_none_or(|unit| *unit.elements != [Scalar::Integer(6)]) {
                        return unsupported(
                            spec.span,
                            "output from device code to anything but the standard output",
                        );
                    }
                }
                ("fmt", ast::ArgValue::Expr(source)) => {
                    let (_, text) = self.format(&mut Io::new(kind), "fmt", source)?;
                    format = Some(self.expect_scalar(text)?);
                }
                (keyword, _) => {
                    return unsupported(spec.span, format!("`{keyword}=` in device code"));
                }
            }
        }
        if !specs
            .iter()
            .any(|spec| spec.keyword.as_ref().is_some_and(|keyword| keyword.text == "fmt"))
        {
            return unsupported(span, "unformatted output in device code");
        }
        let items = self.items(items, false)?;
        self.check_items(&items, kind, true)?;
        Ok(StmtKind::Print { format, items })
    }
}
