//! The `CufType` and the routines of each type that a file needs. Every such file has its own copy,
//! and the linker keeps one, so a type's address is its identity.

use std::collections::HashSet;
use std::mem::offset_of;

use cuf_abi::CufType;
use cuf_ir::{
    Behavior, FOREIGN, Global, Header, HostHeader, Layout, Linkage, Op, Space, Symbol, Ty, Value,
};
use cuf_sema::typed::{self, Type};

use super::plain_abi;
use crate::convention::{Entry, handle_symbol};
use crate::lifetime::Routine;
use crate::{Lowerer, data};

/// The tables and routines that have been referred to.
#[derive(Default)]
pub(crate) struct Wanted {
    seen: HashSet<Symbol>,
    /// Those still to be written. A table has no routine.
    work: Vec<(Symbol, Type, Option<Routine>)>,
}

impl Lowerer<'_> {
    fn want(&mut self, ty: &Type, routine: Option<Routine>) -> Symbol {
        let (ty, symbol) = match ty {
            Type::Derived(name) | Type::Class(Some(name)) => {
                let part = routine.map_or("type".to_owned(), |routine| format!("{routine:?}"));
                let (ty, symbol) = (Type::Derived(name.clone()), crate::symbol(name));
                // A built-in type is the same one in every library.
                let module = name.module.as_deref().filter(|_| routine.is_none());
                match module.and_then(cuf_sema::builtin_module) {
                    Some(_) => {
                        let size = self.types.layout(&ty).size;
                        (ty, format!("{FOREIGN}cuf_type_{symbol}.{size}"))
                    }
                    None => (ty, format!("{symbol}.{part}.")),
                }
            }
            _ => (ty.clone(), format!("{FOREIGN}cuf_type_{}", data::code(ty) as u8)),
        };
        let symbol = Symbol::from(symbol);
        if self.wanted.seen.insert(symbol.clone()) {
            self.wanted.work.push((symbol.clone(), ty, routine));
        }
        symbol
    }

    pub fn type_symbol(&mut self, ty: &Type) -> Symbol {
        self.want(ty, None)
    }

    /// The address of the `CufType` of a declared type.
    pub fn type_table(&mut self, ty: &Type) -> Value {
        let symbol = self.type_symbol(ty);
        self.b.emit(Op::Global(symbol), &[], Ty::Ptr)
    }

    pub fn call_routine(&mut self, routine: Routine, ty: &Type, args: &[Value]) {
        if !self.on_host {
            return self.call_device_routine(routine, ty, args);
        }
        let symbol = self.want(ty, Some(routine));
        let function = self.b.emit(Op::Global(symbol), &[], Ty::Ptr);
        self.call_address(function, args);
    }

    /// The procedure that a dynamic type binds in a slot.
    pub fn bound_procedure(&mut self, class: Value, slot: usize) -> Value {
        self.get(class, (size_of::<CufType>() + 8 * slot) as u64, Ty::Ptr)
    }

    /// Gives bindings the table of each type that has a handle.
    pub fn define_handles(&mut self) {
        let crate::File { declarations, options, .. } = self.file;
        let handles = declarations.modules.iter().flat_map(|module| &module.handles);
        for handle in handles.filter(|_| !options.whole_program && !options.built_in) {
            let symbol = handle_symbol(&handle.name);
            let global = Global {
                name: symbol.to_string(),
                space: Space::Table,
                layout: Layout { size: 8, align: 8 },
                initial: vec![0; 8],
                links: vec![(0, self.type_symbol(&Type::Derived(handle.name.clone())), 0)],
                linkage: Linkage::Public,
            };
            self.unit.globals.insert(symbol, global);
        }
    }

    pub fn define_wanted(&mut self) {
        while let Some((symbol, ty, routine)) = self.wanted.work.pop() {
            match routine {
                Some(routine) => self.define_routine(symbol, &ty, routine),
                None => self.define_table(symbol, &ty),
            }
        }
    }

    fn define_routine(&mut self, symbol: Symbol, ty: &Type, routine: Routine) {
        let params = routine.params();
        let abi = plain_abi(params.iter().copied(), Ty::Void, Behavior::Any);
        self.start(Header {
            name: symbol.to_string(),
            symbol,
            params: params.to_vec(),
            host: Some(HostHeader { abi, linkage: Linkage::Merged, restrict: Vec::new() }),
            ..Header::default()
        });
        // Half a copy or half an end would leave a value that nothing could free rightly.
        self.cleaning = true;
        let args: Vec<_> = (0..params.len() as u32).map(|index| self.b.param(index)).collect();
        self.scoped(|l| l.routine(routine, ty, &args));
        self.finish(None);
    }

    fn define_table(&mut self, symbol: Symbol, ty: &Type) {
        let bytes = if let Type::Character(_) = ty { 1 } else { self.types.layout(ty).size };
        let mut links = Vec::new();
        if let Some(parent) = self.types.parent(ty) {
            links.push((offset_of!(CufType, parent), self.type_symbol(parent)));
        }
        for (offset, routine, needed) in [
            (offset_of!(CufType, initialize), Routine::Initialize, self.types.has_default(ty)),
            (offset_of!(CufType, detach), Routine::Detach, self.types.owns(ty)),
            (offset_of!(CufType, destroy), Routine::Destroy, self.types.needs_destroying(ty)),
        ] {
            links.extend(needed.then(|| (offset, self.want(ty, Some(routine)))));
        }
        let bindings = self.types.derived(ty).map_or(&[][..], |derived| &derived.bindings);
        for (slot, procedure) in bindings.iter().enumerate() {
            // Callers pass what the full entry takes. A plain one does not look at the rest.
            links.extend(procedure.as_ref().map(|procedure| {
                let entry = if procedure.linkage == typed::Linkage::Module {
                    Entry::Full
                } else {
                    Entry::Plain
                };
                (size_of::<CufType>() + 8 * slot, self.types.convention(procedure, entry).symbol)
            }));
        }
        let global = Global {
            name: symbol.to_string(),
            space: Space::Table,
            layout: Layout { size: (size_of::<CufType>() + 8 * bindings.len()) as u64, align: 8 },
            initial: [bytes.to_le_bytes(), data::code(ty).to_le_bytes()].concat(),
            links: links.into_iter().map(|(offset, symbol)| (offset as u64, symbol, 0)).collect(),
            linkage: Linkage::Merged,
        };
        self.unit.globals.insert(symbol, global);
    }
}
