//! What can go wrong only between libraries.

use std::collections::BTreeSet;

use cuf_sema::typed::{Declarations, Intent, Name, Signature, Target, Type, Unit};
use cuf_syntax::SourceMap;

use super::{Facts, Hazard, Node, Safety, Summary, device_key, key};
use crate::Import;

impl Summary {
    /// Makes a hazard of each host procedure and kernel of an imported file, whose objects have no checks.
    pub fn distrust(&mut self, unit: &Unit, sources: &SourceMap) {
        let hosts =
            unit.host_procedures.iter().map(|it| (key(&unit.declarations, &it.signature), it));
        let kernels = unit.procedures.iter().filter(|it| it.signature.target == Target::Global);
        for (key, procedure) in hosts.chain(kernels.map(|it| (device_key(&it.signature), it))) {
            let (name, at) = (&procedure.signature.name, sources.position(procedure.span));
            let hazard = Some(Hazard {
                what: format!("`{}` was compiled without checks", cuf_sema::short_name(name)),
                place: format!("{}:{}", sources.name(at.file), at.line),
            });
            self.0.push((
                key,
                Node { facts: Facts { hazard, ..Facts::default() }, calls: Vec::new() },
            ));
        }
    }
}

impl Safety {
    /// An imported library's bindings count on the extensions of its types that it knew. If ours do
    /// more, and it has a variable that can hold one, then whatever may fill that variable is a hazard.
    pub fn guard_bindings_of(&mut self, import: &Import<'_>) {
        let mut variables = import
            .declarations
            .iter()
            .flat_map(|&file| file.globals.iter().map(move |(name, global)| (file, name, global)));
        let Some((_, variable, _)) =
            variables.find(|(file, _, it)| is_polymorphic(file, &it.ty, &mut BTreeSet::new()))
        else {
            return;
        };
        let known = Safety::solve(import.summaries.iter().copied());
        let mut procedures = import.declarations.iter().flat_map(|&file| {
            let methods = file.modules.iter().flat_map(|it| &it.handles).flat_map(|it| &it.methods);
            let bound = file.modules.iter().flat_map(|it| &it.procedures);
            bound
                .chain(&file.external_procedures)
                .chain(methods.map(|it| &it.2))
                .map(move |it| (file, it))
        });
        let Some((_, misled)) =
            procedures.find(|(file, it)| self.exceeds(&known, file, &it.signature))
        else {
            return;
        };
        let hazard = Hazard {
            what: format!(
                "it may leave in `{}` an extension whose procedures do more than the binding of `{}` in `{}` allows for",
                cuf_sema::short_name(variable),
                cuf_sema::short_name(&misled.signature.name),
                import.package
            ),
            place: format!("{}:{}", misled.origin.file, misled.origin.line),
        };
        self.0
            .values_mut()
            .filter(|facts| facts.has_state)
            .for_each(|facts| facts.risk(Some(&hazard)));
    }

    /// Whether a procedure that reaches static variables does more than a safe binding made from `known` says.
    fn exceeds(&self, known: &Safety, declarations: &Declarations, signature: &Signature) -> bool {
        let [Some((now, written)), Some((then, was_written))] =
            [self, known].map(|safety| safety.of(declarations, signature))
        else {
            return false;
        };
        let needs = |it: &Facts| {
            (it.uses_device, it.uses_managed, it.uses_device && it.has_allocated_state)
        };
        let writes_input = (signature.dummies.iter().zip(written).zip(was_written))
            .any(|((dummy, now), then)| dummy.intent == Some(Intent::In) && now && !then);
        then.has_state
            && then.hazard.is_none()
            && (now.hazard.is_some() || needs(now) != needs(then) || writes_input)
    }
}

/// Whether a value is a `class`, or has one at any depth.
fn is_polymorphic<'a>(file: &'a Declarations, ty: &'a Type, seen: &mut BTreeSet<&'a Name>) -> bool {
    match ty {
        Type::Derived(name) => {
            seen.insert(name)
                && file.types[name].components.iter().any(|it| is_polymorphic(file, &it.ty, seen))
        }
        ty => matches!(ty, Type::Class(_)),
    }
}
