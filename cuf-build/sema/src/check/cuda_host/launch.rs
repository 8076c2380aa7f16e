//! `call kernel<<<grid, block, bytes, stream>>>(...)`.

use cuf_syntax::{Diagnostic, Span, ast};

use crate::check::{Checked, Checker, Failure};
use crate::interface::Callee;
use crate::typed::{ExprId, Launch, StmtKind, Target, Type};
use crate::types::{describe, dim3};

impl<'a> Checker<'a> {
    pub fn launch(
        &mut self,
        callee: ast::ExprId,
        args: &'a [ast::Arg],
        chevrons: &ast::Chevrons,
        span: Span,
    ) -> Checked<StmtKind> {
        self.frame_mut().launch = Some(span);
        let call = self.call_statement(callee, args, span);
        self.frame_mut().launch = None;
        let call = match call? {
            StmtKind::Call(call) if call.callee.target == Target::Global => call,
            _ => return Err(not_a_kernel(&self.one_line(self.file[callee].span), span)),
        };
        let (grid, block) = (self.extents(&chevrons.grid)?, self.extents(&chevrons.block)?);
        let Some(block) = block else {
            let diagnostic =
                Diagnostic::error(chevrons.block.span, "the block of a launch cannot be `*`");
            return Err(diagnostic.help("give its number of threads").into());
        };
        let shared_bytes = chevrons.bytes.map(|bytes| self.scalar_integer(bytes)).transpose()?;
        let stream = chevrons.stream.map(|stream| self.scalar_integer(stream)).transpose()?;
        Ok(StmtKind::Launch(Box::new(Launch { call, grid, block, shared_bytes, stream })))
    }

    /// Whether this call has chevrons. Within a macro, a function among its arguments has the same span.
    pub fn is_launch(&self, callee: &Callee, span: Span) -> bool {
        !callee.function && self.frame().launch == Some(span)
    }

    /// A grid or a block. `*` is nothing.
    fn extents(&mut self, extents: &ast::Extents) -> Checked<Option<ExprId>> {
        let Some(&Some(value)) = extents.values.first() else { return Ok(None) };
        let value = self.expr(value)?;
        match self.ty(value) {
            Type::Integer(_) => {}
            Type::Derived(name) if *name == dim3() => {}
            ty => {
                let message = format!(
                    "a grid or a block must be an integer or a `dim3`, not {}",
                    describe(ty)
                );
                return Err(Diagnostic::error(extents.span, message)
                    .help("write `n`, or `dim3(x, y, z)`")
                    .into());
            }
        }
        self.expect_scalar(value).map(Some)
    }
}

pub fn not_a_kernel(name: &str, span: Span) -> Failure {
    Diagnostic::error(span, format!("`{name}` is launched, but is not known to be a kernel"))
        .help("a kernel has `attributes(global)`, and needs its module or an interface block here")
        .into()
}
