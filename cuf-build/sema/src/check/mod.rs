//! The state of one file's analysis, and how a mistake becomes a diagnostic.
//!
//! Declarations are collected first and resolved when first needed, so their order does not matter.
//! A check returns its first mistake as a `Failure`, which is reported at the statement or the
//! declaration. What depends on a reported mistake fails silently: one mistake, one message.

mod assign;
mod call;
mod collect;
mod constant;
mod constructor;
mod control;
mod cuda;
mod data;
mod derived;
mod designator;
mod expr;
mod generic;
mod intrinsics;
mod io;
mod node;
mod object;
mod procedure;
mod query;
mod scope;
mod stmt;
mod type_spec;
mod units;
mod uses;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cuf_syntax::{Diagnostic, SourceMap, Span, ast};

pub use units::check_file;

use crate::interface::Modules;
use crate::limits;
use crate::typed::{Declarations, Name, Origin, Signature, Type};
use crate::types::Types;
use scope::{Frame, Scope, ScopeId};

/// The result of a check that stops at its first mistake.
type Checked<T> = Result<T, Failure>;

#[derive(Debug)]
enum Failure {
    New(Box<Diagnostic>),
    /// The cause has been reported, in this file or another.
    Reported,
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Failure::New(Box::new(diagnostic))
    }
}

impl Failure {
    /// The feature that the compiler lacks, if that is what this is.
    fn feature(&self) -> Option<String> {
        match self {
            Failure::New(diagnostic) if diagnostic.unsupported => {
                diagnostic.message.split_once(": ").map(|(_, feature)| feature.to_owned())
            }
            _ => None,
        }
    }
}

fn error<T>(span: Span, message: impl Into<String>) -> Checked<T> {
    Err(Diagnostic::error(span, message).into())
}

fn unsupported<T>(span: Span, feature: impl std::fmt::Display) -> Checked<T> {
    Err(Diagnostic::unsupported(span, feature).into())
}

/// Adds the candidate that `name` is most likely a misspelling of.
fn suggest<S: AsRef<str>>(
    diagnostic: Diagnostic,
    name: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Diagnostic {
    let close = candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(name.len()) <= name.len() / 3)
        .map(|candidate| {
            (strsim::osa_distance(name, candidate.as_ref()), candidate.as_ref().to_owned())
        })
        .filter(|(distance, _)| (1..=name.len() / 3).contains(distance));
    match close.min() {
        Some((_, candidate)) => diagnostic.help(format!("did you mean `{candidate}`?")),
        None => diagnostic,
    }
}

struct Checker<'a> {
    file: &'a ast::File,
    sources: &'a SourceMap,
    modules: &'a dyn Modules,
    options: crate::Options,
    /// The file's own modules, and the others that have been asked for.
    known_modules: HashMap<String, units::ModuleState<'a>>,
    /// The scope of each of the file's own modules.
    module_scopes: HashMap<&'a str, ScopeId>,
    scopes: Vec<Scope<'a>>,
    frames: Vec<Frame>,
    /// The scope whose text is being analyzed.
    scope: ScopeId,
    /// How many declarations and modules are being resolved at once.
    waiting: usize,
    types: Types,
    declarations: Declarations,
    /// The device procedures that the file defines, by name, once their interfaces are known.
    definitions: BTreeMap<Name, procedure::Definition<'a>>,
    /// The interface bodies, to be compared with any definitions in this file.
    interface_bodies: Vec<(Arc<Signature>, Span)>,
    diagnostics: Vec<Diagnostic>,
    failed: bool,
}

impl Checker<'_> {
    /// Whether the code being analyzed runs on the host. A specification part of a module does.
    fn is_host(&self) -> bool {
        !self.frame().device
    }

    fn default_integer(&self) -> Type {
        Type::Integer(if self.options.integer8 { 8 } else { 4 })
    }

    fn default_logical(&self) -> Type {
        Type::Logical(if self.options.integer8 { 8 } else { 4 })
    }

    /// The kind of a default real or complex.
    fn real_kind(&self) -> u8 {
        if self.options.real8 { 8 } else { 4 }
    }

    /// Reports a failure, and hands back one that is silent.
    fn report<T>(&mut self, result: Checked<T>) -> Checked<T> {
        result.map_err(|failure| {
            if !self.frame().quiet {
                self.failed = true;
                if let Failure::New(diagnostic) = failure {
                    self.diagnostics.push(*diagnostic);
                }
            }
            Failure::Reported
        })
    }

    /// Reports the failure of a check that nothing else depends on.
    fn note(&mut self, result: Checked<()>) {
        self.report(result).unwrap_or_default();
    }

    fn warn(&mut self, diagnostic: Diagnostic) {
        if !self.frame().quiet {
            self.diagnostics.push(diagnostic.into_warning());
        }
    }

    /// Runs `resolve` in another scope, on behalf of what is at `span`.
    fn within<T>(
        &mut self,
        scope: ScopeId,
        span: Span,
        resolve: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        if self.waiting >= limits::NESTING {
            let message = format!(
                "this waits on a chain of more than {} later declarations",
                limits::NESTING
            );
            return Err(Diagnostic::error(span, message)
                .help("declare things before they are used")
                .into());
        }
        let outer = std::mem::replace(&mut self.scope, scope);
        self.waiting += 1;
        let result = resolve(self);
        self.waiting -= 1;
        self.scope = outer;
        result
    }

    fn origin(&self, span: Span, doc: Option<&str>) -> Origin {
        Origin {
            file: self.sources.name(span.file),
            line: self.sources.position(span).line,
            doc: doc.unwrap_or_default().to_owned(),
        }
    }
}
