//! `common` and `equivalence`: the place of each variable in storage that it shares.

use std::collections::BTreeMap;

use cuf_syntax::Span;
use cuf_syntax::ast::{self, AttrKind, DeclKind};

use super::{Checked, Checker, Failure, error, unsupported};
use crate::interface::Entity;
use crate::limits;
use crate::typed::{BlockName, Constant, Dim, ExprId, ExprKind, Home, Name, Subscript, Type};
use crate::types::element_count;

/// The block of each variable, and its offset there, which may be negative until all are placed.
type Places = BTreeMap<Name, (BlockName, i64)>;

/// The variables that `equivalence` has put in each block.
type Members = BTreeMap<BlockName, Vec<Name>>;

impl<'a> Checker<'a> {
    /// Places the variables of the current scope's `common` and `equivalence` statements.
    pub fn lay_out_overlays(&mut self) {
        let decls = std::mem::take(&mut self.here_mut().overlays);
        let (mut places, mut ends) = (Places::new(), BTreeMap::new());
        let is_attribute = |decl: &&ast::Decl| matches!(decl.kind, DeclKind::Attribute { .. });
        let attributes: Vec<_> = decls.iter().copied().filter(is_attribute).collect();
        for decl in &decls {
            let DeclKind::Common(blocks) = &decl.kind else { continue };
            for (name, members) in blocks {
                let placed = self.common_symbol(name.as_ref(), &attributes).and_then(|symbol| {
                    let end = ends.entry(symbol.clone()).or_default();
                    self.place_common(&BlockName::Common(symbol), members, end, &mut places)
                });
                self.note(placed);
            }
        }
        let mut members = Members::new();
        for decl in &decls {
            let DeclKind::Equivalence(sets) = &decl.kind else { continue };
            for set in sets {
                let placed = self.place_equivalence(set, &mut places, &mut members, decl.span);
                self.note(placed);
            }
        }
        let mut starts = BTreeMap::new();
        for (block, offset) in places.values() {
            let start: &mut i64 = starts.entry(block.clone()).or_default();
            *start = (*offset).min(*start);
        }
        for (name, (block, offset)) in places {
            let offset = offset.abs_diff(starts[&block]);
            let Some(global) = self.declarations.globals.get_mut(&name) else { continue };
            global.home = Home::Within(block.clone(), offset);
            let (initial, dims) = (global.initial.take(), global.dims.clone());
            let (bytes, _) = self.types.storage(&global.ty, &dims, global.deferred);
            let initial = initial
                .map(|value| self.folder(limits::CONSTANT_ELEMENTS).broadcast(&value, &dims))
                .transpose();
            let Ok(initial) = initial else {
                self.note(unsupported(
                    decls[0].span,
                    "an initial value for so large a variable in shared storage",
                ));
                continue;
            };
            let global = &self.declarations.globals[&name];
            let defaults = match (&initial, &block) {
                (None, BlockName::Equivalence(_)) => self.default_parts(&global.ty, &dims, offset),
                _ => Vec::new(),
            };
            self.block_spans.entry(block.clone()).or_insert(decls[0].span);
            let shared = self.blocks.entry(block).or_default();
            shared.initial.extend(defaults);
            shared.bytes = shared.bytes.max(offset + bytes);
            shared.initial.extend(initial.map(|value| (offset, value)));
        }
    }

    /// The values that default initialization gives an object at `start`, and where each is.
    fn default_parts(&self, ty: &Type, dims: &[Dim], start: u64) -> Vec<(u64, Constant)> {
        let (Type::Derived(name), false) = (ty, self.types.starts_as_zeros(ty)) else {
            return Vec::new();
        };
        let (layout, mut one) = (&self.types.get(name).layout, Vec::new());
        for part in layout.components.iter().filter(|part| part.deferred.is_none()) {
            match &part.initial {
                Some(value) => one.push((part.offset, value.clone())),
                None => one.extend(self.default_parts(&part.ty, &part.dims, part.offset)),
            }
        }
        let each = |(offset, value): (u64, Constant)| {
            (0..element_count(dims))
                .map(move |at| (start + at * layout.size + offset, value.clone()))
        };
        one.into_iter().flat_map(each).collect()
    }

    fn common_symbol(&mut self, name: Option<&ast::Name>, decls: &[&ast::Decl]) -> Checked<String> {
        let Some(name) = name else { return Ok("__BLNK__".to_owned()) };
        let bind = decls.iter().find_map(|decl| match &decl.kind {
            DeclKind::Attribute {
                attr: ast::Attr { kind: AttrKind::Bind(bind), .. },
                commons,
                ..
            } => commons.iter().any(|it| it.text == name.text).then_some(*bind),
            _ => None,
        });
        let label = bind.map(|bind| self.binding_label(bind, name.as_str())).transpose()?;
        Ok(label.flatten().unwrap_or_else(|| format!("{name}_")))
    }

