//! How a host procedure is called: the one description, for callers, callees and bindings.
//!
//! The plain entry follows gfortran, except that descriptors are flang's. A procedure with
//! explicit-shape or assumed-size dummies, or an internal one, also has a full entry, which takes the
//! same parameters and then what its checks and its host's variables need.

use std::sync::Arc;

use cuf_ir::{Abi, Behavior, FOREIGN, Pass, Symbol, Ty};
use cuf_sema::typed::{Declarations, Dummy, Linkage, Name, Passing, Signature, Target, Type};

use crate::data::{self, Types};

/// The storage behind an argument whose caller does not say, in bytes.
pub const UNKNOWN_STORAGE: i64 = 1 << 60;

/// Which of a procedure's entries is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// The one that other compilers' code, and any call through a pointer, uses.
    Plain,
    /// The one with `Role::Storage` and `Role::Frame`. Where it would have neither, it is the plain one.
    Full,
}

/// How one entry is called.
#[derive(Clone, Debug)]
pub struct Convention {
    /// The entry.
    pub symbol: Symbol,
    /// Its parameters and result, for C.
    pub abi: Arc<Abi>,
    /// What each of `abi.params` is for.
    pub roles: Vec<Role>,
    /// How the result comes back.
    pub returned: Returned,
}

/// What a parameter is for. A number is a dummy's position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The address that `Returned` speaks of.
    Result,
    /// The length of a `Returned::Text`, an `I64`.
    ResultLength,
    /// The argument, as [`carried`] says. An address is null if it is absent.
    Argument(usize),
    /// An `I8` that is 1 if an optional `value` argument is present.
    Present(usize),
    /// The length of text, an `I64`.
    Length(usize),
    /// The bytes of storage behind an explicit-shape or assumed-size array, an `I64`.
    Storage(usize),
    /// The variables that an internal procedure shares with its host.
    Frame,
    /// The caller's file, as a C string.
    File,
    /// The caller's line, an `I32`.
    Line,
}

/// How an argument travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carried {
    /// By value, as C would pass it.
    Value,
    /// By the address of its first element.
    Address,
    /// By the address of a `CufDescriptor`.
    Descriptor,
}

/// How a result comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returned {
    /// There is none.
    Nothing,
    /// By value, as C would return it.
    Value,
    /// In the caller's text.
    Text,
    /// In the caller's array, whose shape is constant.
    Array,
    /// Through the caller's descriptor, which comes unallocated. Unless the result is a pointer, the
    /// caller must free its elements with `free`.
    Descriptor,
}

/// How the argument for a dummy travels.
pub fn carried(signature: &Signature, dummy: &Dummy) -> Carried {
    let in_c = matches!(signature.linkage, Linkage::C(_));
    match (dummy.passing, &dummy.ty) {
        (Passing::AssumedShape { .. } | Passing::Deferred(_) | Passing::AssumedRank { .. }, _)
        | (_, Type::Class(_)) => Carried::Descriptor,
        (_, Type::Character(None)) if in_c => Carried::Descriptor,
        (Passing::Value, Type::Character(length)) if *length != Some(1) => Carried::Address,
        (Passing::Value, _) => Carried::Value,
        (Passing::Reference | Passing::Sequence { .. }, _) => Carried::Address,
    }
}

/// How to call an entry of a procedure.
pub fn convention(declarations: &Declarations, signature: &Signature, entry: Entry) -> Convention {
    Types(declarations).convention(signature, entry)
}

/// The `CufTypeCode` in the descriptor of an argument or result of this type.
pub fn type_code(ty: &Type) -> i64 {
    data::code(ty)
}

/// The variable that holds the address of a handle's `CufType`, and so keeps that in the library.
pub fn handle_symbol(ty: &Name) -> Symbol {
    format!("{}.handle.", crate::symbol(ty)).into()
}

