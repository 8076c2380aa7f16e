//! Vectors, masks, and memory access under a mask.
//!
//! A mask is an integer with a bit for each lane, which makes "any", "all" and "first" cheap.

use cuf_ir::Ty;

use crate::text::{Reg, Writer};

/// How many lanes a vector has. With one lane, a vector is a scalar and a mask is an `I1`.
#[derive(Clone, Copy)]
pub(super) struct Lanes(pub u32);

impl Lanes {
    pub fn mask_type(self) -> Ty {
        if self.0 == 1 { Ty::I1 } else { Ty::int((self.0 / 8).into()) }
    }

    /// The vector that has `first` in lane 0, and `step` more in each lane than in the one before.
    pub fn spread(self, w: &mut Writer<'_, '_>, first: &Reg, step: i64) -> Reg {
        let lanes = self.0;
        if lanes == first.lanes {
            return first.clone();
        }
        let ty = if first.ty == Ty::Ptr { Ty::I64 } else { first.ty };
        let steps = || {
            let steps: Vec<_> = (0..lanes)
                .map(|lane| Reg::constant(ty, step.wrapping_mul(lane.into())).to_string())
                .collect();
            Reg { ty, lanes, name: format!("<{}>", steps.join(", ")) }
        };
        if first.ty == Ty::Ptr && step != 0 {
            return w.offset(first, &steps());
        }
        let vector = Reg { lanes, ..first.clone() }.llvm_type();
        let one =
            w.def(first.ty, lanes, format_args!("insertelement {vector} poison, {first}, i32 0"));
        let all = w.def(
            first.ty,
            lanes,
            format_args!("shufflevector {one}, {vector} poison, <{lanes} x i32> zeroinitializer"),
        );
        if step == 0 { all } else { w.binary("add", &all, &steps()) }
    }

    /// A mask as a vector of `I1`.
    pub fn expand(self, w: &mut Writer<'_, '_>, mask: &Reg) -> Reg {
        w.def(Ty::I1, self.0, format_args!("bitcast {mask} to <{} x i1>", self.0))
    }

    /// The lanes of `mask` in which a vector of `I1` holds.
    pub fn filter(self, w: &mut Writer<'_, '_>, mask: &Reg, condition: &Reg) -> Reg {
        let bits = w.def(mask.ty, 1, format_args!("bitcast {condition} to {}", mask.ty));
        w.binary("and", mask, &bits)
    }

    /// The number of the first lane of a mask that is not empty, as an `I64`.
    pub fn first(self, w: &mut Writer<'_, '_>, mask: &Reg) -> Reg {
        let mask = w.resize("zext", mask, Ty::I64);
        w.overloaded("cttz", &[&mask, &Reg::constant(Ty::I1, 1)])
    }

    /// One lane of a vector, or of a value with this step from lane to lane.
    pub fn pick(self, w: &mut Writer<'_, '_>, value: &Reg, step: i64, lane: &Reg) -> Reg {
        if value.lanes > 1 {
            return w.def(value.ty, 1, format_args!("extractelement {value}, {lane}"));
        }
        if step == 0 {
            return value.clone();
        }
        let distance = w.binary("mul", lane, &lane.filled(step));
        if value.ty == Ty::Ptr {
            return w.offset(value, &distance);
        }
        let distance = w.resize("zext", &distance, value.ty);
        w.binary("add", value, &distance)
    }

    /// Loads adjacent elements, given the address for lane 0, or scattered ones, given a vector of
    /// addresses. Idle lanes touch no memory, and get zero.
    pub fn load(self, w: &mut Writer<'_, '_>, address: &Reg, ty: Ty, mask: &Reg) -> Reg {
        if self.0 == 1 {
            return w.load(address, ty, 1);
        }
        let idle = Reg { ty, lanes: self.0, name: "zeroinitializer".to_owned() };
        let name = format!(
            "masked.{}.{}.{}",
            if address.lanes == 1 { "load" } else { "gather" },
            idle.suffix(),
            address.suffix()
        );
        let active = self.expand(w, mask);
        let masked = |w: &mut Writer<'_, '_>| {
            w.intrinsic(&name, &[address, &alignment(ty), &active, &idle], ty, self.0)
        };
        if address.lanes > 1 {
            return masked(w);
        }
        let result = w.var(ty, self.0);
        self.whole_or_part(w, mask, |w, whole| {
            let value = if whole { w.load(address, ty, self.0) } else { masked(w) };
            w.set(&result, &value);
        });
        w.get(&result)
    }

    /// Stores adjacent elements, given the address for lane 0.
    pub fn store(self, w: &mut Writer<'_, '_>, address: &Reg, value: &Reg, mask: &Reg) {
        if self.0 == 1 {
            return w.store(address, value);
        }
        self.whole_or_part(w, mask, |w, whole| {
            if whole {
                return w.store(address, value);
            }
            let active = self.expand(w, mask);
            w.intrinsic(
                &format!("masked.store.{}.p0", value.suffix()),
                &[value, address, &alignment(value.ty), &active],
                Ty::Void,
                1,
            );
        });
    }

    /// Writes `body` twice: for when the mask has every lane, and for when it does not. A masked
    /// access is many times slower than a plain one on some processors, and for bytes on all.
    fn whole_or_part(
        self,
        w: &mut Writer<'_, '_>,
        mask: &Reg,
        body: impl Fn(&mut Writer<'_, '_>, bool),
    ) {
        let [whole, part, after] = ["whole", "part", "after"].map(|stem| w.fresh(stem));
        let is_whole = w.compare("icmp eq", mask, &mask.filled(-1));
        w.branch_mostly(&is_whole, &whole, &part);
        for label in [&whole, &part] {
            w.label(label);
            body(w, *label == whole);
            w.goto(&after);
        }
        w.label(&after);
    }

    /// Runs `body` for each lane of a mask that is not empty, and gathers its results.
    pub fn each(
        self,
        w: &mut Writer<'_, '_>,
        mask: &Reg,
        ty: Ty,
        body: impl FnOnce(&mut Writer<'_, '_>, &Reg) -> Reg,
    ) -> Reg {
        let left = w.var(mask.ty, 1);
        w.set(&left, mask);
        let results = (ty != Ty::Void).then(|| w.var(ty, self.0));
        if let Some(results) = &results {
            w.set(results, &Reg { ty, lanes: self.0, name: "zeroinitializer".to_owned() });
        }
        let [again, after] = ["lane", "after"].map(|stem| w.fresh(stem));
        w.goto(&again);
        w.label(&again);
        let mask = w.get(&left);
        let lane = self.first(w, &mask);
        let result = body(w, &lane);
        if let Some(results) = &results {
            let address = self.pick(w, &results.address, ty.bytes() as i64, &lane);
            w.store(&address, &result);
        }
        let below = w.binary("add", &mask, &mask.filled(-1));
        let rest = w.binary("and", &mask, &below);
        w.set(&left, &rest);
        let done = w.compare("icmp eq", &rest, &rest.filled(0));
        w.branch(&done, &after, &again);
        w.label(&after);
        results.map_or(result, |results| w.get(&results))
    }
}

fn alignment(ty: Ty) -> Reg {
    Reg::constant(Ty::I32, ty.bytes() as i64)
}