    fn place_common(
        &mut self,
        block: &BlockName,
        members: &'a [ast::Entity],
        end: &mut u64,
        places: &mut Places,
    ) -> Checked<()> {
        for ast::Entity { name: written, .. } in members {
            let name = match self.resolve(self.scope, written.as_str(), written.span)? {
                Entity::Global { name, .. } => name,
                Entity::Unsupported(feature) => return unsupported(written.span, feature),
                Entity::Broken => return Err(Failure::Reported),
                _ => {
                    return error(
                        written.span,
                        format!("`{written}` is not a variable, so it cannot be in `common`"),
                    );
                }
            };
            let global = &self.declarations.globals[&name];
            if global.deferred.is_some_and(|it| !it.pointer) {
                let message = format!("`{written}` is allocatable, so it cannot be in `common`");
                return error(written.span, message);
            }
            let (bytes, align) = self.types.storage(&global.ty, &global.dims, global.deferred);
            let offset = end.next_multiple_of(align);
            *end = offset + bytes;
            if places.insert(name, (block.clone(), offset as i64)).is_some() {
                return error(written.span, format!("`{written}` is in `common` twice"));
            }
        }
        Ok(())
    }

    fn place_equivalence(
        &mut self,
        set: &[ast::ExprId],
        places: &mut Places,
        members: &mut Members,
        span: Span,
    ) -> Checked<()> {
        let mut shared: Option<(BlockName, i64)> = None;
        for object in set {
            let object = self.expr(*object)?;
            let (name, within) = self.byte_offset(object)?;
            let alone = |name: &Name| {
                members.insert(BlockName::Equivalence(name.clone()), vec![name.clone()]);
                (BlockName::Equivalence(name.clone()), 0)
            };
            let (own, start) = places.entry(name).or_insert_with_key(alone).clone();
            let here = (own, start + within);
            let there = shared.get_or_insert_with(|| here.clone()).clone();
            let (from, to) = match (&here.0, &there.0) {
                _ if here == there => continue,
                (a, b) if a == b => {
                    return error(span, "this `equivalence` puts a variable in two places");
                }
                (BlockName::Common(_), BlockName::Common(_)) => {
                    return error(span, "`equivalence` cannot join two `common` blocks");
                }
                (BlockName::Common(_), _) => (there, here),
                // Moving the smaller block keeps a long chain of them cheap.
                (a, b @ BlockName::Equivalence(_)) if members[a].len() > members[b].len() => {
                    (there, here)
                }
                _ => (here, there),
            };
            let moved = members.remove(&from.0).unwrap_or_default();
            let mut least = 0;
            for name in &moved {
                let offset = places[name].1 + to.1 - from.1;
                places.insert(name.clone(), (to.0.clone(), offset));
                least = least.min(offset);
            }
            members.entry(to.0.clone()).or_default().extend(moved);
            if least < 0 && matches!(to.0, BlockName::Common(_)) {
                return error(
                    span,
                    "`equivalence` cannot extend a `common` block before its start",
                );
            }
            shared = Some(to);
        }
        match shared {
            Some((BlockName::Equivalence(_), _)) if self.frame().recursive => {
                unsupported(span, "`equivalence` in a recursive procedure")
            }
            _ => Ok(()),
        }
    }

    /// The variable that an object of an `equivalence` is part of, and how many bytes in it starts.
    fn byte_offset(&self, object: ExprId) -> Checked<(Name, i64)> {
        let integer = |value| self.constant(value).map(|value| value.at(0).integer());
        let (base, offset) = match self.kind(object) {
            ExprKind::Global(name) if self.deferred(object).is_none() => {
                return Ok((name.clone(), 0));
            }
            ExprKind::Substring { base, first, .. } => {
                (*base, i128::from(first.map_or(Ok(1), integer)?) - 1)
            }
            ExprKind::Index { base, subscripts } => {
                let (mut offset, mut stride) = (0, i128::from(self.types.size_of(self.ty(object))));
                for (subscript, bounds) in subscripts.iter().zip(self.bounds(*base)) {
                    let (Subscript::Element(at), (Some(lower), Some(upper))) = (subscript, bounds)
                    else {
                        return error(self.span(object), "`equivalence` cannot name a section");
                    };
                    offset += (i128::from(integer(*at)?) - i128::from(lower)) * stride;
                    stride *= (i128::from(upper) - i128::from(lower) + 1).max(0);
                }
                (*base, offset)
            }
            _ => {
                return error(
                    self.span(object),
                    "`equivalence` needs a plain variable, an element or a substring",
                );
            }
        };
        if offset.unsigned_abs() > limits::STATIC_BYTES.into() {
            return error(self.span(object), format!("`{}` is out of bounds", self.text(object)));
        }
        self.byte_offset(base).map(|(name, start)| (name, start + offset as i64))
    }
}
