//! What a loop's body takes from the host: how the host finds it, and how the kernel receives it.
//!
//! A body may name what is absent or unallocated, as long as it does not get there. So while the host looks
//! for a capture, a check that fails only marks it as missing, and the kernel checks that at each use.

use cuf_ir::{Access, Block, FaultKind, Op, Ty, Value};
use cuf_sema::typed::{Capture, ExprId, ExprKind, KernelLoop, Storage, Type, VarId};

use crate::inspect::Root;
use crate::place::Place;
use crate::{Lowerer, data};

/// The fault for using a capture that is missing.
pub(super) type Absence = (FaultKind, String);

/// The state of the host's looking for one capture.
pub(super) struct Search {
    /// Where to go if it is missing.
    missing: Block,
    /// The checks that lead there.
    checks: Vec<Absence>,
    /// Whether subscripts are to be checked.
    bounds: bool,
}

/// A capture, in the host's values.
#[derive(Clone)]
pub(super) struct Found<'a> {
    /// Where it is. For a missing value that is zeros, and for missing data nowhere.
    pub place: Place<'a>,
    pub present: Value,
    pub absence: Option<Absence>,
    /// Whether its elements are sure to be adjacent.
    pub is_packed: bool,
}

impl<'a> Lowerer<'a> {
    pub(super) fn find_capture(&mut self, capture: &Capture) -> Found<'a> {
        let (selector, ty) = (capture.selector, &self.body.vars[capture.var].ty);
        let locate = |l: &mut Self| {
            let mut place = l.place(selector);
            l.rebase(&mut place, selector);
            l.view(place, ty)
        };
        if !capture.by_value {
            return self.find(selector, locate);
        }
        let extents = self.constant_extents(&self.body.exprs[selector].shape);
        let count = self.known_size(&extents).expect("a value has a fixed size");
        let layout = self.types.array_layout(ty, count as u64);
        let (copy, bytes) = (self.b.slot(layout), self.b.long(layout.size as i64));
        self.clear_bytes(copy, bytes, layout.align);
        self.find(selector, |l| {
            let original = locate(l);
            let bounds =
                original.dims.iter().zip(&extents).map(|(dim, &extent)| (dim.lower, extent));
            let copy = l.packed(copy, ty, bounds);
            l.move_elements(&copy, &original);
            copy
        })
    }

    pub(super) fn find_place(&mut self, id: ExprId) -> Found<'a> {
        self.find(id, |l| l.place(id))
    }

    fn find(&mut self, id: ExprId, locate: impl FnOnce(&mut Self) -> Place<'a>) -> Found<'a> {
        let (missing, bounds) = (self.b.block(&[]), self.file.options.checked);
        self.loops.search = Some(Search { missing, checks: Vec::new(), bounds });
        // Even an unchecked build must not follow the null address of what the body may never use.
        self.file.options.checked = true;
        let place = self.scoped(locate);
        self.file.options.checked = bounds;
        let checks = self.loops.search.take().expect("it was set above").checks;
        let contiguous = self.is_contiguous(&place);
        let (is_packed, yes) = (self.surely(contiguous), self.b.flag(true));
        let absence = match &checks[..] {
            [] => return Found { place, present: yes, absence: None, is_packed },
            [only] if !only.1.contains('{') => only.clone(),
            [(kind, _), ..] => {
                let name = self.name_of(id);
                (*kind, format!("`{name}` is used, but is absent, not allocated or out of bounds"))
            }
        };
        let mut values = vec![yes];
        place.map(&mut |value| {
            if !self.b.func()[value].op.is_floating() && !values.contains(&value) {
                values.push(value);
            }
            value
        });
        let types: Vec<_> = values.iter().map(|&value| self.b.ty(value)).collect();
        let after = self.b.block(&types);
        self.b.jump(after, &values);
        self.b.enter(missing);
        // What is missing should not keep the kernel from its version for adjacent elements.
        let (stride, unit) =
            (place.dims.first().map(|dim| dim.stride), self.types.layout(&place.ty).size);
        let nothing =
            |(&value, &ty)| self.b.int(ty, if Some(value) == stride { unit as i64 } else { 0 });
        let nothing: Vec<_> = values.iter().zip(&types).map(nothing).collect();
        self.b.jump(after, &nothing);
        let joined = self.b.enter(after);
        let place = place.map(&mut |value| {
            values.iter().position(|&it| it == value).map_or(value, |at| joined[at])
        });
        Found { place, present: joined[0], absence: Some(absence), is_packed }
    }

    /// Takes over a check of host code if a capture is being found, and says whether it did.
    pub fn check_for_search(&mut self, ok: Value, kind: FaultKind, message: &str) -> bool {
        let is_sure = self.surely(ok);
        let Some(search) = &mut self.loops.search else { return false };
        if !is_sure && (search.bounds || kind != FaultKind::Bounds) {
            search.checks.push((kind, message.to_owned()));
            let missing = search.missing;
            self.unless(ok, |l| l.b.jump(missing, &[]));
        }
        true
    }

    /// The fault for using a variable that is not present, if it is a capture.
    pub fn absence(&self, var: VarId) -> Option<Absence> {
        self.loops.absences.get(&var).cloned()
    }

    /// Gives a capture its place in the kernel.
    pub(super) fn receive(
        &mut self,
        capture: &Capture,
        found: &Found<'a>,
        is_passed: bool,
        overlaps: bool,
    ) {
        let ty = &found.place.ty;
        let mut place = if !capture.by_value {
            self.take_place(&found.place, overlaps)
        } else if found.place.dims.is_empty() && !data::is_aggregate(ty) {
            let (load, copy) = (Op::Load(Access::Plain), self.temporary(ty));
            let value = self.take_result(load, found.place.address, data::stored(ty));
            self.b.store(copy.address, value);
            copy
        } else {
            let count = self.body.exprs[capture.selector].shape.iter().flatten().product();
            let null = self.launcher().host.int(Ty::Ptr, 0);
            let bounds = self.take_place(&Place { address: null, ..found.place.clone() }, false);
            Place {
                address: self.take_bytes(found.place.address, self.types.array_layout(ty, count)),
                ..bounds
            }
        };
        // A call needs no copy of an array whose strides show that it has no gaps.
        if is_passed && found.is_packed && place.dims.len() > 1 {
            place.dims = self.packed(place.address, ty, place.bounds()).dims;
        }
        self.places.insert(capture.var, place);
        self.receive_presence(capture.var, found);
    }

    pub(super) fn receive_presence(&mut self, var: VarId, found: &Found<'a>) {
        if let Some(absence) = &found.absence {
            let present = self.take(found.present);
            self.present.insert(var, present);
            self.loops.absences.insert(var, absence.clone());
        }
    }

    /// For each capture, whether the kernel may reach its memory another way too, and change it by either.
    pub(super) fn overlapping(&self, source: &KernelLoop) -> Vec<bool> {
        // A value may hold the descriptors of data, which the kernel can change through them.
        let describes = |it: &Capture| self.types.has_device_parts(&self.body.vars[it.var].ty);
        let data = || source.captures.iter().filter(|it| !it.by_value || describes(it));
        let overlaps = |one: &Capture| {
            let (id, pointed_at) = (one.selector, self.may_be_pointed_at(one.selector));
            let meets = |other: &Capture| {
                other.var != one.var
                    && (one.changed || other.changed || describes(other))
                    && self.may_share(id, other.selector)
                    && !self.are_distinct_parts(id, other.selector)
            };
            source.calls && (pointed_at || !matches!(self.root(id), Some(Root::Var(_))))
                || source.follows_pointers && pointed_at
                || data().any(meets)
        };
        source.captures.iter().map(overlaps).collect()
    }

    /// Whether two designators lie in different components of one variable.
    fn are_distinct_parts(&self, a: ExprId, b: ExprId) -> bool {
        let differ = |(a, b): (&(&Type, usize), &(&Type, usize))| (a != b).then_some(a.0 == b.0);
        self.root(a) == self.root(b)
            && !matches!(self.root(a), Some(Root::Target | Root::Block(_)))
            && self.component_path(a).iter().zip(&self.component_path(b)).find_map(differ)
                == Some(true)
    }

    /// The components that lead from a designator's variable to it, each with the type that has it.
    fn component_path(&self, id: ExprId) -> Vec<(&'a Type, usize)> {
        let whole = match *self.kind(id) {
            ExprKind::Var(var) => match self.body.vars[var].storage {
                Storage::Associate(selector) => Some(selector),
                _ => None,
            },
            _ => self.parent(id),
        };
        let mut path = whole.map_or(Vec::new(), |whole| self.component_path(whole));
        if let ExprKind::Component { base, index } = *self.kind(id) {
            path.push((&self.body.exprs[base].ty, index));
        }
        path
    }
}
