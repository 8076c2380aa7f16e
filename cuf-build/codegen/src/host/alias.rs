//! Tells LLVM which loads and stores of a host function cannot touch the same memory.
//!
//! An owner becomes an alias scope, which LLVM makes anew for each inlined call. A content becomes a
//! TBAA type, which it does not, and which must therefore hold in every function.

use std::collections::{BTreeMap, BTreeSet};

use cuf_ir::{Access, Alias, Function, Op, Ty};

use crate::text::{Reg, Writer, line, llvm_type, quote};

/// For each owner in one function, the metadata of an access.
pub(super) struct Scopes(BTreeMap<u8, String>);

impl Scopes {
    /// Declares a function's scopes, at its start.
    pub fn declare(w: &mut Writer<'_, '_>, func: &Function) -> Scopes {
        let owners: BTreeSet<_> = func.code().filter_map(|inst| known(&inst.op)?.owner).collect();
        if owners.len() < 2 {
            return Scopes(BTreeMap::new());
        }
        let name = |owner: &str| quote(format!("{} {owner}", func.header.symbol).as_bytes());
        let domain = w.module.debug.distinct(format!("!{}", name("")));
        let scope = |owner: &u8| {
            let fields = format!("!{domain}, !{}", name(&owner.to_string()));
            format!("!{}", w.module.debug.distinct(fields))
        };
        let scopes: Vec<_> = owners.iter().map(scope).collect();
        w.declare("declare void @llvm.experimental.noalias.scope.decl(metadata)".to_owned());
        let metadata = |(index, owner): (usize, u8)| {
            let others = [&scopes[..index], &scopes[index + 1..]].concat().join(", ");
            let [own, others] =
                [&scopes[index], &others].map(|list| w.module.debug.node(format!("!{{{list}}}")));
            line!(w, "call void @llvm.experimental.noalias.scope.decl(metadata !{own})");
            (owner, format!(", !alias.scope !{own}, !noalias !{others}"))
        };
        Scopes(owners.into_iter().enumerate().map(metadata).collect())
    }

    /// Writes a load of `args[0]`, or a store of `args[1]` there.
    pub fn access(&self, w: &mut Writer<'_, '_>, alias: Alias, args: &[Reg], ty: Ty) -> Reg {
        let scopes = alias.owner.and_then(|owner| self.0.get(&owner)).map_or("", String::as_str);
        let debug = &mut w.module.debug;
        let tbaa = alias.content.map_or(String::new(), |content| {
            let root = debug.node("!{!\"cargo-cuf\"}".to_owned());
            let ty = debug.node(format!("!{{!\"{content:?}\", !{root}, i64 0}}"));
            format!(", !tbaa !{}", debug.node(format!("!{{!{ty}, !{ty}, i64 0}}")))
        });
        let (verb, bytes) = match args.get(1) {
            Some(value) => (format!("store {value}"), value.ty.bytes()),
            None => (format!("load {}", llvm_type(ty, 1)), ty.bytes()),
        };
        w.def(ty, 1, format_args!("{verb}, {}, align {bytes}{tbaa}{scopes}", args[0]))
    }
}

fn known(op: &Op) -> Option<Alias> {
    match op {
        Op::Load(Access::Known(alias)) | Op::Store(Access::Known(alias)) => Some(*alias),
        _ => None,
    }
}
