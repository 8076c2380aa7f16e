//! The state of one file's analysis, and how a mistake becomes a diagnostic.
//!
//! Declarations are collected first and resolved when first needed, so their order does not matter.
//! A check returns its first mistake as a `Failure`, which is reported at the statement or the
//! declaration. What depends on a reported mistake fails silently: one mistake, one message.
//!
//! Host code and device code go through the same checks, which ask `is_host` where the two differ.

mod allocate;
mod argument;
mod assign;
mod association;
mod binding;
mod body;
mod call;
mod collect;
mod constant;
mod constructor;
mod control;
mod cuda;
mod cuda_host;
mod data;
mod derived;
mod designator;
mod device;
mod directive;
mod dummy;
mod expr;
mod frame;
mod generic;
mod handle;
mod implicit;
mod indirect;
mod intrinsics;
mod io;
mod kernel_loop;
mod legacy;
mod lookup;
mod node;
mod object;
mod overlay;
mod pointer;
mod procedure;
mod query;
mod refusal;
mod scope;
mod select;
mod size;
mod stmt;
mod storage;
mod submodule;
mod suggest;
mod type_spec;
mod units;
mod uses;
mod wrapper;

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cuf_syntax::{Diagnostic, SourceMap, Span, ast};

pub use intrinsics::names as intrinsic_names;
pub use lookup::Lookups;
pub use units::check_file;

use crate::interface::{Modules, Obstacle};
use crate::limits;
use crate::typed::{BlockName, Declarations, Kernel, Name, Origin, SharedBlock, Signature, Type};
use crate::types::Types;
use frame::Frame;
use scope::{Scope, ScopeId};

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

impl Obstacle {
    /// The failure for needing what this is in the way of.
    fn at(&self, span: Span) -> Failure {
        match self {
            Obstacle::Unsupported(feature) => Diagnostic::unsupported(span, feature).into(),
            Obstacle::Broken => Failure::Reported,
        }
    }
}

fn error<T>(span: Span, message: impl Into<String>) -> Checked<T> {
    Err(Diagnostic::error(span, message).into())
}

fn unsupported<T>(span: Span, feature: impl std::fmt::Display) -> Checked<T> {
    Err(Diagnostic::unsupported(span, feature).into())
}

struct Checker<'a> {
    file: &'a ast::File,
    sources: &'a SourceMap,
    modules: &'a dyn Modules,
    lookups: &'a Lookups,
    /// What a scope with no `use` has for every name.
    nothing_imported: Arc<lookup::Imported>,
    options: crate::Options,
    /// The file's own modules, and the others that have been asked for.
    known_modules: HashMap<String, units::ModuleState<'a>>,
    /// The scope of each of the file's own modules, and of its submodules as `module:name`.
    module_scopes: HashMap<String, ScopeId>,
    scopes: Vec<Scope<'a>>,
    frames: Vec<Frame>,
    /// The scope whose text is being analyzed.
    scope: ScopeId,
    /// How many declarations and modules are being resolved at once.
    waiting: usize,
    types: Types,
    declarations: Declarations,
    blocks: BTreeMap<BlockName, SharedBlock>,
    /// The procedures that the file defines, other than internal ones, once their interfaces are known.
    definitions: Vec<procedure::Definition<'a>>,
    /// Where each of those is defined, and its signature if it has one.
    defined: HashMap<Name, (Span, Option<Arc<Signature>>)>,
    /// What the binding of each kernel and host procedure needs.
    described: HashMap<Name, Kernel>,
    /// The procedures that stand for intrinsics whose address is taken.
    wrappers: BTreeMap<Name, refusal::Compiled>,
    /// The host procedures that have no code, each with the feature that is in the way.
    refused: BTreeMap<Name, String>,
    /// The types whose bindings are yet to be resolved.
    unfinished: HashMap<Name, binding::Unfinished<'a>>,
    statement_functions: Vec<legacy::StatementFunction<'a>>,
    /// Where each name stands before parentheses that may hold arguments.
    applied: HashMap<&'a str, Vec<Span>>,
    /// The interface bodies of device procedures, to be compared with any definitions in this file.
    interface_bodies: Vec<(Arc<Signature>, Span)>,
    /// Where each of `blocks` is first declared.
    block_spans: BTreeMap<BlockName, Span>,
    /// How much of `limits::INITIAL_BYTES` is taken.
    initial_bytes: u64,
    /// What is left of `limits::WORK_PER_FILE`, for what must be constant and for what may be.
    work: [Cell<u64>; 2],
    /// How many names have been wanted for a misspelt one.
    suggestions: usize,
    diagnostics: Vec<Diagnostic>,
    failed: bool,
}

impl Checker<'_> {
    /// Whether the code being analyzed runs on the host. A specification part of a module does.
    fn is_host(&self) -> bool {
        !self.frame().device && !self.here().in_kernel_loop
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
            match (&mut self.frame_mut().held, failure) {
                (Some(held), failure) => held.failures.push(failure),
                (None, Failure::Reported) => self.failed = true,
                (None, Failure::New(diagnostic)) => {
                    self.failed = true;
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
        match &mut self.frame_mut().held {
            Some(held) => held.warnings.push(diagnostic.into_warning()),
            None => self.diagnostics.push(diagnostic.into_warning()),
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
            line: self.sources.line(span) as u32,
            doc: doc.unwrap_or_default().to_owned(),
        }
    }
}
