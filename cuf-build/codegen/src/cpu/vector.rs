//! Vectors, masks, and memory access under a mask.
//!
//! A mask is an integer with a bit for each lane, which makes "any", "all" and "first" cheap.

use cuf_ir::Ty;

use crate::text::{Reg, Writer};

/// How many lanes a vector has. With one lane, a vector is a scalar and a mask is an `I1`.
#[derive(Clone, Copy)]
pub(super) struct Lanes(pub u32);

/// The lanes that are running, which are never none.
#[derive(Clone)]
pub(super) struct Mask {
    pub bits: Reg,
    pub fill: Fill,
}

/// What is known of a mask while code is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fill {
    /// It has every lane.
    Whole,
    /// Other code runs when it does.
    Part,
    /// It has just the first so many lanes.
    First(u32),
    /// Each access finds out.
    Unknown,
}

impl Mask {
    /// Writes `body` for each of `Whole` and `Part` that the mask may be. A masked access is many
    /// times slower than a plain one on some processors, and for bytes on all.
    pub fn cases(
        &self,
        w: &mut Writer<'_, '_>,
        body: impl Fn(&mut Writer<'_, '_>, &Mask) -> Option<Reg>,
    ) -> Option<Reg> {
        if self.fill != Fill::Unknown {
            return body(w, self);
        }
        let whole = Mask { bits: self.bits.filled(-1), fill: Fill::Whole };
        let part = Mask { bits: self.bits.clone(), fill: Fill::Part };
        let is_whole = w.compare("icmp eq", &self.bits, &whole.bits);
        either(w, &is_whole, |w, usual| body(w, if usual { &whole } else { &part }))
    }
}

/// Writes `body` for when `usual` holds and for when it does not, and gives the result of the one that ran.
pub(super) fn either(
    w: &mut Writer<'_, '_>,
    usual: &Reg,
    mut body: impl FnMut(&mut Writer<'_, '_>, bool) -> Option<Reg>,
) -> Option<Reg> {
    let [then, otherwise, after] = ["usual", "rare", "after"].map(|stem| w.fresh(stem));
    w.branch_mostly(usual, &then, &otherwise);
    let mut result = None;
    for label in [&then, &otherwise] {
        w.label(label);
        if let Some(value) = body(w, *label == then) {
            let var = result.get_or_insert_with(|| w.var(value.ty, value.lanes));
            w.set(var, &value);
        }
        w.goto(&after);
    }
    w.label(&after);
    result.map(|var| w.get(&var))
}

/// The elements of a vector that `lanes` names.
pub(super) fn permute(
    w: &mut Writer<'_, '_>,
    value: &Reg,
    lanes: impl Iterator<Item = u32>,
) -> Reg {
    shuffle(w, value, &Reg { name: "poison".to_owned(), ..value.clone() }, lanes)
}

/// The same, of two vectors of one type put end to end.
fn shuffle(w: &mut Writer<'_, '_>, a: &Reg, b: &Reg, lanes: impl Iterator<Item = u32>) -> Reg {
    let lanes: Vec<_> = lanes.map(|lane| format!("i32 {lane}")).collect();
    let (count, lanes) = (lanes.len() as u32, lanes.join(", "));
    w.def(a.ty, count, format_args!("shufflevector {a}, {b}, <{count} x i32> <{lanes}>"))
}

impl Lanes {
    pub fn whole(self) -> Mask {
        Mask { bits: Reg::constant(self.mask_type(), -1), fill: Fill::Whole }
    }

    pub fn zeros(self, ty: Ty) -> Reg {
        Reg { ty, lanes: self.0, name: "zeroinitializer".to_owned() }
    }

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
        let steps = || self.constants(ty, |lane| step.wrapping_mul(lane));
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

    /// A mask as a vector of `I1`, to choose among elements of type `of`. A `bitcast` says the same,
    /// but LLVM makes that a bit at a time wherever the vector takes several registers.
    pub fn expand(self, w: &mut Writer<'_, '_>, mask: &Reg, of: Ty) -> Reg {
        if mask.name == mask.filled(-1).name {
            return Reg { lanes: self.0, ..Reg::constant(Ty::I1, 1) }.filled(1);
        }
        let ty = Ty::int(of.bytes().max(4));
        let mask = w.resize("zext", mask, ty);
        let (masks, bits) = (self.spread(w, &mask, 0), self.constants(ty, |lane| 1 << lane));
        let own = w.binary("and", &masks, &bits);
        w.compare("icmp eq", &own, &bits)
    }

