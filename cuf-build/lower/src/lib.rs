//! Lowers a typed file to IR: its device code, and its host code.
//!
//! Every variable becomes memory and every array expression a loop; the IR's passes clean up.
//! Lowering cannot fail: semantic analysis has refused all that it cannot do.

mod allocation;
mod arithmetic;
mod array;
mod assign;
mod bits;
mod call;
mod chain;
mod cleanup;
pub mod convention;
mod data;
mod descriptor;
mod device;
mod device_call;
mod elemental;
mod expr;
mod forall;
mod grid;
mod heap;
mod hints;
mod host;
mod inquiry;
mod inspect;
mod items;
mod kernel_loop;
mod lifetime;
mod location;
mod masked;
mod matmul;
mod memory;
mod mold;
mod overlap;
mod place;
mod pointer;
mod print;
mod procedure;
mod reduce;
mod rounding;
mod size;
mod stmt;
mod subscript;
mod text;
mod transform;
mod variables;

use std::collections::HashMap;

use cuf_ir::{Builder, Exit, Header, Loc, Symbol, Ty, Value};
use cuf_sema::typed::{self, Body, ConstructId, Declarations, LabelId, Name, Procedure, VarId};
use cuf_syntax::{SourceMap, Span};

use cleanup::{Cleanup, Target};
use convention::{Returned, Role};
use descriptor::Descriptor;
use forall::Storing;
use kernel_loop::Loops;
use place::Place;

/// Starts the symbol of every function of the built-in math modules.
pub const MATH_LIBRARY: &str = "cuf_math.";

/// How to lower.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Options<'a> {
    /// Whether to check subscripts, shapes, divisors and the like, and to zero unset locals.
    pub checked: bool,
    /// Whether `a*b + c` is rounded once.
    pub fuse: bool,
    /// Whether the file is one of the compiler's own, whose lines users should not be shown.
    pub built_in: bool,
    /// Whether no binding can call the host code, so that a fault may end the process at once.
    pub whole_program: bool,
    /// Whether calls of MPI's routines go through the runtime, which stages device buffers.
    pub mpi: bool,
    /// The symbols of a `CufDescriptorAllocate` and its `CufDescriptorFree`, in place of the runtime's.
    pub descriptor_allocator: Option<[&'a str; 2]>,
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
pub fn lower(typed: &typed::Unit, sources: &SourceMap, options: Options<'_>) -> Lowered {
    let file = File { declarations: &typed.declarations, sources, options };
    let blank = blank_procedure();
    let mut device = Lowerer::new(file, &blank, false);
    typed.procedures.iter().for_each(|procedure| device.device_procedure(procedure));
    device.define_helpers();
    // Only some processors have a fused multiply-add, and gfortran's results are those without.
    let mut host =
        Lowerer::new(File { options: Options { fuse: false, ..options }, ..file }, &blank, true);
    host.loops = Loops::new(device.unit, options);
    typed.host_procedures.iter().for_each(|procedure| host.host_procedure(procedure, None));
    host.define_globals(typed);
    host.define_handles();
    host.define_wanted();
    Lowered { device: host.loops.into_device(), host: host.unit }
}

/// Stands for the procedure while a function that has none is written.
fn blank_procedure() -> Procedure {
    let signature = typed::Signature {
        name: Name { module: None, name: "".into() },
        linkage: typed::Linkage::Module,
        target: typed::Target::Host,
        elemental: false,
        dummies: Vec::new(),
        result: None,
        deferred_result: None,
    };
    Procedure {
        signature: signature.into(),
        span: Span::default(),
        launch_bounds: Vec::new(),
        cluster_dims: None,
        cooperative: false,
        no_inline: false,
        recursive: false,
        body: Body::default(),
        dummies: Vec::new(),
        result: None,
        scope: typed::Scope::default(),
        internals: Vec::new(),
        end: Span::default(),
    }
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
    options: Options<'a>,
}

impl File<'_> {
    fn loc(&self, span: Span, unit: &mut cuf_ir::Unit) -> Loc {
        if self.options.built_in {
            return Loc::NONE;
        }
        self.sources.reach(span);
        let line = self.sources.line(span) as u32;
        Loc { file: unit.file_number(&self.sources.name(span.file)), line }
    }
}

