//! Where host code's data lives, and which dummies may stand for it.

use cuf_syntax::ast::AttrKind;
use cuf_syntax::{Diagnostic, Span};

use crate::check::collect::Object;
use crate::check::{Checked, Checker, unsupported};
use crate::interface::Formal;
use crate::typed::{
    Component, Deferred, Dummy, ExprId, ExprKind, Intent, Linkage, Memory, Name, Passing,
    Signature, Type,
};
use crate::types::declared_name;

impl<'a> Checker<'a> {
    /// Where an expression of host code lies.
    pub fn host_memory(&self, id: ExprId) -> Memory {
        let component =
            |ty: &Name, index: usize| self.types.get(ty).layout.components[index].own_memory();
        self.frame().body.memory(id, &self.declarations.globals, &component)
    }

    /// Where a variable of host code is put, given the attribute that it has.
    pub fn settled_memory(
        &self,
        (name, span): (&str, Span),
        written: Option<Memory>,
        (ty, deferred): (&Type, Option<Deferred>),
        object: &Object<'a>,
    ) -> Checked<Option<Memory>> {
        let in_procedure = self.frame().target.is_some();
        match written {
            _ if !self.is_host() => Ok(written),
            Some(_) if object.has(&AttrKind::Value) => Ok(None),
            Some(memory) if object.result => {
                unsupported(span, format!("a `{}` result of a host function", memory.attribute()))
            }
            Some(Memory::Constant) if in_procedure && object.dummy.is_none() => {
                let message =
                    format!("`{name}` cannot be `constant`, since it is local to host code");
                Err(Diagnostic::error(span, message).help("declare it in a module").into())
            }
            None if object.dummy.is_some() || object.result => Ok(None),
            _ => Ok(Some(self.placed(written.unwrap_or_default(), ty, deferred))
                .filter(|it| *it != Memory::Host)),
        }
    }

    /// Where a variable or a component is put. The host must read the descriptors within a value, so `device`
    /// data that has any is managed. So is each allocatable, if the options say so.
    pub fn placed(&self, written: Memory, ty: &Type, deferred: Option<Deferred>) -> Memory {
        let allocatable =
            deferred.is_some_and(|it| !it.pointer) && !matches!(ty, Type::Character(_));
        match written {
            Memory::Device if self.needs_the_host(ty) => Memory::Managed,
            Memory::Host if self.options.managed && allocatable => Memory::Managed,
            _ => written,
        }
    }

    /// Where a variable with no attribute is. If allocatables are managed, any array dummy may well be one.
    pub fn implied_memory(&self, object: &Object<'a>) -> Memory {
        let array_dummy = object.dummy.is_some() && object.shape.is_some();
        if self.options.managed && self.is_host() && array_dummy {
            Memory::Managed
        } else {
            self.default_memory()
        }
    }

    /// Whether the host has work to do inside values of a type: allocating, finalizing or dispatching.
    pub fn needs_the_host(&self, ty: &Type) -> bool {
        let Some(info) = declared_name(ty).map(|name| self.types.get(name)) else {
            return matches!(ty, Type::Class(_));
        };
        let needs = |part: &Component| part.deferred.is_some() || self.needs_the_host(&part.ty);
        matches!(ty, Type::Class(_))
            || info.pending
            || !info.layout.finals.is_empty()
            || info.layout.components.iter().any(needs)
    }

    /// Whether a type has a descriptor of memory that kernels can reach, within its own bytes.
    pub fn has_device_parts(&self, ty: &Type) -> bool {
        crate::typed::has_device_parts(ty, &|name| &self.types.get(name).layout)
    }

