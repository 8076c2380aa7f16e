//! The C preprocessor: files in, lines out, with directives obeyed and macros expanded.
//!
//! It knows Fortran's strings, comments and `&`, so nothing expands in a string or comment, `//` is an
//! operator, and a macro call may be continued. This file reads lines and keeps the stack of included files.

mod blanks;
mod condition;
mod define;
mod directive;
mod expand;
mod token;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::sentinel::{Sentinel, sentinel};
use crate::text::{Origin, Text, skip_blanks};
use crate::{Diagnostic, FileId, Form, Options, SourceMap, Span, characters, limits};
use define::Macros;
use directive::Conditional;
use expand::Context;
use token::{Kind, Scanner, Token};

pub(crate) struct Preprocessor<'a> {
    sources: &'a mut SourceMap,
    form: Form,
    options: &'a Options,
    read: &'a mut dyn FnMut(&Path) -> Option<Vec<u8>>,
    /// The files being read, innermost last. Emptied by an error that reading cannot go on from.
    frames: Vec<Frame>,
    found: HashMap<PathBuf, Option<FileId>>,
    includes: usize,
    source_bytes: usize,
    macros: Macros,
    /// The bytes that macros may still produce, in the file and in the line being expanded.
    fuel: usize,
    line_fuel: usize,
    /// The sentinel of the line being expanded, which its continuation lines repeat.
    sentinel: Option<Sentinel>,
    diagnostics: Vec<Diagnostic>,
    stopped: bool,
}

struct Frame {
    file: FileId,
    text: Arc<str>,
    at: usize,
    /// What `__FILE__` and `__LINE__` give. `#line` changes these, and never a span.
    name: Arc<str>,
    line: u64,
    conditionals: Vec<Conditional>,
}

