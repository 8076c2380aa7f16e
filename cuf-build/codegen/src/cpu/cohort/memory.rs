//! Loads and stores whose address differs from lane to lane.

use cuf_ir::lanes::Shape;
use cuf_ir::*;

use super::Emitter;
use crate::cpu::scattered::{Scattered, Spilled, Term};
use crate::cpu::vector::{Fill, Mask, count_to, either, permute};
use crate::text::{Reg, Writer};

/// How many sums and products deep an address is taken apart.
const DEPTH: u32 = 8;
/// A kernel with more instructions than this would take too long to compile with a load for each lane.
const LARGE_KERNEL: usize = 2000;
/// Larger steps could carry a subscript from the middle of its range past the end.
const MAX_TREND: u64 = 1 << 20;

impl Emitter<'_> {
    pub(super) fn load(&self, w: &mut Writer<'_, '_>, address: Value, ty: Ty) -> Reg {
        let (lanes, size) = (self.lanes, ty.bytes() as i64);
        let evenly = |w: &mut Writer<'_, '_>, first: &Reg, step: i64| match step {
            0 => {
                let one = w.load(first, ty, 1);
                lanes.spread(w, &one, 0)
            }
            1.. => {
                self.prefetch(w, address, first, ty);
                lanes.load(w, first, ty, &self.mask)
            }
            _ => {
                let (last, mask) = self.backwards(w, first, step);
                let loaded = lanes.load(w, &last, ty, &mask);
                permute(w, &loaded, (0..lanes.0).rev())
            }
        };
        match self.shape(address).step() {
            Some(step) if step == size && self.entry.plan.interleaved(address).is_some() => {
                return w.load(self.known(address), ty, lanes.0);
            }
            Some(step) if step == size || step == -size => {
                return evenly(w, self.known(address), step);
            }
            _ => {}
        }
        let scattered = self.scattered(w, address);
        let gather = |w: &mut Writer<'_, '_>, mask: &Mask| {
            let addresses = scattered.vector(w);
            lanes.load(w, &addresses, ty, mask)
        };
        let loaded = match self.trend(address, &scattered).filter(|&s| s == 0 || s.abs() == size) {
            Some(step) => {
                let (holds, first) = scattered.follow_trend(w, &self.mask.bits, step);
                either(w, &holds, |w, usual| {
                    Some(if usual { evenly(w, &first, step) } else { gather(w, &self.mask) })
                })
            }
            None if self.func.insts.len() > LARGE_KERNEL => Some(gather(w, &self.mask)),
            None => self.mask.cases(w, |w, mask| {
                let running = match mask.fill {
                    Fill::Whole => lanes.0,
                    Fill::First(count) => count,
                    Fill::Part | Fill::Unknown => return Some(gather(w, mask)),
                };
                let address_for = scattered.by_lane(w);
                Some((0..running).fold(lanes.zeros(ty), |all, lane| {
                    let address = address_for(w, &Reg::constant(Ty::I64, lane.into()));
                    let one = w.load(&address, ty, 1);
                    w.def(ty, lanes.0, format_args!("insertelement {all}, {one}, i32 {lane}"))
                }))
            }),
        };
        loaded.expect("every case loads")
    }

    pub(super) fn store(&self, w: &mut Writer<'_, '_>, address: Value, value: &Reg) {
        let (lanes, size) = (self.lanes, value.ty.bytes() as i64);
        let evenly = |w: &mut Writer<'_, '_>, first: &Reg, step: i64| {
            if step > 0 {
                self.prefetch(w, address, first, value.ty);
                return lanes.store(w, first, value, &self.mask);
            }
            let (last, mask) = self.backwards(w, first, step);
            let reversed = permute(w, value, (0..lanes.0).rev());
            lanes.store(w, &last, &reversed, &mask);
        };
        match self.shape(address).step() {
            Some(step) if step == size && self.entry.plan.interleaved(address).is_some() => {
                return lanes.blend(w, self.known(address), value, &self.mask);
            }
            Some(step) if step == size || step == -size => {
                return evenly(w, self.known(address), step);
            }
            _ => {}
        }
        let scattered = self.scattered(w, address);
        let scatter = |w: &mut Writer<'_, '_>, mask: &Mask| {
            let (address_for, values) = (scattered.by_lane(w), Spilled::new(w, value, 0));
            lanes.each(w, mask, Ty::Void, |w, lane| {
                let (address, one) = (address_for(w, lane), values.lane(w, lane));
                w.store(&address, &one);
                one
            });
        };
        let Some(step) = self.trend(address, &scattered).filter(|step| step.abs() == size) else {
            return scatter(w, &self.mask);
        };
        let (holds, first) = scattered.follow_trend(w, &self.mask.bits, step);
        either(w, &holds, |w, usual| {
            if usual {
                evenly(w, &first, step);
            } else {
                scatter(w, &Mask { fill: Fill::Part, ..self.mask.clone() });
            }
            None
        });
    }

    /// Fills the first `bytes` of each running lane's interleaved slot with zeros.
    pub(super) fn clear_interleaved(&self, w: &mut Writer<'_, '_>, slot: Value, bytes: Value) {
        let size = self.step(slot);
        let count = self.func.constant(bytes).expect("only such slots are interleaved") / size;
        count_to(w, count, |w, element| {
            let step = size * i64::from(self.lanes.0);
            let address = self.lanes.pick(w, self.known(slot), step, element);
            self.lanes.blend(w, &address, &self.lanes.zeros(Ty::int(size as u64)), &self.mask);
        });
    }

    /// The last lane's address, and the mask from that lane back.
    fn backwards(&self, w: &mut Writer<'_, '_>, first: &Reg, step: i64) -> (Reg, Mask) {
        let last = Reg::constant(Ty::I64, i64::from(self.lanes.0 - 1));
        let bits = w.overloaded("bitreverse", &[&self.mask.bits]);
        let fill = if let Fill::First(_) = self.mask.fill { Fill::Part } else { self.mask.fill };
        (self.lanes.pick(w, first, step, &last), Mask { bits, fill })
    }

    /// The step that the addresses have whenever each of their terms keeps to its trend.
    fn trend(&self, address: Value, scattered: &Scattered) -> Option<i64> {
        let modest = |step: &i64| step.unsigned_abs() <= MAX_TREND;
        let Scattered { base, terms, .. } = scattered;
        let testable = terms.iter().all(|term| term.trend.filter(modest).is_some());
        self.entry.plan.trend(address).filter(|step| modest(step) && testable && base.lanes == 1)
    }

    /// Takes a known address apart, as far as the current block has put it together.
    pub(super) fn scattered(&self, w: &mut Writer<'_, '_>, mut address: Value) -> Scattered {
        let mut offsets = Vec::new();
        while let Some(inst) = self.vector_made_here(address).filter(|inst| inst.op == Op::Offset) {
            address = inst.args[0];
            offsets.push(inst.args[1]);
        }
        let mut scattered = Scattered {
            lanes: self.lanes,
            base: self.known(address).clone(),
            step: Reg::constant(Ty::I64, self.step(address)),
            terms: Vec::new(),
        };
        for offset in offsets {
            self.add_terms(w, &mut scattered, offset, &Reg::constant(Ty::I64, 1), DEPTH);
        }
        scattered
    }

    fn vector_made_here(&self, value: Value) -> Option<&Inst> {
        self.made_here(value).filter(|_| self.shape(value) == Shape::Varying)
    }

    /// Adds `value*scale`, both `I64`.
    fn add_terms(
        &self,
        w: &mut Writer<'_, '_>,
        to: &mut Scattered,
        value: Value,
        scale: &Reg,
        depth: u32,
    ) {
        if let Shape::Linear(step) = self.shape(value) {
            let bytes = w.binary("mul", self.known(value), scale);
            to.base = w.offset(&to.base, &bytes);
            let bytes = w.binary("mul", scale, &scale.filled(step));
            to.step = w.binary("add", &to.step, &bytes);
            return;
        }
        let inst = self.vector_made_here(value).filter(|_| depth > 0);
        match inst.map(|inst| (&inst.op, &inst.args[..])) {
            Some((Op::Binary(Binary::Add), parts)) => {
                parts.iter().for_each(|&part| self.add_terms(w, to, part, scale, depth - 1));
            }
            Some((Op::Binary(Binary::Mul), &[a, b])) if self.shape(b) == Shape::UNIFORM => {
                let scale = w.binary("mul", scale, self.known(b));
                self.add_terms(w, to, a, &scale, depth - 1);
            }
            _ => {
                let value = self.before_widening(value).unwrap_or(value);
                let (subscripts, trend) = (self.known(value).clone(), self.entry.plan.trend(value));
                to.terms.push(Term { subscripts, scale: scale.clone(), trend });
            }
        }
    }
}
