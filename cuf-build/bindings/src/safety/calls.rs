//! Sums up one call or launch: whom it reaches, and whether its arguments are what the callee takes them for.

use cuf_sema::typed::*;

use super::walk::Walker;
use super::{Edge, device_key, key, types};
use crate::handle::lineage;

impl Walker<'_> {
    pub(super) fn call(&mut self, call: &Call) {
        let Call { callee, args, dispatch } = call;
        let name = cuf_sema::short_name(&callee.name);
        let given = || {
            let pairs = callee.dummies.iter().zip(args).enumerate();
            pairs.filter_map(|(position, (dummy, arg))| Some((position, dummy, (*arg)?)))
        };
        let mut to = key(self.declarations, callee);
        // Only an intrinsic that the C library computes can be both elemental and C's.
        let is_runtime = matches!(callee.linkage, Linkage::Runtime { .. })
            || (callee.elemental && matches!(callee.linkage, Linkage::C(_)));
        let (mut unknown, is_launch) = (None, callee.target == Target::Global);
        match (*dispatch, &callee.linkage) {
            _ if self.on_device => to = device_key(callee),
            (Dispatch::Pointer(pointer), _) => {
                self.expr(pointer);
                unknown = Some("calls a procedure through a pointer".to_owned());
            }
            (Dispatch::Binding(object, index), _) => {
                self.expr(object);
                if let Type::Class(Some(ty)) | Type::Derived(ty) = &self.at(object).ty {
                    to = types::binding(ty, index);
                }
                let is_unsized = |dummy: &Dummy| matches!(dummy.passing, Passing::Sequence { .. });
                if callee.dummies.iter().any(is_unsized) || args.len() > types::MOST_ARGUMENTS {
                    self.risk(&format!("calls `{name}` through a binding, which cannot tell it the size of its arrays"));
                }
            }
            (_, Linkage::Module) if is_launch => to = device_key(callee),
            _ if is_launch => {
                unknown =
                    Some(format!("launches `{name}` through an interface that may not match it"))
            }
            (_, Linkage::External) => {
                unknown = Some(format!("calls the external procedure `{name}`"))
            }
            (_, Linkage::C(_)) if !is_runtime => {
                unknown = Some(format!("calls the `bind(c)` procedure `{name}`"))
            }
            _ if is_runtime && name == "free" => unknown = Some("frees a C address".to_owned()),
            // An interface body belongs to no module, so only its name tells.
            _ if is_runtime && name.starts_with("cuda") => unknown = self.cuda_routine(name, args),
            _ => {}
        }
        for (_, dummy, arg) in given() {
            let may_write = !matches!(callee.linkage, Linkage::Runtime { pure: true })
                && dummy.passing != Passing::Value
                && dummy.intent != Some(Intent::In);
            if may_write && (is_runtime || unknown.is_some() && !self.is_input(arg)) {
                self.write(arg);
            }
            if !is_runtime && !self.agrees(arg, dummy, callee.elemental) {
                self.risk(&format!(
                    "gives `{name}` an argument of another type or rank than `{}`",
                    dummy.name
                ));
            }
            if !is_runtime
                && !is_launch
                && !self.on_device
                && !self.is_within_reach(arg, dummy, callee)
            {
                self.risk(&format!(
                    "gives `{name}` an argument in another memory than `{}`",
                    dummy.name
                ));
            }
        }
        if callee.deferred_result.is_some_and(|result| result.pointer) {
            self.risk(&format!("takes a pointer from `{name}`"));
        }
        unknown.inspect(|what| self.risk(what));

        let dangling = self
            .hazard(&format!("calls `{name}`, which may free an allocatable that is still in use"));
        let by_address = given().filter(|(_, dummy, _)| dummy.passing != Passing::Value);
        let lent =
            by_address.filter_map(|(at, _, arg)| Some((self.allocated_root(arg)?, Some(at))));
        let through =
            |root| given().find(|&(_, _, arg)| self.is_innermost(arg, root)).map(|it| it.0);
        let held = lent.chain(self.held.iter().map(|root| (root.clone(), through(root))));
        let actual = |(dummy, arg): (&Dummy, &Option<ExprId>)| {
            // A kernel's copy of a value shares the original's components.
            let is_shared = dummy.passing != Passing::Value || is_launch && self.owns(&dummy.ty);
            arg.filter(|_| is_shared).and_then(|arg| self.root(arg))
        };
        let is_named = *dispatch == Dispatch::Direct && !is_runtime;
        let edge = Edge {
            to,
            args: callee.dummies.iter().zip(args).map(actual).collect(),
            held: held.map(|(root, by)| (root, by, dangling.clone())).collect(),
            if_freed_by_threads: (is_launch || self.in_loop).then(|| {
                self.hazard(&format!(
                    "runs `{name}`, whose threads may change an allocation that they share"
                ))
            }),
            if_missing: is_named.then(|| {
                self.hazard(&format!("calls `{name}`, which is in no file of this library"))
            }),
        };
        self.node.calls.push(edge);
        self.reads(given().map(|(_, _, arg)| arg));
    }

    /// Whether it is part of an `intent(in)` dummy. An unsafe binding asks that nobody write those.
    fn is_input(&self, arg: ExprId) -> bool {
        let declared = self.root(arg).and_then(|root| self.declared(&root));
        declared.is_some_and(|(dummy, _)| dummy.intent == Some(Intent::In))
    }

    /// Whether an actual has the type and rank that its dummy says, as without `ignore_tkr`.
    fn agrees(&self, arg: ExprId, dummy: &Dummy, elemental: bool) -> bool {
        let Expr { ty, shape, .. } = self.at(arg);
        let same_type = match (ty, &dummy.ty) {
            (Type::Character(_), Type::Character(_)) | (_, Type::Class(None)) => true,
            (Type::Derived(own) | Type::Class(Some(own)), Type::Class(Some(wanted))) => {
                lineage(self.declarations, own).any(|ancestor| ancestor == wanted)
            }
            (Type::Class(Some(own)), Type::Derived(wanted)) => own == wanted,
            (own, wanted) => own == wanted,
        };
        same_type
            && match dummy.passing {
                Passing::Value | Passing::Reference => elemental || shape.is_empty(),
                Passing::AssumedShape { rank, .. } | Passing::Deferred(Deferred { rank, .. }) => {
                    shape.len() == usize::from(rank)
                }
                Passing::Sequence { .. } | Passing::AssumedRank { .. } => true,
            }
    }
}
