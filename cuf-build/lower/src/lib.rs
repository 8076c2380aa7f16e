//! Lowers a typed file to IR.
//!
//! Every variable becomes memory and every array expression a loop; the IR's passes clean up.
//! Lowering cannot fail: semantic analysis has refused all that it cannot do.

mod arithmetic;
mod array;
mod assign;
mod bits;
mod call;
pub mod convention;
mod data;
mod device;
mod elemental;
mod expr;
mod inspect;
mod items;
mod memory;
mod place;
mod print;
mod procedure;
mod reduce;
mod size;
mod stmt;
mod transform;
mod variables;

use std::collections::HashMap;

use cuf_ir::{Block, Builder, FaultKind, Loc, Site, Symbol, Value};
use cuf_sema::typed::{self, Body, ConstructId, Declarations, LabelId, Name, Procedure, VarId};
use cuf_syntax::{SourceMap, Span};

use place::Place;

/// Starts the symbol of every function of the built-in math modules.
pub const MATH_LIBRARY: &str = "cuf_math.";

/// How to lower.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Options {
    /// Whether to check subscripts, shapes, divisors and the like, and to zero unset locals.
    pub checked: bool,
    /// Whether `a*b + c` is rounded once.
    pub fuse: bool,
    /// Whether the file is one of the compiler's own, whose lines users should not be shown.
    pub built_in: bool,
    /// Whether no binding can call the host code, so that a fault may end the process at once.
    pub whole_program: bool,
}

/// The IR of one file.
#[derive(Clone, Debug, Default)]
pub struct Lowered {
    /// Its kernels and device procedures.
    pub device: cuf_ir::Unit,
    /// Its host procedures, main program and host variables.
    pub host: cuf_ir::Unit,
}

/// Lowers every procedure of a file.
pub fn lower(typed: &typed::Unit, sources: &SourceMap, options: Options) -> Lowered {
    let mut unit = cuf_ir::Unit::default();
    let file = File { declarations: &typed.declarations, sources, options };
    for procedure in &typed.procedures {
        procedure::lower(file, procedure, &mut unit);
    }
    Lowered { device: unit, host: cuf_ir::Unit::default() }
}

/// The name in the IR of a procedure or a variable with static storage.
pub fn symbol(name: &Name) -> Symbol {
    match name.module.as_deref() {
        Some(module) if module.starts_with("cuf_math_") => format!("{MATH_LIBRARY}{}", name.name),
        module => format!("{}.{}", module.unwrap_or("_"), name.name),
    }
    .into()
}

/// A variable with static storage, as the IR has it.
pub fn global(declarations: &Declarations, name: &Name) -> cuf_ir::Global {
    data::Types(declarations).global(name)
}

/// What every procedure of a file is lowered with.
#[derive(Clone, Copy)]
struct File<'a> {
    declarations: &'a Declarations,
    sources: &'a SourceMap,
    options: Options,
}

impl File<'_> {
    fn loc(&self, span: Span, unit: &mut cuf_ir::Unit) -> Loc {
        if self.options.built_in {
            return Loc::NONE;
        }
        let position = self.sources.position(span);
        let name = self.sources.name(position.file);
        let file = unit.files.iter().position(|file| *file == name).unwrap_or_else(|| {
            unit.files.push(name);
            unit.files.len() - 1
        });
        Loc { file: file as u32, line: position.line }
    }
}

/// Lowers one procedure. Its methods are in the modules above, by topic.
struct Lowerer<'a> {
    file: File<'a>,
    types: data::Types<'a>,
    procedure: &'a Procedure,
    body: &'a Body,
    unit: &'a mut cuf_ir::Unit,
    b: Builder,
    places: HashMap<VarId, Place<'a>>,
    /// For each optional dummy, whether it is present.
    present: HashMap<VarId, Value>,
    /// How much of the thread's stack budget is in use here.
    stack: Value,
    /// Where `exit` and `cycle` go.
    constructs: HashMap<ConstructId, (Block, Block)>,
    labels: HashMap<LabelId, Block>,
    /// Where `return` goes.
    end: Block,
}

impl Lowerer<'_> {
    fn locate(&mut self, span: Span) {
        self.b.loc = self.file.loc(span, self.unit);
    }

    /// A check that only checked builds make.
    fn check(&mut self, ok: Value, kind: FaultKind, name: &str, message: &str, values: &[Value]) {
        if self.file.options.checked {
            self.b.check(ok, Site::new(kind, name, message), values);
        }
    }

    /// Runs `then` if the condition holds.
    fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        match self.b.known(condition) {
            Some(0) => {}
            Some(_) => self.scoped(then),
            None => {
                let (arm, after) = (self.b.block(&[]), self.b.block(&[]));
                self.b.branch(condition, arm, after);
                self.b.enter(arm);
                self.scoped(then);
                self.b.jump(after, &[]);
                self.b.enter(after);
            }
        }
    }

    /// Runs `then` if the condition holds, and else `otherwise`.
    fn either(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let [first, second, after] = [(); 3].map(|()| self.b.block(&[]));
        self.b.branch(condition, first, second);
        self.b.enter(first);
        self.scoped(then);
        self.b.jump(after, &[]);
        self.b.enter(second);
        self.scoped(otherwise);
        self.b.jump(after, &[]);
        self.b.enter(after);
    }

    /// Runs `body`, and then frees the temporaries that it made.
    fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let stack = self.stack;
        let result = body(self);
        self.stack = stack;
        result
    }
}