/// Lowers a file's device code or its host code, a function at a time. Its methods are in the modules
/// above, by topic.
struct Lowerer<'a> {
    file: File<'a>,
    types: data::Types<'a>,
    on_host: bool,
    unit: cuf_ir::Unit,
    wanted: host::Wanted,
    loops: Loops<'a>,
    helpers: heap::Helpers,
    /// The table of each constant, by the address of its elements and its name.
    tables: HashMap<(*const typed::Scalar, Option<&'a str>), Symbol>,
    procedure: &'a Procedure,
    body: &'a Body,
    b: Builder,
    /// Each variable that is neither allocatable nor a pointer.
    places: HashMap<VarId, Place<'a>>,
    /// Each variable that is allocatable, a data pointer or of assumed rank.
    descriptors: HashMap<VarId, Descriptor>,
    /// For each optional dummy, whether it is present.
    present: HashMap<VarId, Value>,
    /// How much of a device thread's stack budget is in use here.
    stack: Value,
    cleanups: Vec<Cleanup<'a>>,
    /// Whether the code being written is a clean-up.
    cleaning: bool,
    storing: Storing,
    /// Where `exit` and `cycle` go.
    constructs: HashMap<ConstructId, (Target, Target)>,
    labels: HashMap<LabelId, Target>,
    /// Where `return` goes.
    end: Option<Target>,
    /// What each parameter of a host function is for.
    roles: Vec<Role>,
    returned: Returned,
    /// The frame that a host shares with its internal procedures.
    frame: Option<Value>,
    owners: host::Owners<'a>,
    /// What holds in the loop nest that is being written, if that only computes.
    version: Option<host::Version>,
    /// The slots for small temporaries, by how many clean-ups are deferred when one is taken.
    small_rooms: HashMap<usize, Value>,
}

impl<'a> Lowerer<'a> {
    fn new(file: File<'a>, procedure: &'a Procedure, on_host: bool) -> Self {
        let mut b = Builder::new(Header::default());
        Lowerer {
            file,
            types: data::Types(file.declarations),
            on_host,
            unit: cuf_ir::Unit::default(),
            wanted: host::Wanted::default(),
            loops: Loops::default(),
            helpers: heap::Helpers::default(),
            tables: HashMap::new(),
            procedure,
            body: &procedure.body,
            stack: b.long(0),
            b,
            places: HashMap::new(),
            descriptors: HashMap::new(),
            present: HashMap::new(),
            cleanups: Vec::new(),
            cleaning: false,
            storing: Storing::Freely,
            constructs: HashMap::new(),
            labels: HashMap::new(),
            end: None,
            roles: Vec::new(),
            returned: Returned::Nothing,
            frame: None,
            owners: host::Owners::default(),
            version: None,
            small_rooms: HashMap::new(),
        }
    }

    /// Starts a function, and forgets the one before.
    fn start(&mut self, header: Header) {
        let has_stack = header.kernel.is_none() && header.host.is_none();
        let mut b = Builder::new(header);
        let stack = if has_stack { b.param(0) } else { b.long(0) };
        let (unit, wanted) = (std::mem::take(&mut self.unit), std::mem::take(&mut self.wanted));
        *self = Lowerer {
            b,
            stack,
            unit,
            wanted,
            loops: std::mem::take(&mut self.loops),
            helpers: std::mem::take(&mut self.helpers),
            tables: std::mem::take(&mut self.tables),
            ..Lowerer::new(self.file, self.procedure, self.on_host)
        };
    }

    fn finish(&mut self, result: Option<Value>) {
        self.b.exit(Exit::Return(result));
        let function = std::mem::replace(&mut self.b, Builder::new(Header::default())).finish();
        self.unit.functions.push(if self.on_host { function } else { cuf_ir::simplify(&function) });
    }

    fn locate(&mut self, span: Span) {
        self.b.loc = self.file.loc(span, &mut self.unit);
    }

    /// Whether a condition is known to hold before the program runs.
    fn surely(&self, condition: Value) -> bool {
        self.b.known(condition).is_some_and(|holds| holds != 0)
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
        let nothing = self.b.flag(false);
        let (then, otherwise) = (
            |l: &mut Self| {
                then(l);
                nothing
            },
            |l: &mut Self| {
                otherwise(l);
                nothing
            },
        );
        self.pick_either(condition, Ty::Void, then, otherwise);
    }

    /// What `then` gives if the condition holds, and else what `otherwise` does.
    fn pick_either(
        &mut self,
        condition: Value,
        ty: Ty,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        match self.b.known(condition) {
            Some(0) => return self.scoped(otherwise),
            Some(_) => return self.scoped(then),
            None => {}
        }
        let count = usize::from(ty != Ty::Void);
        let (first, second, after) =
            (self.b.block(&[]), self.b.block(&[]), self.b.block(&[ty][..count]));
        self.b.branch(condition, first, second);
        self.b.enter(first);
        let value = self.scoped(then);
        self.b.jump(after, &[value][..count]);
        self.b.enter(second);
        let value = self.scoped(otherwise);
        self.b.jump(after, &[value][..count]);
        self.b.enter(after).pop().unwrap_or(condition)
    }

    /// What `then` gives if the condition holds, and else `otherwise`.
    fn pick(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: Value,
    ) -> Value {
        self.pick_either(condition, self.b.ty(otherwise), then, |_| otherwise)
    }
}