    /// How far an actual of host code is from the memory that a dummy asks for, if it will do at all.
    pub fn host_distance(&self, formal: &Formal, actual: ExprId) -> Option<u32> {
        use Memory::*;
        match (self.host_memory(actual), formal.memory) {
            (given, wanted) if given == wanted => Some(0),
            (Host | Pinned, Host | Pinned) | (Device | Constant, Device | Constant | Shared) => {
                Some(0)
            }
            (Managed | Unified, Managed | Unified) => Some(1),
            (Managed | Unified, Device) => Some(2),
            (Managed | Unified, Host) => Some(3),
            // A launch lends the kernel a copy of such a variable, which its components are not part of.
            (Host, Device | Managed)
                if self.is_variable(actual) && self.has_device_parts(self.ty(actual)) =>
            {
                Some(3)
            }
            _ if formal.anywhere || matches!(self.kind(actual), ExprKind::Null) => Some(4),
            _ => None,
        }
    }

    /// The error for an actual that is in the wrong memory.
    pub fn check_memory(&self, callee: &str, formal: &Formal, actual: ExprId) -> Checked<()> {
        if !self.is_host() || self.host_distance(formal, actual).is_some() {
            return Ok(());
        }
        let (name, given, wanted) =
            (&formal.name, self.host_memory(actual), formal.memory.attribute());
        let message = format!(
            "argument `{name}` of `{callee}` must be `{wanted}` data, not `{}`",
            given.attribute()
        );
        let help = match formal.memory {
            Memory::Host | Memory::Pinned => {
                format!(
                    "copy it to a host variable first, or give `{name}` the `{}` attribute",
                    given.attribute()
                )
            }
            _ if formal.rank == Some(0) && !given.is_device() => {
                format!("give `{name}` the `value` attribute, or pass a `{wanted}` variable")
            }
            _ => format!("copy it to a `{wanted}` variable, and pass that"),
        };
        Err(Diagnostic::error(self.span(actual), message).help(help).into())
    }

    /// The routines of `cudafor` take an integer that they only read in any kind.
    pub fn widened(
        &mut self,
        callee: &Signature,
        dummy: &Dummy,
        actual: ExprId,
    ) -> Checked<ExprId> {
        let read = dummy.passing == Passing::Value
            || dummy.passing == Passing::Reference
                && dummy.intent == Some(Intent::In)
                && matches!(callee.linkage, Linkage::Runtime { .. });
        match (&dummy.ty, self.ty(actual)) {
            (Type::Integer(wanted), Type::Integer(given)) if read && wanted != given => {
                self.convert(actual, &dummy.ty)
            }
            _ => Ok(actual),
        }
    }

    /// Checks `stream=` against what is allocated, and warns of a `pinned=` that cannot be true.
    pub fn check_allocated_in(
        &mut self,
        object: ExprId,
        pinned: Option<ExprId>,
        stream: Option<ExprId>,
    ) -> Checked<()> {
        let (memory, name) = (self.host_memory(object), self.text(object));
        if let Some(stream) = stream.filter(|_| matches!(memory, Memory::Host | Memory::Pinned)) {
            let message = format!("`stream=` is for device data, and `{name}` is not");
            return Err(Diagnostic::error(self.span(stream), message).help("remove it").into());
        }
        if let Some(pinned) = pinned.filter(|_| memory != Memory::Pinned) {
            self.warn(Diagnostic::warning(
                self.span(pinned),
                format!("`{name}` is not `pinned`, so this will be false"),
            ));
        }
        Ok(())
    }

    /// Checks that a pointer, or the `to` of `move_alloc`, is on the same side as what it gets.
    pub(super) fn check_same_side(&self, holder: ExprId, given: ExprId) -> Checked<()> {
        let (wanted, memory) = (self.host_memory(holder), self.host_memory(given));
        let fits = match memory {
            _ if !self.is_variable(given)
                || matches!(self.kind(self.root(given)), ExprKind::Null) =>
            {
                true
            }
            Memory::Managed | Memory::Unified => true,
            _ => memory.is_device() == wanted.is_device(),
        };
        if fits {
            return Ok(());
        }
        let [holder, text] = [holder, given].map(|id| self.text(id));
        let (wanted, memory) = (wanted.attribute(), memory.attribute());
        let message = format!("`{holder}` is for `{wanted}` data, but `{text}` is `{memory}` data");
        Err(Diagnostic::error(self.span(given), message)
            .help("give the two the same attribute")
            .into())
    }
}