impl<'a> Preprocessor<'a> {
    pub fn new(
        sources: &'a mut SourceMap,
        file: FileId,
        form: Form,
        options: &'a Options,
        read: &'a mut dyn FnMut(&Path) -> Option<Vec<u8>>,
    ) -> Preprocessor<'a> {
        let mut this = Preprocessor {
            sources,
            form,
            options,
            read,
            frames: Vec::new(),
            found: HashMap::new(),
            includes: 0,
            source_bytes: 0,
            macros: Macros::predefined(),
            fuel: limits::EXPANSION,
            line_fuel: limits::EXPANSION,
            sentinel: None,
            diagnostics: Vec::new(),
            stopped: false,
        };
        let start = Span::new(file, 0..0);
        for (name, value) in &options.defines {
            let text = Text::new(&format!("{name} {value}"), Origin::Expanded(start));
            let tokens: Vec<_> = Scanner::directive(text.as_str()).tokens(&text).collect();
            if let Err(error) = this.macros.define(&tokens, start) {
                this.report(
                    error.note(format!("in the definition `{name}={value}` given to the build")),
                );
            }
        }
        this.enter(file, start);
        this
    }

    /// The next line of Fortran. `quote` is that of a string which the line before left open.
    pub fn next_line(&mut self, quote: Option<u8>) -> Option<Text> {
        let line = self.selected_line(true, quote)?;
        let text = line.as_str();
        let (sentinel, start) = match sentinel(text) {
            Some((Sentinel::OpenAcc, _)) => return Some(line),
            Some((sentinel, end)) => (Some(sentinel), end),
            None => (None, 0),
        };
        let is_plain = Scanner::fortran(text, start, quote).all(|(kind, range)| match kind {
            Kind::Word => self.macros.get(&text[range]).is_none(),
            Kind::BlockComment | Kind::CommentStart | Kind::Splice => false,
            _ => true,
        });
        if is_plain {
            return Some(line);
        }
        (self.sentinel, self.line_fuel) = (sentinel, limits::EXPANSION);
        let mut expanded = line.slice(0..start);
        let tokens = self.tokens(line, Some((start, quote)));
        for token in self.expand(tokens, Context::Line, 0) {
            expanded.push(&token.text, token.origin);
        }
        Some(expanded)
    }

    /// Goes on reading in the file called `name`, and comes back at its end.
    pub fn include(&mut self, name: &str, span: Span) {
        let Some(frame) = self.frames.last() else { return };
        self.includes += 1;
        if self.frames.len() > limits::INCLUDE_DEPTH {
            let message = format!("includes are nested more than {} deep", limits::INCLUDE_DEPTH);
            return self.stop(
                Diagnostic::error(span, message).help("check whether a file includes itself"),
            );
        }
        if self.includes > limits::INCLUDES {
            let message = format!("more than {} files are included", limits::INCLUDES);
            return self.stop(Diagnostic::error(span, message));
        }
        let folder_of = |frame: &Frame| self.sources.path(frame.file).parent();
        // Fortran compilers also look beside the file that is being compiled.
        let folders = (folder_of(frame).into_iter())
            .chain(self.options.includes.iter().map(PathBuf::as_path))
            .chain(folder_of(&self.frames[0]));
        let mut paths: Vec<PathBuf> = Vec::new();
        for path in folders.map(|folder| folder.join(name)) {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        let file = paths.iter().find_map(|path| {
            let load = || (self.read)(path).map(|bytes| self.sources.add(path.clone(), bytes));
            *self.found.entry(path.clone()).or_insert_with(load)
        });
        match file {
            Some(file) => self.enter(file, span),
            None => {
                let tried: Vec<_> =
                    paths.iter().map(|path| format!("`{}`", path.display())).collect();
                self.stop(
                    Diagnostic::error(span, format!("cannot find the included file `{name}`"))
                        .note(format!("tried {}", tried.join(", ")))
                        .help(match name {
                            "mpif.h" => crate::NEEDS_MPI,
                            _ if name.contains('\\') => "write `/` between folders",
                            _ if name.contains(char::is_uppercase) => {
                                "check its letter case, or add its folder to the include folders"
                            }
                            _ => "add its folder to the include folders",
                        }),
                );
            }
        }
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        if !self.stopped {
            self.diagnostics.push(diagnostic);
        }
    }

    /// The diagnostics, and whether the file was read to its end.
    pub fn finish(self) -> (Vec<Diagnostic>, bool) {
        (self.diagnostics, !self.stopped)
    }

    /// Reports an error after which the rest of the file could only mislead.
    fn stop(&mut self, error: Diagnostic) {
        self.report(error);
        self.stopped = true;
        self.frames.clear();
    }

    fn enter(&mut self, file: FileId, from: Span) {
        let text = self.sources.contents(file).clone();
        if let Some(error) = characters::unreadable(self.sources, file) {
            return self.stop(error);
        }
        self.source_bytes += text.len();
        if self.source_bytes > limits::SOURCE_BYTES {
            let message = format!("the source is larger than {} MiB", limits::SOURCE_BYTES >> 20);
            return self.stop(Diagnostic::error(from, message));
        }
        self.fuel = self.fuel.saturating_add(text.len().saturating_mul(limits::EXPANSION_PER_BYTE));
        let name = self.sources.name(file);
        self.frames.push(Frame { file, text, at: 0, name, line: 0, conditionals: Vec::new() });
    }

    /// The next line that is no directive and that the conditionals select.
    fn selected_line(&mut self, leave_file: bool, quote: Option<u8>) -> Option<Text> {
        loop {
            let Some(line) = self.physical_line() else {
                if !leave_file {
                    return None;
                }
                if let Some(open) = self.frames.pop()?.conditionals.pop() {
                    self.stop(Diagnostic::error(open.span, "this conditional has no `#endif`"));
                }
                continue;
            };
            let line = blanks::plain(line, quote);
            let text = line.as_str().trim_ascii_start();
            if self.form.is_directive(line.as_str()) {
                let line = blanks::plain(self.splice(line), None);
                let tokens = self.tokens(line, None);
                self.line_fuel = limits::EXPANSION;
                self.directive(&tokens);
            } else if self.is_selected() {
                let (line, diagnostic) = self.form.card(line, quote);
                self.diagnostics.extend(diagnostic);
                return Some(line);
            } else if text.starts_with("/*") {
                // The comment may hide directives.
                self.tokens(line, None);
            }
        }
    }

    /// The next line of the innermost file, without its terminator.
    fn physical_line(&mut self) -> Option<Text> {
        let frame = self.frames.last_mut()?;
        let rest = frame.text.get(frame.at..).filter(|rest| !rest.is_empty())?;
        let whole = rest.split_once('\n').map_or(rest, |(line, _)| line);
        let line = whole.trim_ascii_end();
        let span = Span::new(frame.file, frame.at..frame.at + line.len());
        frame.at += whole.len() + 1;
        frame.line = frame.line.wrapping_add(1);
        Some(Text::new(line, Origin::Typed(span)))
    }

    /// Joins a directive's lines at their backslashes.
    fn splice(&mut self, first: Text) -> Text {
        let mut joined = Text::default();
        let mut next = Some(first);
        while let Some(line) = next.take() {
            let kept = line.as_str().strip_suffix('\\');
            joined.append(&line, 0..kept.unwrap_or(line.as_str()).len());
            if kept.is_some() {
                next = self.physical_line();
            }
        }
        joined
    }

    /// The tokens of a directive, or of Fortran from an offset and in a string, with C comments removed.
    /// A C comment or a backslash draws in the lines that follow.
    fn tokens(&mut self, mut line: Text, fortran: Option<(usize, Option<u8>)>) -> Vec<Token> {
        let mut tokens = Vec::new();
        let (mut at, mut quote) = fortran.unwrap_or_default();
        loop {
            let scanner = match fortran {
                Some(_) => Scanner::fortran(line.as_str(), at, quote.take()),
                None => Scanner::directive(line.as_str()).from(at),
            };
            tokens.extend(scanner.tokens(&line));
            let Some(last) =
                tokens.pop_if(|last| matches!(last.kind, Kind::CommentStart | Kind::Splice))
            else {
                return tokens;
            };
            (line, at) = loop {
                match (self.physical_line(), last.kind) {
                    (Some(next), Kind::Splice) => break (next, 0),
                    (Some(next), _) => {
                        let next = if fortran.is_some() { next } else { self.splice(next) };
                        if let Some(end) = next.as_str().find("*/") {
                            tokens.push(Token::space(last.origin.span()));
                            break (next, end + 2);
                        }
                    }
                    (None, Kind::Splice) => return tokens,
                    (None, _) => {
                        let span = last.origin.slice(0..2).span();
                        self.stop(Diagnostic::error(span, "this comment has no `*/`"));
                        return tokens;
                    }
                }
            };
        }
    }

    /// The tokens of the next line of a macro call, without the sentinel and `&` that start it.
    fn continuation(&mut self, quote: Option<u8>) -> Option<Vec<Token>> {
        loop {
            let line = self.selected_line(false, quote)?;
            let text = line.as_str();
            let start = sentinel(text)
                .filter(|&(kind, _)| kind == Sentinel::Conditional || Some(kind) == self.sentinel)
                .map_or(0, |(_, end)| end);
            let start = skip_blanks(text, start);
            let mut tokens = Vec::new();
            let start = match text.as_bytes().get(start) {
                None | Some(b'!') => continue,
                Some(b'&') => start + 1,
                Some(_) => {
                    tokens.extend(quote.is_none().then(|| Token::space(line.span(start..start))));
                    start
                }
            };
            tokens.extend(self.tokens(line, Some((start, quote))));
            return Some(tokens);
        }
    }
}