fn plain_symbol(signature: &Signature) -> Symbol {
    let name = &signature.name;
    match &signature.linkage {
        _ if signature.target == Target::Global => {
            return cuf_ir::kernel_table(&crate::symbol(name));
        }
        Linkage::Module | Linkage::Internal | Linkage::C(None) => return own_symbol(name),
        Linkage::External => format!("{FOREIGN}{}_", cuf_sema::short_name(name)),
        Linkage::C(Some(label)) => format!("{FOREIGN}{label}"),
        Linkage::Runtime { .. } => format!("{FOREIGN}cuf_{}", name.name),
        Linkage::Program => format!("{FOREIGN}main"),
    }
    .into()
}

/// The suffix keeps it apart from the device code of a `host,device` procedure.
pub(crate) fn own_symbol(name: &Name) -> Symbol {
    format!("{}.host", crate::symbol(name)).into()
}

impl Types<'_> {
    pub fn convention(self, signature: &Signature, entry: Entry) -> Convention {
        self.convention_within(signature, entry, signature.linkage == Linkage::Internal)
    }

    /// The same, given whether it is internal, which the signature of a `bind(c)` one does not say.
    pub fn convention_within(
        self,
        signature: &Signature,
        entry: Entry,
        internal: bool,
    ) -> Convention {
        let in_c = matches!(signature.linkage, Linkage::C(_));
        let (address, long) = (Pass::Value(Ty::Ptr), Pass::Value(Ty::I64));
        let (mut params, mut result) = (Vec::new(), Pass::Value(Ty::Void));
        let returned = match &signature.result {
            None => Returned::Nothing,
            Some((ty, shape)) => match ty {
                _ if signature.deferred_result.is_some() || shape.contains(&None) => {
                    Returned::Descriptor
                }
                Type::Character(None) | Type::Class(_) => Returned::Descriptor,
                _ if !shape.is_empty() => Returned::Array,
                Type::Character(_) if !in_c => Returned::Text,
                _ => {
                    result = self.by_value(ty);
                    Returned::Value
                }
            },
        };
        if !matches!(returned, Returned::Nothing | Returned::Value) {
            params.push((Role::Result, address.clone()));
        }
        if returned == Returned::Text {
            params.push((Role::ResultLength, long.clone()));
        }
        let (mut hidden, mut extra) = (Vec::new(), Vec::new());
        for (position, dummy) in signature.dummies.iter().enumerate() {
            let carried = carried(signature, dummy);
            let pass =
                if carried == Carried::Value { self.by_value(&dummy.ty) } else { address.clone() };
            params.push((Role::Argument(position), pass));
            if carried == Carried::Value && dummy.optional && dummy.ty != Type::Procedure {
                hidden.push((Role::Present(position), Pass::Value(Ty::I8)));
            }
            if carried != Carried::Descriptor && matches!(dummy.ty, Type::Character(_)) && !in_c {
                hidden.push((Role::Length(position), long.clone()));
            }
            if matches!(dummy.passing, Passing::Sequence { .. }) {
                extra.push((Role::Storage(position), long.clone()));
            }
        }
        params.extend(hidden);
        let mut behavior = Behavior::Any;
        extra.extend(internal.then(|| (Role::Frame, address.clone())));
        match signature.linkage {
            Linkage::Runtime { pure: true } => behavior = Behavior::Reads,
            Linkage::Runtime { pure: false } => {
                params.extend([(Role::File, address), (Role::Line, Pass::Value(Ty::I32))])
            }
            _ => {}
        }
        let mut symbol = plain_symbol(signature);
        if entry == Entry::Full && !extra.is_empty() && signature.target != Target::Global {
            params.extend(extra);
            symbol = format!("{}.full", own_symbol(&signature.name)).into();
        }
        let (roles, params) = params.into_iter().unzip();
        Convention { symbol, abi: Arc::new(Abi { params, result, behavior }), roles, returned }
    }

    pub fn by_value(self, ty: &Type) -> Pass {
        match ty {
            Type::Character(_) => Pass::Value(Ty::I8),
            _ if data::is_aggregate(ty) => {
                let layout = self.layout(ty);
                let leaves = self.leaves(ty).filter(|_| layout.size <= 32);
                // A descriptor makes a type too large for registers, so its leaves do not matter.
                Pass::Struct(layout, leaves.unwrap_or_default())
            }
            _ => Pass::Value(data::stored(ty)),
        }
    }
}
