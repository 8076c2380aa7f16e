//! Turns a syntax tree into a typed program: names, types, constants, generics, intrinsics and the
//! CUDA rules.

mod builtin;
mod check;
mod fold;
mod interface;
mod limits;
mod math_sources;
pub mod mpi;
pub mod typed;
mod types;

use cuf_syntax::{Diagnostic, SourceMap, ast};

pub use builtin::{
    LIBRARY_PROCEDURES, LIBRARY_SOURCE, builtin_module, is_gnu_intrinsic, missing_use,
};
pub use check::{Lookups, intrinsic_names};
pub use interface::{Interface, Modules};
pub use math_sources::{MATH_SOURCES, math_sources_for};
pub use types::{element_count, short_name};

/// What analysis makes of one file.
#[derive(Debug)]
pub struct Analysis {
    /// Its modules, in source order. They are here even if it has errors.
    pub interfaces: Vec<Interface>,
    /// Its typed program, or nothing if it has an error or uses something that has one.
    pub unit: Option<typed::Unit>,
    /// Its errors and warnings, in source order.
    pub diagnostics: Vec<Diagnostic>,
}

/// What the source leaves unsaid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Default `real` and `complex` have kind 8, as under `-r8`. `double precision` stays kind 8.
    pub real8: bool,
    /// Default `integer` and `logical` have kind 8, as under `-i8`.
    pub integer8: bool,
    /// Allocatables with no CUDA attribute are `managed`, as under nvfortran's `-gpu=managed`.
    pub managed: bool,
    /// The file is a built-in module, whose interface bodies describe functions of the runtime.
    pub built_in: bool,
}

/// Analyzes a file, whose own modules may come in any order.
pub fn analyze(
    file: &ast::File,
    sources: &SourceMap,
    modules: &dyn Modules,
    options: Options,
) -> Analysis {
    check::check_file(file, sources, modules, options)
}
