//! The addresses of an access whose lanes are not adjacent, as a scalar plus scaled subscripts.
//!
//! A vector of addresses takes twice the registers of its subscripts, and a processor's own gather
//! is on many no faster than a load for each lane.

use cuf_ir::Ty;

use super::vector::Lanes;
use crate::text::{Reg, Writer, line};

/// Lane `n` has the address `base + n*step`, plus each term's `subscripts[n]*scale`.
pub(super) struct Scattered {
    pub lanes: Lanes,
    /// A vector only if the lanes may point into different objects.
    pub base: Reg,
    pub step: Reg,
    pub terms: Vec<Term>,
}

pub(super) struct Term {
    /// Signed, of any width.
    pub subscripts: Reg,
    pub scale: Reg,
    /// Their likely step from lane to lane.
    pub trend: Option<i64>,
}

impl Scattered {
    /// The addresses as a vector.
    pub fn vector(&self, w: &mut Writer<'_, '_>) -> Reg {
        let numbers = self.lanes.spread(w, &Reg::constant(Ty::I64, 0), 1);
        let terms = self.terms.iter().map(|term| (&term.subscripts, &term.scale));
        let mut sum = self.lanes.zeros(Ty::I64);
        for (subscripts, scale) in terms.chain([(&numbers, &self.step)]) {
            let subscripts = w.resize("sext", subscripts, Ty::I64);
            let scale = self.lanes.spread(w, scale, 0);
            let bytes = w.binary("mul", &subscripts, &scale);
            sum = w.binary("add", &sum, &bytes);
        }
        w.offset(&self.base, &sum)
    }

    /// Gets ready to give the address for one lane at a time.
    pub fn by_lane<'s>(
        &'s self,
        w: &mut Writer<'_, '_>,
    ) -> impl Fn(&mut Writer<'_, '_>, &Reg) -> Reg + use<'s> {
        let base = Spilled::new(w, &self.base, 0);
        let terms: Vec<_> = self
            .terms
            .iter()
            .map(|term| (Spilled::new(w, &term.subscripts, 0), &term.scale))
            .collect();
        move |w, lane| {
            let (base, bytes) = (base.lane(w, lane), w.binary("mul", lane, &self.step));
            let mut address = w.offset(&base, &bytes);
            for (subscripts, scale) in &terms {
                let subscript = subscripts.lane(w, lane);
                address = add_scaled(w, &address, &subscript, scale);
            }
            address
        }
    }

    /// Whether the running lanes' subscripts keep to their trends and so make addresses `step` apart,
    /// and the address that lane 0 has if they do.
    pub fn follow_trend(&self, w: &mut Writer<'_, '_>, mask: &Reg, step: i64) -> (Reg, Reg) {
        let leader = self.lanes.first(w, mask);
        let beyond = w.binary("sub", &self.step, &self.step.filled(step));
        let mut address = add_scaled(w, &self.base, &leader, &beyond);
        let (mut holds, mut total) = (Reg::constant(Ty::I1, 1), self.step.clone());
        for Term { subscripts, scale, trend } in &self.terms {
            let trend = trend.expect("the sum has a trend only if each term has");
            let own = self.lanes.pick(w, subscripts, 0, &leader);
            let first = self.lanes.pick(w, &own, trend.wrapping_neg(), &leader);
            let expected = self.lanes.spread(w, &first, trend);
            let equal = w.compare("icmp eq", subscripts, &expected);
            let all = self.lanes.all(w, mask, &equal);
            // Away from the ends of their range, equal subscripts are also equal once widened.
            let quarter = 1 << (own.ty.bits() - 2);
            let shifted = w.binary("add", &own, &own.filled(quarter));
            let moderate = w.compare("icmp sge", &shifted, &own.filled(0));
            let both = w.binary("and", &all, &moderate);
            holds = w.binary("and", &holds, &both);
            address = add_scaled(w, &address, &own, scale);
            let bytes = w.binary("mul", scale, &scale.filled(trend));
            total = w.binary("add", &total, &bytes);
        }
        let adds_up = w.compare("icmp eq", &total, &total.filled(step));
        (w.binary("and", &holds, &adds_up), address)
    }
}

fn add_scaled(w: &mut Writer<'_, '_>, address: &Reg, subscript: &Reg, scale: &Reg) -> Reg {
    let subscript = w.resize("sext", subscript, Ty::I64);
    let bytes = w.binary("mul", &subscript, scale);
    w.offset(address, &bytes)
}

/// A value of which one lane at a time is wanted. A vector is put in memory, since a load costs less
/// than taking an element out of a register.
pub(super) struct Spilled {
    value: Reg,
    step: i64,
    address: Option<Reg>,
}

impl Spilled {
    /// `step` is from lane to lane, for a scalar.
    pub fn new(w: &mut Writer<'_, '_>, value: &Reg, step: i64) -> Spilled {
        let address = (value.lanes > 1 && value.ty != Ty::I1).then(|| {
            let address = w.alloca(&value.llvm_type(), 32);
            line!(w, "store volatile {value}, {address}, align 32");
            address
        });
        Spilled { value: value.clone(), step, address }
    }

    pub fn lane(&self, w: &mut Writer<'_, '_>, lane: &Reg) -> Reg {
        let (lanes, ty) = (Lanes(self.value.lanes), self.value.ty);
        let Some(address) = &self.address else {
            return lanes.pick(w, &self.value, self.step, lane);
        };
        let address = lanes.pick(w, address, ty.bytes() as i64, lane);
        let loaded = Reg::named(ty, "").llvm_type();
        w.def(ty, 1, format_args!("load volatile {loaded}, {address}, align {}", ty.bytes()))
    }
}
