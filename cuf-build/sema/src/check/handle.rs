//! What bindings may offer of a public type whose values are more than their bytes.

use cuf_syntax::Span;

use super::Checker;
use super::binding::passed_position;
use crate::interface::Protocol;
use crate::typed::{Component, Handle, Kernel, Name, Origin, Type, is_plain};

impl Checker<'_> {
    /// A type's public parts, if it is such a type and can have values.
    pub fn handle(&self, ty: &Name) -> Option<Handle> {
        let info = self.types.get(ty);
        let plain = is_plain(&Type::Derived(ty.clone()), &|name| &self.types.get(name).layout);
        if plain || info.is_abstract || info.pending {
            return None;
        }
        // A parent is at the start of its extension, so its offsets hold there too.
        let mut components: Vec<Component> = Vec::new();
        for owner in self.types.lineage(ty).map(|owner| self.types.get(owner)) {
            let own = owner.layout.components.iter().skip(owner.layout.extends.into());
            components.splice(..0, own.filter(|it| !owner.private.contains(&it.name)).cloned());
        }
        let methods = (0..info.slots).filter_map(|slot| self.public_method(ty, slot)).collect();
        Some(Handle { name: ty.clone(), components, methods })
    }

    fn public_method(&self, ty: &Name, slot: usize) -> Option<(String, Option<usize>, Kernel)> {
        let (owner, index) = self.method_in(ty, slot)?;
        let method = Some(&self.types.get(&owner).methods[index]).filter(|it| !it.private)?;
        let Some(Protocol::Explicit(callee)) = &method.protocol else { return None };
        let layout = &self.types.get(ty).layout;
        let signature = layout.bindings.get(slot)?.as_ref()?;
        // Of a procedure in another file, only the signature is known.
        let described = self.described.get(&signature.name).cloned().unwrap_or_else(|| Kernel {
            signature: signature.clone(),
            origin: Origin { doc: String::new(), ..layout.origin.clone() },
            dummies: Vec::new(),
        });
        Some((
            method.name.clone(),
            passed_position(method, callee, Span::default()).ok()?,
            described,
        ))
    }
}
