//! Host association: the frame through which internal procedures find their host's variables.
//!
//! A direct call passes the frame. A call through a pointer cannot, so the host also leaves it in a
//! variable of the thread, where the internal procedure's plain entry finds it.

use std::collections::{BTreeMap, HashMap};

use cuf_ir::{Global, Layout, Op, Space, Ty, Value};
use cuf_sema::typed::{ExprKind, Linkage, Procedure, Storage, VarId};

use crate::Lowerer;
use crate::descriptor::Descriptor;
use crate::place::Place;

/// All that a function knows of a variable.
#[derive(Clone)]
pub(crate) struct Binding<'a> {
    place: Option<Place<'a>>,
    descriptor: Option<Descriptor>,
    present: Option<Value>,
}

impl<'a> Binding<'a> {
    /// The same, with each value replaced.
    pub fn map(&self, replace: &mut dyn FnMut(Value) -> Value) -> Binding<'a> {
        Binding {
            place: self.place.as_ref().map(|place| place.map(replace)),
            descriptor: self.descriptor.map(|it| Descriptor { address: replace(it.address), ..it }),
            present: self.present.map(replace),
        }
    }
}

/// How an internal procedure gets one of its host's values.
#[derive(Clone)]
enum Source {
    /// It is the same in every function.
    Fixed(Op),
    /// It is this far into the frame.
    Stored(u64),
}

/// What a host shares with its internal procedures.
#[derive(Clone, Default)]
pub(crate) struct Frame<'a> {
    variables: BTreeMap<VarId, Binding<'a>>,
    sources: HashMap<Value, (Source, Ty)>,
    /// Whether it is also left in the thread's variable, for the plain entries.
    pub is_lent: bool,
}

impl<'a> Lowerer<'a> {
    pub fn binding(&self, var: VarId) -> Binding<'a> {
        Binding {
            place: self.places.get(&var).cloned(),
            descriptor: self.descriptors.get(&var).copied(),
            present: self.present.get(&var).copied(),
        }
    }

    pub fn bind(&mut self, var: VarId, binding: Binding<'a>) {
        self.places.extend(binding.place.map(|place| (var, place)));
        self.descriptors.extend(binding.descriptor.map(|descriptor| (var, descriptor)));
        self.present.extend(binding.present.map(|present| (var, present)));
    }

    /// Makes the frame of the current procedure, whose variables are declared.
    pub fn make_frame(&mut self) -> Frame<'a> {
        let (host, mut frame, mut stored) = (self.procedure, Frame::default(), Vec::new());
        for (_, var) in host.internals.iter().flat_map(|internal| internal.body.vars.iter()) {
            if let Storage::Host(shared) = var.storage {
                frame.variables.entry(shared).or_insert_with(|| self.binding(shared));
            }
        }
        for binding in frame.variables.values() {
            binding.map(&mut |value| {
                let inst = &self.b.func()[value];
                frame.sources.entry(value).or_insert_with(|| match inst.op {
                    Op::Const(_) | Op::Global(_) => (Source::Fixed(inst.op.clone()), inst.ty),
                    _ => {
                        stored.push(value);
                        (Source::Stored(8 * (stored.len() as u64 - 1)), inst.ty)
                    }
                });
                value
            });
        }
        let address = self.b.slot(Layout { size: 8 * stored.len() as u64, align: 8 });
        (0..).zip(stored).for_each(|(index, value)| self.put(address, 8 * index, value));
        self.frame = Some(address);
        frame.is_lent = lends_internals(host);
        if frame.is_lent {
            let current = self.current_frame(host);
            let outer = self.b.load(current, Ty::Ptr);
            self.b.store(current, address);
            self.defer(move |l| l.b.store(current, outer));
        }
        frame
    }

    /// Gives the current procedure the variables of its host, whose frame is at `address`.
    pub fn open_frame(&mut self, frame: &Frame<'a>, address: Value) {
        self.frame = Some(address);
        for (id, var) in self.body.vars.iter() {
            let Storage::Host(shared) = var.storage else { continue };
            let binding = frame.variables[&shared].map(&mut |value| match &frame.sources[&value] {
                (Source::Fixed(op), ty) => self.b.emit(op.clone(), &[], *ty),
                (Source::Stored(offset), ty) => self.get(address, *offset, *ty),
            });
            self.bind(id, binding);
        }
    }

    /// The address of the variable that holds the frame of the latest call of `host`.
    pub fn current_frame(&mut self, host: &Procedure) -> Value {
        // There is one main program, and a library may call back from any thread.
        let space =
            if host.signature.linkage == Linkage::Program { Space::Host } else { Space::Thread };
        self.global(format!("{}.frame.", crate::symbol(&host.signature.name)).into(), || Global {
            name: "frame".to_owned(),
            space,
            layout: Layout::of(Ty::Ptr),
            initial: Vec::new(),
            links: Vec::new(),
            linkage: cuf_ir::Linkage::Private,
        })
    }
}

/// Whether any of a procedure's internal procedures may be called by its plain entry.
fn lends_internals(host: &Procedure) -> bool {
    if host.internals.iter().any(|it| it.signature.linkage != Linkage::Internal) {
        return true;
    }
    let mut exprs = host.internals.iter().chain([host]).flat_map(|it| it.body.exprs.values());
    exprs.any(
        |expr| matches!(&expr.kind, ExprKind::Procedure(it) if it.linkage == Linkage::Internal),
    )
}
