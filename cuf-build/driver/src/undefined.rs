//! Says in Fortran's terms where host code uses a symbol that no file defines, and why that may be.
//!
//! Only the linker knows whether a library or the crate's Rust has such a symbol. So it is an error once
//! the linker has failed, and before that a warning if the cause is plain.

use std::fs;

use cuf_ir::{FOREIGN, Op};
use cuf_syntax::{Diagnostic, SourceMap, Span};

use crate::{Message, Program};

impl Program {
    /// The error for a symbol that the linker did not find, if host code uses it.
    pub fn undefined(&self, symbol: &str) -> Option<Message> {
        self.at_first_use(symbol, |name, span| {
            let message =
                format!("`{name}` is used here, but no file or library defines it (as `{symbol}`)");
            let error = Diagnostic::error(span, message);
            match (self.cause(name), cuf_sema::missing_use(name)) {
                (Some(cause), _) => error.note(cause),
                (None, Some(help)) => error.help(help),
                (None, None) => error.suggest(name, self.procedure_names()),
            }
        })
    }

    /// A warning for each external procedure that is used, and that the user may well think is defined.
    pub fn doubtful_calls(&self) -> Vec<Message> {
        let warning = |symbol: &str| {
            let cause = self.cause(symbol.strip_suffix('_')?)?;
            self.at_first_use(symbol, |_, span| {
                let help =
                    format!("linking will fail, unless a library or Rust defines `{symbol}`");
                Diagnostic::warning(span, cause).help(help)
            })
        };
        self.foreign_symbols().into_iter().filter_map(warning).collect()
    }

    fn cause(&self, name: &str) -> Option<String> {
        let refusal = self.files.iter().find_map(|file| {
            let feature = file.declarations.refused_externals.get(name)?;
            Some(format!(
                "`{name}` of `{}` is not compiled: not supported yet: {feature}",
                file.name
            ))
        });
        refusal.or_else(|| {
            let cause = format!("`{name}` is an intrinsic of gfortran that is not supported yet");
            cuf_sema::is_gnu_intrinsic(name).then_some(cause)
        })
    }

    /// The user's come first, and so win a tie.
    fn procedure_names(&self) -> impl Iterator<Item = &str> {
        let functions = self.files.iter().flat_map(|file| &file.host.functions);
        let names = functions.map(|func| &*func.header.name);
        names.chain(cuf_sema::intrinsic_names().map(|name| -> &str { name }))
    }

    /// What `say` makes of the name in Fortran, or the `bind(c)` label, and its place.
    fn at_first_use(
        &self,
        linked_as: &str,
        say: impl FnOnce(&str, Span) -> Diagnostic,
    ) -> Option<Message> {
        let mut functions =
            self.files.iter().flat_map(|file| file.host.functions.iter().map(move |f| (file, f)));
        let (symbol, file, line) = functions.find_map(|(file, func)| {
            let mut uses =
                func.code().flat_map(|inst| inst.args.iter().map(|&arg| (inst.loc, arg)));
            uses.find_map(|(loc, arg)| match &func[arg].op {
                Op::Global(symbol) if self.prefixes.link_name(symbol) == linked_as => {
                    Some((symbol, file.host.files.get(loc.file as usize)?, loc.line))
                }
                _ => None,
            })
        })?;
        let name = match symbol.strip_prefix(FOREIGN) {
            Some(exact) => exact.strip_suffix('_').unwrap_or(exact),
            None => symbol.split('.').nth(1).unwrap_or(symbol),
        };
        let mut sources = SourceMap::new();
        let file = sources.add((**file).into(), fs::read(self.config.root.join(&**file)).ok()?);
        let line = sources.line_span(file, line);
        let span = find_word(sources.text(line), name).map_or(line, |at| {
            let start = line.start + at as u32;
            Span { file, start, end: start + name.len() as u32 }
        });
        Some(Message::new(&say(name, span), &sources))
    }
}

fn find_word(line: &str, name: &str) -> Option<usize> {
    let is_word = |it: char| it.is_ascii_alphanumeric() || it == '_';
    let (line, name) = (line.to_ascii_lowercase(), name.to_ascii_lowercase());
    let mut places = line.match_indices(&name).map(|(at, _)| at);
    places
        .find(|&at| !line[..at].ends_with(is_word) && !line[at + name.len()..].starts_with(is_word))
}
