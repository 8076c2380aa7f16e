//! The `!dir$` lines: `ignore_tkr` and `noinline` are obeyed, and the others are not.

use cuf_syntax::{Diagnostic, Span, ast};

use super::collect::Object;
use super::scope::{Declared, ScopeKind};
use super::{Checked, Checker, error};

impl<'a> Checker<'a> {
    pub fn directive(
        &mut self,
        directive: &'a ast::Directive,
        span: Span,
        in_specification: bool,
    ) -> Checked<()> {
        match directive {
            ast::Directive::IgnoreTkr(items) => {
                let is_letter = |letter| "tkrdmcpa".contains(letter);
                let mut lists = items.iter().filter_map(|item| item.letters.as_ref());
                if let Some(list) =
                    lists.find(|it| it.text.is_empty() || !it.text.chars().all(is_letter))
                {
                    let diagnostic = Diagnostic::error(
                        list.span,
                        "expected the letters of what `ignore_tkr` ignores",
                    );
                    return Err(diagnostic
                        .help("they are `t`, `k`, `r`, `d`, `m`, `c`, `p` and `a`")
                        .into());
                }
                let mut marked = false;
                for (name, symbol) in &mut self.here_mut().symbols {
                    let listed = items
                        .iter()
                        .find(|item| item.name.as_ref().is_none_or(|it| it.as_str() == *name));
                    if let Declared::Object(object @ Object { dummy: Some(_), .. }) =
                        &mut symbol.declared
                        && let Some(item) = listed
                    {
                        object.ignored = item.letters.as_ref().map_or("tkrdm", ast::Name::as_str);
                        marked = true;
                    }
                }
                if !marked || !in_specification {
                    return error(
                        span,
                        "`ignore_tkr` applies only to dummy arguments, in their specification part",
                    );
                }
            }
            // The parser puts one that follows the last declaration among the statements.
            ast::Directive::Other { name, .. }
                if name.text == "noinline" && !self.frame().flow.started =>
            {
                self.frame_mut().no_inline = true;
            }
            ast::Directive::Other { name, .. } => {
                // Host code is often written for the directives of several compilers.
                if self.scope_at(self.unit_scope()).kind == ScopeKind::Procedure && !self.is_host()
                {
                    self.warn(Diagnostic::warning(
                        span,
                        format!("the `{name}` directive has no effect"),
                    ));
                }
            }
        }
        Ok(())
    }
}