    fn constants(self, ty: Ty, of_lane: impl Fn(i64) -> i64) -> Reg {
        let each = (0..self.0).map(|lane| Reg::constant(ty, of_lane(lane.into())).to_string());
        Reg { ty, lanes: self.0, name: format!("<{}>", each.collect::<Vec<_>>().join(", ")) }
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

    /// Whether a vector of `I1` holds in every lane of a mask.
    pub fn all(self, w: &mut Writer<'_, '_>, mask: &Reg, condition: &Reg) -> Reg {
        let holding = self.filter(w, mask, condition);
        w.compare("icmp eq", &holding, mask)
    }

    /// Loads adjacent elements, given the address for lane 0, or scattered ones, given a vector of
    /// addresses. Idle lanes touch no memory, and get zero.
    pub fn load(self, w: &mut Writer<'_, '_>, address: &Reg, ty: Ty, mask: &Mask) -> Reg {
        let masked = |w: &mut Writer<'_, '_>, mask: &Mask| {
            let (idle, active) = (self.zeros(ty), self.expand(w, &mask.bits, ty));
            let kind = if address.lanes == 1 { "load" } else { "gather" };
            let name = format!("masked.{kind}.{}.{}", idle.suffix(), address.suffix());
            w.intrinsic(&name, &[address, &alignment(ty), &active, &idle], ty, self.0)
        };
        if address.lanes > 1 {
            return masked(w, mask);
        }
        let loaded = mask.cases(w, |w, mask| {
            Some(match mask.fill {
                Fill::Whole => w.load(address, ty, self.0),
                Fill::First(count) => {
                    let short = w.load(address, ty, count);
                    self.lengthen(w, &short)
                }
                Fill::Part | Fill::Unknown => masked(w, mask),
            })
        });
        loaded.expect("both cases load")
    }

    /// A shorter vector, with zeros after it.
    fn lengthen(self, w: &mut Writer<'_, '_>, short: &Reg) -> Reg {
        let zeros = Lanes(short.lanes).zeros(short.ty);
        shuffle(w, short, &zeros, (0..self.0).map(|lane| lane.min(short.lanes)))
    }

    /// Stores adjacent elements, given the address for lane 0.
    pub fn store(self, w: &mut Writer<'_, '_>, address: &Reg, value: &Reg, mask: &Mask) {
        mask.cases(w, |w, Mask { bits, fill }| {
            if *fill == Fill::Whole {
                w.store(address, value);
                return None;
            }
            if let Fill::First(count) = *fill {
                let short = permute(w, value, 0..count);
                w.store(address, &short);
                return None;
            }
            // Every row of a block that is half as wide as a vector has this mask.
            let is_half = w.compare("icmp eq", bits, &bits.filled((1 << (self.0 / 2)) - 1));
            either(w, &is_half, |w, half| {
                if half {
                    let low = permute(w, value, 0..self.0 / 2);
                    w.store(address, &low);
                } else {
                    let args =
                        [value, address, &alignment(value.ty), &self.expand(w, bits, value.ty)];
                    w.intrinsic(&format!("masked.store.{}.p0", value.suffix()), &args, Ty::Void, 1);
                }
                None
            })
        });
    }

    /// Stores adjacent elements where there is room for every lane, and no other host thread looks.
    pub fn blend(self, w: &mut Writer<'_, '_>, address: &Reg, value: &Reg, mask: &Mask) {
        if mask.fill == Fill::Whole {
            return w.store(address, value);
        }
        let (old, active) =
            (w.load(address, value.ty, self.0), self.expand(w, &mask.bits, value.ty));
        let blended = w.select(&active, value, &old);
        w.store(address, &blended);
    }

    /// Runs `body` for each lane of a mask, in order, and gathers its results.
    pub fn each(
        self,
        w: &mut Writer<'_, '_>,
        mask: &Mask,
        ty: Ty,
        body: impl FnOnce(&mut Writer<'_, '_>, &Reg) -> Reg,
    ) -> Reg {
        if self.0 == 1 {
            return body(w, &Reg::constant(Ty::I64, 0));
        }
        let results = (ty != Ty::Void).then(|| w.var(ty, self.0));
        if let Some(results) = &results {
            w.set(results, &self.zeros(ty));
        }
        let run = |w: &mut Writer<'_, '_>, lane: &Reg| {
            let result = body(w, lane);
            if let Some(results) = &results {
                let address = self.pick(w, &results.address, ty.bytes() as i64, lane);
                w.store(&address, &result);
            }
        };
        if mask.fill == Fill::Whole {
            count_to(w, self.0.into(), run);
        } else {
            let left = w.var(mask.bits.ty, 1);
            w.set(&left, &mask.bits);
            repeat(w, |w| {
                let mask = w.get(&left);
                let lane = self.first(w, &mask);
                run(w, &lane);
                let below = w.binary("add", &mask, &mask.filled(-1));
                let rest = w.binary("and", &mask, &below);
                w.set(&left, &rest);
                w.compare("icmp eq", &rest, &rest.filled(0))
            });
        }
        results.map_or(Reg::named(Ty::Void, ""), |results| w.get(&results))
    }
}

/// Runs `body` until its result holds.
pub(super) fn repeat(w: &mut Writer<'_, '_>, body: impl FnOnce(&mut Writer<'_, '_>) -> Reg) {
    let [again, after] = ["again", "after"].map(|stem| w.fresh(stem));
    w.goto(&again);
    w.label(&again);
    let done = body(w);
    w.branch(&done, &after, &again);
    w.label(&after);
}

/// Runs `body` for each `I64` from 0 that is below `count`, which is positive.
pub(super) fn count_to(
    w: &mut Writer<'_, '_>,
    count: i64,
    body: impl FnOnce(&mut Writer<'_, '_>, &Reg),
) {
    let counter = w.var(Ty::I64, 1);
    w.set(&counter, &Reg::constant(Ty::I64, 0));
    repeat(w, |w| {
        let number = w.get(&counter);
        body(w, &number);
        let next = w.binary("add", &number, &number.filled(1));
        w.set(&counter, &next);
        w.compare("icmp eq", &next, &next.filled(count))
    });
}

fn alignment(ty: Ty) -> Reg {
    Reg::constant(Ty::I32, ty.bytes() as i64)
}
